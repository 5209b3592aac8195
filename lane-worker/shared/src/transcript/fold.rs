//! Folds a transcript into what the turn came to.

use std::collections::{HashMap, HashSet};
use std::io;

use lanes_proto::v1::{ToolCall, ToolStatus, TurnResult, entry::Item};

use super::{GAP, read};
use crate::folder::TaskFolder;

/// Everything but `task` and `turn`. What the agent did after the turn is left out.
pub fn result(task: &TaskFolder, seq: u32) -> io::Result<TurnResult> {
    let mut fold = Fold::default();
    let mut cursor = 0;
    loop {
        let page = read(task, seq, cursor)?;
        if page.entries.is_empty() {
            return Ok(fold.finish());
        }
        cursor = page.cursor;
        let entries = page.entries.into_iter().filter(|entry| !entry.after_turn);
        entries.filter_map(|entry| entry.item).for_each(|item| fold.add(item));
    }
}

/// Applies a change to a tool call: empty fields are as they were.
pub fn merge(call: &mut ToolCall, change: ToolCall) {
    fn replace<T: Default + PartialEq>(field: &mut T, value: T) {
        if value != T::default() {
            *field = value;
        }
    }
    let ToolCall { id, title, kind, status, input, output, more_output, paths, diffs, more_input } =
        change;
    replace(&mut call.id, id);
    replace(&mut call.title, title);
    replace(&mut call.kind, kind);
    replace(&mut call.status, status);
    replace(&mut call.input, input);
    replace(&mut call.more_input, more_input);
    replace(&mut call.output, output);
    replace(&mut call.paths, paths);
    replace(&mut call.diffs, diffs);
    call.output.push_str(&more_output);
}

#[derive(Default)]
struct Fold {
    result: TurnResult,
    calls: HashMap<String, usize>,
    /// Where in the text the last message begins.
    message_start: usize,
    /// A tool call began since the last words.
    message_over: bool,
}

impl Fold {
    fn add(&mut self, item: Item) {
        let result = &mut self.result;
        match item {
            Item::Text(text) => {
                if self.message_over && !text.trim().is_empty() {
                    if !result.text.is_empty() && !result.text.ends_with('\n') {
                        result.text.push('\n');
                    }
                    (self.message_start, self.message_over) = (result.text.len(), false);
                }
                result.text.push_str(&text);
            }
            Item::Tool(change) => {
                let index = *self.calls.entry(change.id.clone()).or_insert_with(|| {
                    self.message_over = true;
                    result.tool_calls.push(ToolCall::default());
                    result.tool_calls.len() - 1
                });
                merge(&mut result.tool_calls[index], change);
            }
            Item::Plan(plan) => result.plan = Some(plan),
            Item::Usage(usage) => result.usage = Some(usage),
            Item::Note(note) => result.truncated |= note == GAP,
            Item::Prompt(_) | Item::Thought(_) | Item::Permission(_) => {}
        }
    }

    fn finish(self) -> TurnResult {
        let mut result = self.result;
        result.final_message = result.text[self.message_start..].to_owned();
        let mut seen = HashSet::new();
        for call in &mut result.tool_calls {
            match call.status() {
                ToolStatus::Completed => {
                    let writes = matches!(call.kind.as_str(), "edit" | "delete" | "move");
                    let paths = call.paths.iter().filter(|_| writes);
                    let paths = call.diffs.iter().map(|diff| &diff.path).chain(paths);
                    result.files_changed.extend(paths.filter(|&p| seen.insert(p.clone())).cloned());
                }
                ToolStatus::Failed => {}
                _ => call.set_status(ToolStatus::Unfinished),
            }
        }
        result
    }
}
