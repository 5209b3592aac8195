//! Putting words into the open prompt, one steer at a time, and learning what came of them.

use std::collections::{BTreeSet, VecDeque};

use lane_harnesses::Hindsight;
use lane_harnesses::wire::STEERING;
use serde_json::{Value, json};

use super::content::text_block;
use super::errors::AgentError;
use super::{Purpose, Request, Session};
use crate::machine::Event;

/// Those of one turn.
#[derive(Default)]
pub struct Steers {
    unsent: VecDeque<Steer>,
    sent: Option<Steer>,
    taken: Vec<Steer>,
}

struct Steer {
    id: u32,
    text: String,
}

impl Session {
    pub(super) fn can_steer(&self) -> bool {
        self.agent["_meta"]["steering"]["supported"] == true
    }

    pub fn steer(&mut self, id: u32, text: String) {
        self.steers.unsent.push_back(Steer { id, text });
        if self.open_prompt().is_none() {
            self.return_unsent_steers();
        }
        self.send_next_steer();
    }

    pub(super) fn send_next_steer(&mut self) {
        let is_free = |_: &mut Steer| self.steers.sent.is_none() && self.dialect.is_steerable();
        let Some(steer) = self.steers.unsent.pop_front_if(is_free) else { return };
        let params = json!({
            "sessionId": self.id,
            "prompt": [text_block(&steer.text)],
            // Or else an idle agent starts a turn that no prompt owns.
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        });
        self.request(STEERING, params, Purpose::Steer(steer.id));
        self.steers.sent = Some(steer);
    }

    pub(super) fn steer_answered(&mut self, id: u32, answer: Result<Value, AgentError>) {
        let Some(steer) = self.steers.sent.take_if(|steer| steer.id == id) else { return };
        let is_refusal =
            |result: Value| matches!(result["outcome"].as_str(), Some("promptRequired" | "failed"));
        // An answer that trails the turn's is the last word, so it must be the whole truth.
        let is_late = self.open_prompt().is_none();
        let taken = answer.is_ok_and(|result| !is_refusal(result))
            && !(is_late
                && self.dialect.unheard_steers(Hindsight::TurnEnded).contains(&steer.text));
        self.events.push(Event::Steered { id, taken });
        if taken {
            self.steers.taken.push(steer);
        } else {
            // Those behind it would overtake it.
            self.return_unsent_steers();
        }
    }

    /// A dialect marks a prompt's answer so if a steer crossed it, and now runs as a prompt. The
    /// turn goes on until that is answered.
    pub(super) fn goes_on_with_steer(&mut self, result: &Value) -> bool {
        let was_crossed = |_: &mut Steer| result["_meta"]["lanes"]["steerRuns"] == true;
        let Some(Steer { id, .. }) = self.steers.sent.take_if(was_crossed) else { return false };
        for request in self.open_requests.values_mut() {
            if request.purpose == Purpose::Steer(id) {
                *request = Request { method: "session/prompt", purpose: Purpose::Prompt };
            }
        }
        self.events.extend([Event::Steered { id, taken: true }, Event::NewMessage]);
        true
    }

    pub(super) fn return_unsent_steers(&mut self) {
        let unsent = self.steers.unsent.drain(..);
        self.events.extend(unsent.map(|Steer { id, .. }| Event::Steered { id, taken: false }));
    }

    pub(super) fn return_unheard_steers(&mut self, hindsight: Hindsight) {
        let taken = &mut self.steers.taken;
        let unheard =
            if taken.is_empty() { Vec::new() } else { self.dialect.unheard_steers(hindsight) };
        // Of two with the same words, the earlier is heard first.
        let ids = unheard.iter().filter_map(|text| {
            let place = taken.iter().rposition(|steer| steer.text == *text)?;
            Some(taken.remove(place).id)
        });
        let in_order = BTreeSet::from_iter(ids).into_iter();
        self.events.extend(in_order.map(|id| Event::Steered { id, taken: false }));
    }
}
