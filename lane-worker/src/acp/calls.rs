//! What one message says of a tool call. Whatever is cut says so in place.

use std::time::Duration;

use lane_harnesses::wire::{cut, label, list, text};
use lanes_proto::v1::{FileDiff, ToolCall};
use serde_json::{Map, Value};
use similar::TextDiff;

use super::content::block_text;

/// For a call's input, for the rest of its arguments, and for its diffs together.
pub const DETAIL_BYTES: usize = 64 << 10;
/// For its paths, and for its diffs.
const FILES: usize = 64;
const DIFF_SOURCE_BYTES: usize = 2 << 20;
const DIFF_TIME: Duration = Duration::from_millis(50);

/// All but status and output.
pub fn describe(update: &Value) -> ToolCall {
    let raw = &update["rawInput"];
    let command = command(raw);
    let more_input = if command.is_some() { other_arguments(raw) } else { String::new() };
    ToolCall {
        id: label(&update["toolCallId"]),
        title: label(&update["title"]),
        kind: label(&update["kind"]),
        input: cut(&command.unwrap_or_else(|| arguments(raw)), DETAIL_BYTES),
        more_input: cut(&more_input, DETAIL_BYTES),
        paths: paths(update).take(FILES).collect(),
        diffs: diffs(update),
        ..ToolCall::default()
    }
}

/// Says so, if the message names more files than [`describe`] keeps.
pub fn files_left_out(update: &Value) -> Option<String> {
    let count = paths(update).count().max(diff_parts(update).count());
    (count > FILES).then(|| format!("[Only {FILES} of its {count} files are shown.]"))
}

/// Whether a request says that some of it is not shown.
pub fn is_abridged(call: &ToolCall) -> bool {
    const SIGNS: [&str; 4] =
        [" bytes cut at the limit of ", "[not shown: ", " files are shown.]", " be shown whole.]"];
    let patches = call.diffs.iter().map(|diff| &diff.patch);
    // The title is only a summary, where there is an input.
    let title = call.input.is_empty().then_some(&call.title);
    let mut parts =
        [&call.input, &call.more_input, &call.output].into_iter().chain(title).chain(patches);
    parts.any(|part| SIGNS.iter().any(|sign| part.contains(sign)))
}

pub fn output(update: &Value) -> String {
    let parts = list(&update["content"]).iter().map(|part| block_text(&part["content"]));
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    match &update["rawOutput"] {
        _ if !parts.is_empty() => parts.join("\n"),
        Value::Null => String::new(),
        raw => raw.as_str().or(raw["output"].as_str()).map_or_else(|| raw.to_string(), Into::into),
    }
}

/// Adds a line to the text of a request, unless it says that already.
pub fn add_text(call: &mut ToolCall, text: &str) {
    let text = cut(text, DETAIL_BYTES);
    if text == call.title || call.output.contains(&text) {
        return;
    }
    if !call.output.is_empty() {
        call.output.push('\n');
    }
    call.output.push_str(&text);
}

fn command(raw: &Value) -> Option<String> {
    match (raw, &raw["command"]) {
        (Value::String(command), _) | (_, Value::String(command)) => Some(command.clone()),
        (_, Value::Array(words)) => {
            let words: Option<Vec<_>> = words.iter().map(Value::as_str).collect();
            shlex::try_join(words?).ok()
        }
        _ => None,
    }
}

fn arguments(raw: &Value) -> String {
    let is_empty = raw.is_null() || raw.as_object().is_some_and(Map::is_empty);
    if is_empty { String::new() } else { raw.to_string() }
}

fn other_arguments(raw: &Value) -> String {
    let fields = raw.as_object().into_iter().flatten().filter(|(name, _)| *name != "command");
    arguments(&Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect()))
}

fn paths(update: &Value) -> impl Iterator<Item = String> {
    let paths = list(&update["locations"]).iter().map(|location| label(&location["path"]));
    paths.filter(|path| !path.is_empty())
}

fn diff_parts(update: &Value) -> impl Iterator<Item = &Value> {
    list(&update["content"]).iter().filter(|part| part["type"] == "diff")
}

fn diffs(update: &Value) -> Vec<FileDiff> {
    let parts: Vec<_> = diff_parts(update).take(FILES).collect();
    let room = DETAIL_BYTES / parts.len().max(1);
    parts.into_iter().map(|diff| file_diff(diff, room)).collect()
}

fn file_diff(diff: &Value, room: usize) -> FileDiff {
    let old = text(&diff["oldText"]);
    let new = text(&diff["newText"]);
    let patch = if old.len() + new.len() > DIFF_SOURCE_BYTES {
        "[not shown: the two versions pass the limit of 2 MiB]\n".to_owned()
    } else {
        let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
        cut(&lines.unified_diff().to_string(), room)
    };
    FileDiff { path: label(&diff["path"]), patch }
}
