//! Turns a turn's `session/update` notifications into transcript items, less the keep-alives.

use lanes_proto::v1::{Plan, PlanStep, Usage, entry::Item};
use serde_json::Value;

use super::content::{block_text, label, list, text};
use super::tools::Tools;
use crate::machine::Event;

const PLAN_STEPS: usize = 200;

#[derive(Default)]
pub struct Updates {
    pub tools: Tools,
    plan: Plan,
    usage: Usage,
}

impl Updates {
    pub fn translate(&mut self, update: &Value) -> Option<Event> {
        let words = || Some(block_text(&update["content"]).into_owned()).filter(|w| !w.is_empty());
        let item = match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => Item::Text(words()?),
            "agent_thought_chunk" => Item::Thought(words()?),
            "tool_call" => return self.tools.change(update, true),
            "tool_call_update" => return self.tools.change(update, false),
            "notice" => Item::Note(label(&update["title"])),
            "plan" => {
                let steps = list(&update["entries"]).iter().take(PLAN_STEPS).map(|entry| {
                    PlanStep { text: label(&entry["content"]), status: label(&entry["status"]) }
                });
                Item::Plan(changed(&mut self.plan, Plan { steps: steps.collect() })?)
            }
            "usage_update" => {
                let mut usage = self.usage.clone();
                usage.context_used = update["used"].as_u64().unwrap_or(usage.context_used);
                usage.context_size = update["size"].as_u64().unwrap_or(usage.context_size);
                if let Some(cost) = update["cost"]["amount"].as_f64() {
                    (usage.cost, usage.currency) = (cost, label(&update["cost"]["currency"]));
                }
                Item::Usage(changed(&mut self.usage, usage)?)
            }
            _ => return None,
        };
        Some(Event::Output(item))
    }

    /// Takes the counts in a prompt's response.
    pub fn tokens(&mut self, counts: &Value) -> Option<Event> {
        let usage = Usage {
            input_tokens: counts["inputTokens"].as_u64().unwrap_or(0),
            output_tokens: counts["outputTokens"].as_u64().unwrap_or(0),
            ..self.usage.clone()
        };
        changed(&mut self.usage, usage).map(Item::Usage).map(Event::Output)
    }
}

/// Stores `new`, and returns it if it differs from what was known.
pub fn changed<T: Clone + PartialEq>(known: &mut T, new: T) -> Option<T> {
    (*known != new).then(|| {
        known.clone_from(&new);
        new
    })
}
