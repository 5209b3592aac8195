//! Follows tool calls through their updates, and passes on only what is new.

use std::collections::VecDeque;
use std::time::Duration;

use lanes_proto::v1::{FileDiff, ToolCall, ToolStatus, entry::Item};
use serde_json::Value;
use similar::TextDiff;
use xxhash_rust::xxh3::xxh3_64;

use super::content::{LABEL_BYTES, block_text, cut, label, list, text};
use super::updates::changed;
use crate::machine::Event;
use lane_shared::transcript::merge;

const REMEMBERED: usize = 128;
const PATHS: usize = 64;
/// For a call's input, and for its diffs together.
const DETAIL_BYTES: usize = 64 << 10;
const OUTPUT_BYTES: usize = 256 << 10;
const DIFF_SOURCE_BYTES: usize = 2 << 20;
const DIFF_TIME: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Tools {
    known: VecDeque<Known>,
}

#[derive(Default)]
struct Known {
    /// Without its output.
    call: ToolCall,
    /// Tells `pending` from `in_progress`.
    status: String,
    /// The length and hash of the last whole output.
    output: (usize, u64),
    /// How much output has been passed on since it was last replaced.
    kept: usize,
    /// Its output comes in pieces, as from a terminal.
    streams: bool,
}

impl Tools {
    /// `None` for a keep-alive.
    pub fn change(&mut self, update: &Value, begins: bool) -> Option<Event> {
        let new = describe(update);
        let known = self.find(&new.id, begins);
        let status = match text(&update["status"]) {
            "" if begins && known.status.is_empty() => "pending",
            status => status,
        };
        let mut moved = !news(&mut known.status, cut(status, LABEL_BYTES)).is_empty();
        let status = match status {
            "" => ToolStatus::Unspecified,
            "completed" => ToolStatus::Completed,
            "failed" | "cancelled" => ToolStatus::Failed,
            _ => ToolStatus::Running,
        };
        let call = &mut known.call;
        let mut change = ToolCall {
            title: news(&mut call.title, new.title),
            kind: news(&mut call.kind, new.kind),
            status: news(&mut call.status, status.into()),
            input: news(&mut call.input, new.input),
            paths: news(&mut call.paths, new.paths),
            diffs: news(&mut call.diffs, new.diffs),
            ..ToolCall::default()
        };
        moved |= known.take_output(update, &mut change);
        if change == ToolCall::default() {
            return moved.then_some(Event::Progress);
        }
        Some(Event::Output(Item::Tool(ToolCall { id: new.id, ..change })))
    }

    /// A permission request's tool call, with what earlier updates said of it.
    pub fn describe(&self, request: &Value) -> ToolCall {
        let new = describe(request);
        let known = self.known.iter().find(|known| known.call.id == new.id && !known.is_over());
        let mut call = known.map(|known| known.call.clone()).unwrap_or_default();
        merge(&mut call, ToolCall { output: cut(&output(request), DETAIL_BYTES), ..new });
        if call.title.is_empty() {
            call.title.clone_from(&call.id);
        }
        call
    }

    fn find(&mut self, id: &str, begins: bool) -> &mut Known {
        let mut at = self.known.iter().rposition(|known| known.call.id == id);
        if let Some(reused) = at.take_if(|&mut at| begins && self.known[at].is_over()) {
            self.known.remove(reused);
        }
        let at = at.unwrap_or_else(|| {
            if self.known.len() == REMEMBERED {
                self.known.remove(self.known.iter().position(Known::is_over).unwrap_or(0));
            }
            let call = ToolCall { id: id.to_owned(), ..ToolCall::default() };
            self.known.push_back(Known { call, ..Known::default() });
            self.known.len() - 1
        });
        &mut self.known[at]
    }
}

impl Known {
    fn is_over(&self) -> bool {
        matches!(self.call.status(), ToolStatus::Completed | ToolStatus::Failed)
    }

    /// Returns whether there was new output, kept or not.
    fn take_output(&mut self, update: &Value, change: &mut ToolCall) -> bool {
        let meta = &update["_meta"];
        let piece =
            ["terminal_output", "terminal_output_delta"].map(|key| text(&meta[key]["data"]));
        if let Some(piece) = piece.into_iter().find(|piece| !piece.is_empty()) {
            self.streams = true;
            change.more_output = self.keep(piece);
            return true;
        }
        let whole = if self.streams { String::new() } else { output(update) };
        let (length, hash) = self.output;
        let print = (whole.len(), xxh3_64(whole.as_bytes()));
        if whole.is_empty() || changed(&mut self.output, print).is_none() {
            return false;
        }
        let grown =
            whole.split_at_checked(length).filter(|(old, _)| xxh3_64(old.as_bytes()) == hash);
        match grown {
            // Most agents send all the output so far in every update.
            Some((_, more)) if !self.is_over() || whole.len() <= OUTPUT_BYTES => {
                change.more_output = self.keep(more);
            }
            _ => (change.output, self.kept) = (cut(&whole, OUTPUT_BYTES), whole.len()),
        }
        true
    }

    fn keep(&mut self, more: &str) -> String {
        let room = OUTPUT_BYTES.checked_sub(self.kept);
        self.kept = self.kept.saturating_add(more.len());
        match room {
            Some(room) if more.len() <= room => more.to_owned(),
            Some(room) => {
                let head = &more[..more.floor_char_boundary(room)];
                format!("{head}\n[cut at the limit of {} KiB]\n", OUTPUT_BYTES >> 10)
            }
            None => String::new(),
        }
    }
}

/// `new` if it says something that was not known, and otherwise nothing.
fn news<T: Clone + Default + PartialEq>(known: &mut T, new: T) -> T {
    if new == T::default() { new } else { changed(known, new).unwrap_or_default() }
}

/// All but status and output.
fn describe(update: &Value) -> ToolCall {
    let paths = list(&update["locations"]).iter().map(|location| label(&location["path"]));
    let diffs = list(&update["content"]).iter().filter(|part| part["type"] == "diff").take(PATHS);
    let room = DETAIL_BYTES / diffs.clone().count().max(1);
    ToolCall {
        id: label(&update["toolCallId"]),
        title: label(&update["title"]),
        kind: label(&update["kind"]),
        input: cut(&input(&update["rawInput"]), DETAIL_BYTES),
        paths: paths.filter(|path| !path.is_empty()).take(PATHS).collect(),
        diffs: diffs.map(|diff| file_diff(diff, room)).collect(),
        ..ToolCall::default()
    }
}

fn input(raw: &Value) -> String {
    match (raw, &raw["command"]) {
        (Value::String(command), _) | (_, Value::String(command)) => command.clone(),
        (_, Value::Array(words)) => {
            shlex::try_join(words.iter().map(text)).unwrap_or_else(|_| raw.to_string())
        }
        (Value::Null, _) => String::new(),
        (Value::Object(fields), _) if fields.is_empty() => String::new(),
        _ => raw.to_string(),
    }
}

fn output(update: &Value) -> String {
    let parts = list(&update["content"]).iter().map(|part| block_text(&part["content"]));
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    match &update["rawOutput"] {
        _ if !parts.is_empty() => parts.join("\n"),
        Value::Null => String::new(),
        raw => raw.as_str().or(raw["output"].as_str()).map_or_else(|| raw.to_string(), Into::into),
    }
}

fn file_diff(diff: &Value, room: usize) -> FileDiff {
    let (old, new) = (text(&diff["oldText"]), text(&diff["newText"]));
    let patch = if old.len() + new.len() > DIFF_SOURCE_BYTES {
        "[not shown: the two versions pass the limit of 2 MiB]\n".to_owned()
    } else {
        let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
        cut(&lines.unified_diff().to_string(), room)
    };
    FileDiff { path: label(&diff["path"]), patch }
}
