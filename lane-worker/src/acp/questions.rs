//! The agent's questions, and those of its MCP servers: `elicitation/create`, and its answer.

use std::collections::BTreeMap;

use lane_harnesses::wire::{cut, text};
use lanes_proto::v1::{Filled, Question, entry::Item};
use prost::Message;
use serde_json::{Value, json};

use super::Session;
use super::calls::DETAIL_BYTES;
use super::forms::Form;
use super::frame::may_be_cut;
use crate::machine::{AskId, Event};

const QUESTION_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Questions(BTreeMap<AskId, Open>);

struct Open {
    request_id: Value,
    form: Form,
    /// The transcript's id for the call that asks, if it is known.
    call: Option<String>,
}

impl Questions {
    pub fn asked_by(&self, request_id: &Value) -> Option<AskId> {
        self.0.iter().find(|(_, open)| open.request_id == *request_id).map(|(&ask, _)| ask)
    }

    pub fn calls(&self) -> impl Iterator<Item = Option<&str>> {
        self.0.values().map(|open| open.call.as_deref())
    }
}

impl Session {
    pub(super) fn questioned(&mut self, request_id: &Value, params: &Value) {
        match self.read_question(params) {
            Ok((form, question)) => {
                let ask = self.next_ask();
                let call = self.updates.tools.id_of(text(&params["toolCallId"]));
                self.questions.0.insert(ask, Open { request_id: request_id.clone(), form, call });
                self.events.push(Event::Questioned { ask, question });
            }
            Err(flaw) => {
                self.outbox.reply(json!({"id": request_id, "result": {"action": "decline"}}));
                let note = format!("Lanes declined a question that {flaw}.");
                self.events.push(Event::Output(Item::Note(note)));
            }
        }
    }

    fn read_question(&self, params: &Value) -> Result<(Form, Question), String> {
        if params["mode"].as_str().is_some_and(|mode| mode != "form") {
            return Err("is no form".into());
        }
        let form = Form::read(&params["requestedSchema"], &*self.dialect)?;
        let message = cut(text(&params["message"]), DETAIL_BYTES);
        let question = Question { message, fields: form.fields() };
        if question.encoded_len() > QUESTION_BYTES || may_be_cut(params) {
            return Err("passes the limit of 256 KiB".into());
        }
        Ok((form, question))
    }

    /// Answers a question, or with `None` declines it.
    pub fn fill(&mut self, ask: AskId, filled: Option<&[Filled]>) {
        let Some(Open { request_id, form, .. }) = self.questions.0.remove(&ask) else { return };
        let result = match filled {
            Some(filled) => {
                form.secrets(filled).for_each(|secret| self.secrets.add(secret));
                json!({"action": "accept", "content": form.content(filled)})
            }
            None => json!({"action": "decline"}),
        };
        self.outbox.reply(json!({"id": request_id, "result": result}));
    }

    pub(super) fn cancel_question(&mut self, ask: AskId) {
        if let Some(Open { request_id, .. }) = self.questions.0.remove(&ask) {
            self.outbox.reply(json!({"id": request_id, "result": {"action": "cancel"}}));
        }
    }
}
