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

/// A turn's tool calls as they now stand, in the order in which they began.
#[derive(Default)]
pub struct ToolCalls {
    calls: Vec<ToolCall>,
    places: HashMap<String, usize>,
}

impl ToolCalls {
    /// A call runs until the agent says otherwise.
    pub fn apply(&mut self, change: ToolCall) -> &ToolCall {
        let place = *self.places.entry(change.id.clone()).or_insert(self.calls.len());
        if place == self.calls.len() {
            self.calls.push(ToolCall { status: ToolStatus::Running.into(), ..ToolCall::default() });
        }
        merge(&mut self.calls[place], change);
        &self.calls[place]
    }

    /// The turn has ended, so the calls that still run are unfinished. Gives those.
    pub fn end(&mut self) -> Vec<&ToolCall> {
        let mut unfinished = Vec::new();
        for call in self.calls.iter_mut().filter(|call| call.status() == ToolStatus::Running) {
            call.set_status(ToolStatus::Unfinished);
            unfinished.push(&*call);
        }
        unfinished
    }
}

#[derive(Default)]
struct Fold {
    result: TurnResult,
    tools: ToolCalls,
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
                    self.message_start = result.text.len();
                    self.message_over = false;
                }
                result.text.push_str(&text);
            }
            Item::Tool(change) => {
                self.message_over |= !self.tools.places.contains_key(&change.id);
                self.tools.apply(change);
            }
            Item::Plan(plan) => result.plan = Some(plan),
            Item::Usage(usage) => result.usage = Some(usage),
            Item::Note(note) => result.truncated |= note == GAP,
            Item::Steer(text) => result.steers.push(text),
            Item::Prompt(_) | Item::Thought(_) | Item::Permission(_) => {}
        }
    }

    fn finish(mut self) -> TurnResult {
        self.tools.end();
        TurnResult {
            final_message: self.result.text[self.message_start..].to_owned(),
            files_changed: files_changed(&self.tools.calls),
            tool_calls: self.tools.calls,
            ..self.result
        }
    }
}

fn files_changed(calls: &[ToolCall]) -> Vec<String> {
    let completed = calls.iter().filter(|call| call.status() == ToolStatus::Completed);
    let paths = completed.flat_map(|call| {
        let writes = matches!(call.kind.as_str(), "edit" | "delete" | "move");
        let written = call.paths.iter().filter(move |_| writes);
        call.diffs.iter().map(|diff| &diff.path).chain(written)
    });
    let mut seen = HashSet::new();
    paths.filter(|&path| seen.insert(path)).cloned().collect()
}
