//! Sending a prompt, and reading its answer.

use agent_client_protocol_schema::v1 as schema;
use lane_harnesses::Hindsight;
use lane_harnesses::wire::{LABEL_BYTES, MESSAGE_BYTES, cut, explain, text};
use lanes_proto::v1::{Cause, File, Prompt, entry::Item};
use lanes_proto::worker::Outcome;
use serde_json::{Value, json};

use super::attachments::{self, KeptCopy};
use super::errors::AgentError;
use super::{Purpose, Session, changes, content, updates};
use crate::machine::{Event, Stop};

impl Session {
    /// The copies that must be on disk before a prompt with these files is sent.
    pub fn copies_to_keep(&self, files: Vec<File>) -> Vec<KeptCopy> {
        self.intake().copies(files)
    }

    /// Sends Lanes' own `words`, and the `request` that they go on with if the session has lost it.
    pub fn continue_with(&mut self, words: Prompt, request: Prompt, briefing: &str) {
        self.prompt(&self.latest_request.continuation(words, request), briefing);
    }

    pub fn prompt(&mut self, prompt: &Prompt, briefing: &str) {
        let is_first = !std::mem::replace(&mut self.prompted, true);
        // An adapter that lives on is taken to keep what it is sent.
        self.latest_request.answered();
        self.latest_request.asked(&prompt.text);
        self.updates = updates::Updates::default();
        self.permissions.begin_turn();
        self.catalogue.begin_turn();
        self.steers = Default::default();
        self.changes.iter_mut().for_each(changes::Changes::begin_turn);
        let notices = self.early_notices.drain(..);
        self.events.extend(notices.map(|notice| Event::Output(Item::Note(notice))));

        let words = |text: &str| (!text.is_empty()).then(|| content::text_block(text));
        let mut blocks = Vec::from_iter(words(&prompt.text));
        blocks.extend(self.intake().blocks(&prompt.files));
        blocks.extend(words(briefing));
        let request = schema::PromptRequest::new(self.id.clone(), blocks);
        self.request("session/prompt", request, Purpose::Prompt);
        if is_first {
            // What a dialect has counted so far is the session's history.
            self.dialect.spent();
        }
        // Behind the prompt, which it must not delay.
        if is_first && self.capability("/quota") {
            self.request("quota/status", json!({}), Purpose::Quota);
        }
    }

    pub fn cancel(&mut self) {
        self.return_unsent_steers();
        // A cancel with no prompt open wedges some agents.
        if self.open_prompt().is_some() {
            let params = schema::CancelNotification::new(self.id.clone());
            self.outbox.send(json!({"method": "session/cancel", "params": params}));
        }
    }

    fn intake(&self) -> attachments::Intake<'_> {
        attachments::Intake {
            task_folder: &self.launch.task_folder,
            takes_images: self.capability("/promptCapabilities/image"),
            takes_documents: self.capability("/promptCapabilities/embeddedContext"),
            takes_pdf: self.dialect.facts().embeds.contains(&attachments::PDF),
        }
    }

    pub(super) fn prompt_answered(&mut self, answer: Result<Value, AgentError>) {
        if answer.as_ref().is_ok_and(|result| self.goes_on_with_steer(result)) {
            return;
        }
        self.return_unsent_steers();
        let stop = match answer.as_ref().map(stop_of) {
            Ok(Stop::EndTurn) if self.permissions.ended_on_denial() => Stop::Cancelled,
            Ok(stop) => stop,
            Err(error) => {
                let outcome =
                    self.known_error("session/prompt", &error.json).unwrap_or_else(|| {
                        let detail = format!("The agent failed: {}", explain(&error.json));
                        Outcome::failed(Cause::AgentError, detail)
                    });
                Stop::Failed(Outcome { stderr_tail: error.trace.clone(), ..outcome })
            }
        };
        if stop == Stop::EndTurn {
            self.return_unheard_steers(Hindsight::TurnEnded);
        }
        self.events.push(Event::Finished(stop));
    }
}

/// Reads the answer to a prompt. A dialect may have added what it knows of the cause.
fn stop_of(result: &Value) -> Stop {
    let reason = &result["stopReason"];
    let mut outcome = match text(reason) {
        "end_turn" => return Stop::EndTurn,
        "cancelled" => return Stop::Cancelled,
        "refusal" => Outcome::failed(Cause::Refusal, "The agent refused to go on."),
        "max_tokens" => Outcome::failed(Cause::MaxTokens, "The agent reached its limit of tokens."),
        "max_turn_requests" => {
            let detail = "The agent reached its limit of requests in a turn.";
            Outcome::failed(Cause::MaxTurnRequests, detail)
        }
        _ => {
            let reason = cut(&reason.to_string(), LABEL_BYTES);
            let detail = format!("The agent stopped for an unknown reason: {reason}.");
            Outcome::failed(Cause::AgentError, detail)
        }
    };
    if let Some(more) = result["_meta"]["lanes"]["detail"].as_str() {
        outcome.detail += &format!(" {}", cut(more, MESSAGE_BYTES));
    }
    Stop::Failed(outcome)
}
