//! Hermes is steered by a second prompt, `/steer TEXT`, which it acknowledges among the agent's
//! words. It adds the text to a tool's result, and drops it unsaid if the turn has no further one.

use serde_json::{Value, json};

use crate::failure::said;
use crate::wire::text;

const QUEUED: &str = "⏩ Steer queued for the active turn";
const FAILED: &str = "⚠️ Steer failed";
/// How its log begins to tell that a tool's result has taken all that was queued.
const DELIVERED: &str = "Delivered /steer to agent";

/// Those of one turn.
#[derive(Default)]
pub struct Steers {
    /// Before that, a steer may slip into an earlier turn's tool result, and leave no trace.
    pub model_has_answered: bool,
    unacknowledged: Option<String>,
    has_failed: bool,
    queued: Vec<Queued>,
    dropped: Vec<String>,
}

struct Queued {
    words: String,
    /// How many calls of the model have ended since.
    calls: u32,
}

impl Steers {
    pub fn send(&mut self, params: &mut Value) {
        let words = text(&params["prompt"][0]["text"]).to_owned();
        params["prompt"][0]["text"] = format!("/steer {words}").into();
        params["_meta"] = Value::Null;
        self.unacknowledged = Some(words);
        self.has_failed = false;
    }

    /// Takes an acknowledgement out of the agent's words.
    pub fn update(&mut self, update: &mut Value) {
        let says = |start| said(update).is_some_and(|words| words.starts_with(start));
        let has_failed = says(FAILED);
        if let Some(words) = self.unacknowledged.take_if(|_| has_failed || says(QUEUED)) {
            self.has_failed = has_failed;
            self.queued.extend((!has_failed).then_some(Queued { words, calls: 0 }));
            *update = Value::Null;
        }
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" | "agent_thought_chunk" | "tool_call" => {
                self.model_has_answered = true;
            }
            // It tells of a tool's end just before it empties its queue into the next call.
            "tool_call_update" => self.queued.clear(),
            _ => {}
        }
    }

    pub fn logged(&mut self, message: &str) {
        if message.split_once(": ").is_some_and(|(_, words)| words.starts_with(DELIVERED)) {
            self.queued.clear();
        }
    }

    /// A second call began after the steer came, and so may have had it.
    pub fn model_called(&mut self) {
        self.queued.iter_mut().for_each(|queued| queued.calls += 1);
        self.queued.retain(|queued| queued.calls < 2);
    }

    pub fn answered(&self, frame: &mut Value) {
        let has_failed = self.has_failed || frame["result"]["stopReason"] == "refusal";
        frame["result"] = json!({"outcome": if has_failed { "failed" } else { "injected" }});
    }

    /// A steer that comes after its turn is run as a prompt.
    pub fn turn_answered(&mut self, frame: &mut Value) {
        if self.unacknowledged.take().is_some() && frame["result"]["stopReason"] == "end_turn" {
            frame["result"]["_meta"]["lanes"]["steerRuns"] = true.into();
            // They were dropped with the turn, whatever the prompt that follows does.
            self.dropped.extend(self.queued.drain(..).map(|queued| queued.words));
        }
    }

    pub fn unheard(&self) -> Vec<String> {
        self.dropped.iter().chain(self.queued.iter().map(|queued| &queued.words)).cloned().collect()
    }
}
