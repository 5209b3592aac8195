//! Folds a transcript into what the turn came to.

use std::collections::{HashMap, HashSet};
use std::io;

use lanes_proto::v1::{FileDiff, ToolCall, ToolStatus, TurnResult, entry::Item};

use super::said::{Ends, Stretch};
use super::{GAP, read};
use crate::folder::TaskFolder;

/// How much a [`Summary`] keeps at each end of a long text.
const END_BYTES: usize = 128 << 10;

/// A result that is small however much the agent said.
#[derive(Default)]
pub struct Summary {
    /// Its long texts lack their middle, and it has no `tool_calls`.
    pub result: TurnResult,
    /// Where all of the final message is, if `result` has only its ends.
    pub long_message: Option<Stretch>,
}

/// Everything but `task` and `turn`. What the agent did after the turn is left out.
pub fn result(task: &TaskFolder, seq: u32) -> io::Result<TurnResult> {
    Ok(Fold::of(task, seq, true)?.finish())
}

pub fn summary(task: &TaskFolder, seq: u32) -> io::Result<Summary> {
    let fold = Fold::of(task, seq, false)?;
    let long_message = (fold.message_at.length > 2 * END_BYTES).then_some(fold.message_at);
    Ok(Summary { result: TurnResult { tool_calls: Vec::new(), ..fold.finish() }, long_message })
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

struct Fold {
    is_whole: bool,
    result: TurnResult,
    tools: ToolCalls,
    text: Ends,
    message: Ends,
    message_at: Stretch,
    /// A tool call began since the last words.
    message_over: bool,
}

impl Fold {
    fn of(task: &TaskFolder, seq: u32, is_whole: bool) -> io::Result<Self> {
        let kept = if is_whole { usize::MAX } else { END_BYTES };
        let mut fold = Self {
            is_whole,
            result: TurnResult::default(),
            tools: ToolCalls::default(),
            text: Ends::keeping(kept),
            message: Ends::keeping(kept),
            message_at: Stretch::default(),
            message_over: false,
        };
        let mut here = Stretch::default();
        loop {
            let page = read(task, seq, here.cursor)?;
            if page.entries.is_empty() {
                return Ok(fold);
            }
            let next = Stretch { cursor: page.cursor, ..Stretch::default() };
            page.items_of_turn().for_each(|item| fold.add(item, &mut here));
            here = next;
        }
    }

    /// `here` is where a message would begin with this item.
    fn add(&mut self, item: Item, here: &mut Stretch) {
        let result = &mut self.result;
        match item {
            Item::Text(text) => {
                if self.message_over && !text.trim().is_empty() {
                    self.text.end_line();
                    self.message.clear();
                    self.message_at = *here;
                    self.message_over = false;
                }
                self.text.push(&text);
                self.message.push(&text);
                self.message_at.length += text.len();
                here.skip += text.len();
            }
            Item::Tool(change) => {
                self.message_over |= !self.tools.places.contains_key(&change.id);
                self.tools.apply(if self.is_whole { change } else { without_content(change) });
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
            text: self.text.finish(),
            final_message: self.message.finish(),
            files_changed: files_changed(&self.tools.calls),
            tool_calls: self.tools.calls,
            ..self.result
        }
    }
}

/// No more than tells which files it changed.
fn without_content(ToolCall { id, kind, status, paths, diffs, .. }: ToolCall) -> ToolCall {
    let diffs = diffs.into_iter().map(|diff| FileDiff { path: diff.path, ..FileDiff::default() });
    ToolCall { id, kind, status, paths, diffs: diffs.collect(), ..ToolCall::default() }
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
