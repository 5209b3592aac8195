//! Turns a turn's `session/update` notifications into transcript items, less the keep-alives.

use lane_harnesses::wire::{MESSAGE_BYTES, cut, label, list, text};
use lanes_proto::v1::{Plan, PlanStep, Usage, entry::Item};
use serde_json::Value;

use super::content::{block_text, changed};
use super::tools::Tools;
use crate::machine::Event;

const PLAN_STEPS: usize = 200;

#[derive(Default)]
pub struct Updates {
    pub tools: Tools,
    plan: Plan,
    context: Usage,
    message_id: String,
}

impl Updates {
    pub fn translate(&mut self, update: &Value) -> impl Iterator<Item = Event> + use<> {
        let is_message = update["sessionUpdate"] == "agent_message_chunk";
        let id = Some(&update["messageId"]).filter(|id| is_message && id.is_string());
        let new_id = id.and_then(|id| changed(&mut self.message_id, label(id)));
        new_id.map(|_| Event::NewMessage).into_iter().chain(self.content(update))
    }

    fn content(&mut self, update: &Value) -> Option<Event> {
        let words = || Some(block_text(&update["content"]).into_owned()).filter(|w| !w.is_empty());
        let item = match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => Item::Text(words()?),
            "agent_thought_chunk" => Item::Thought(words()?),
            "tool_call" => return self.tools.change(update, true),
            "tool_call_update" => return self.tools.change(update, false),
            "notice" => Item::Note(notice(update)?),
            "plan" => {
                let steps = list(&update["entries"]).iter().take(PLAN_STEPS).map(|entry| {
                    PlanStep { text: label(&entry["content"]), status: label(&entry["status"]) }
                });
                Item::Plan(changed(&mut self.plan, Plan { steps: steps.collect() })?)
            }
            "usage_update" => {
                let context = Usage {
                    context_used: update["used"].as_u64().or(self.context.context_used),
                    context_size: update["size"].as_u64().or(self.context.context_size),
                    ..Usage::default()
                };
                Item::Usage(changed(&mut self.context, context)?)
            }
            _ => return None,
        };
        Some(Event::Output(item))
    }
}

/// A remark by the harness, which is no part of the agent's message.
pub fn notice(update: &Value) -> Option<String> {
    let title = label(&update["title"]);
    let description = cut(text(&update["description"]), MESSAGE_BYTES);
    let whole = match description.trim() {
        description if description.contains(title.trim()) => description.to_owned(),
        "" => title,
        description => format!("{}: {description}", title.trim().trim_end_matches(['.', ':'])),
    };
    (!whole.is_empty()).then_some(whole)
}
