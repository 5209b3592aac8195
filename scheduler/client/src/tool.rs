//! What a tool call would run or change, with nothing hidden.

use lanes_proto::v1::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::text::visible;

/// One thing that a call says. Its hidden characters are spelled out.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Part {
    /// What the agent says of a request.
    Text(String),
    /// The command, or the arguments as JSON.
    Input(String),
    /// A further argument, as `name: value`.
    Argument(String),
    Path(String),
    /// The hunks of the path before it.
    Patch(String),
}

impl Part {
    pub fn text(&self) -> &str {
        let (Self::Text(text)
        | Self::Input(text)
        | Self::Argument(text)
        | Self::Path(text)
        | Self::Patch(text)) = self;
        text
    }
}

pub fn title(call: &ToolCall) -> String {
    let title = [&call.title, &call.kind].into_iter().find(|title| !title.is_empty());
    visible(title.map_or("An unnamed action", |title| title))
}

/// All but its title and its output.
pub fn parts(call: &ToolCall) -> Vec<Part> {
    let mut parts = Vec::new();
    if !call.input.is_empty() && call.input != call.title {
        parts.push(Part::Input(visible(&call.input)));
    }
    parts.extend(arguments(&call.more_input).iter().map(|line| Part::Argument(visible(line))));
    let undiffed = call.paths.iter().filter(|&path| call.diffs.iter().all(|d| d.path != *path));
    parts.extend(undiffed.map(|path| Part::Path(visible(path))));
    for diff in &call.diffs {
        parts.push(Part::Path(visible(&diff.path)));
        parts.push(Part::Patch(visible(diff.patch.trim_end_matches('\n'))));
    }
    parts
}

/// Values stay JSON, so that none can pass for a further argument.
fn arguments(object: &str) -> Vec<String> {
    match serde_json::from_str::<Map<String, Value>>(object) {
        Ok(fields) => fields.iter().map(|(name, value)| format!("{name}: {value}")).collect(),
        Err(_) if object.is_empty() => Vec::new(),
        // It was cut for its length.
        Err(_) => vec![object.to_owned()],
    }
}
