//! Tool calls, as an editor draws them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate, ToolCallStatus};
use lanes_client::transcript::ToolChange;
use lanes_client::{text, tool};
use lanes_proto::v1::{ToolCall, ToolStatus};
use serde_json::{Map, Value};

use super::diff;

/// The calls of one turn.
pub struct Tools {
    turn: u32,
    directory: PathBuf,
    /// Of each call that the editor knows. Once a call is over, only the end.
    outputs: HashMap<String, String>,
}

impl Tools {
    pub fn new(turn: u32, directory: &str) -> Self {
        Self { turn, directory: directory.into(), outputs: HashMap::new() }
    }

    pub fn change(&mut self, change: ToolChange) -> SessionUpdate {
        let ToolChange { call, news, output, replaces_output } = change;
        let is_new = !self.outputs.contains_key(&call.id);
        let is_over = call.status() != ToolStatus::Running;
        let has_content = !output.is_empty() || !news.diffs.is_empty();
        let kept = self.outputs.entry(call.id.clone()).or_default();
        if replaces_output {
            kept.clear();
        }
        kept.push_str(&output);
        // Each update replaces the content, so all of a growing output would be sent again and again.
        let mut shown = text::tail(kept);
        if is_over {
            shown = std::mem::replace(kept, shown);
        }
        let mut fields = describe(if is_new { call } else { &news }, &self.directory);
        if has_content || (is_over && news.status() != ToolStatus::Unspecified) {
            let mut content = diffs(call, &self.directory, str::to_owned);
            content.extend((!shown.is_empty()).then(|| shown.into()));
            fields.content = Some(content);
        }
        let id = id(self.turn, call);
        if !is_new {
            return SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields));
        }
        let mut begun = acp::ToolCall::new(id, tool::title(call));
        begun.update(fields);
        SessionUpdate::ToolCall(begun)
    }

    /// The turn ended before the agent said how the call did. ACP has no word for that but `failed`.
    pub fn unfinished(&self, call: &ToolCall) -> SessionUpdate {
        let fields = acp::ToolCallUpdateFields::new()
            .title(format!("{} (unfinished)", tool::title(call)))
            .status(ToolCallStatus::Failed);
        SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id(self.turn, call), fields))
    }
}

/// A call's own id is unique only within its turn.
pub fn id(turn: u32, call: &ToolCall) -> acp::ToolCallId {
    acp::ToolCallId::new(format!("{turn}:{}", call.id))
}

/// All that is set of a call, but for its content.
pub fn describe(call: &ToolCall, directory: &Path) -> acp::ToolCallUpdateFields {
    let status = match call.status() {
        ToolStatus::Unspecified => None,
        ToolStatus::Running => Some(ToolCallStatus::InProgress),
        ToolStatus::Completed => Some(ToolCallStatus::Completed),
        ToolStatus::Failed | ToolStatus::Unfinished => Some(ToolCallStatus::Failed),
    };
    let kind = serde_json::from_value::<acp::ToolKind>(call.kind.as_str().into());
    let places = call.paths.iter().map(|path| acp::ToolCallLocation::new(directory.join(path)));
    acp::ToolCallUpdateFields::new()
        .title((!call.title.is_empty()).then(|| tool::title(call)))
        .kind(kind.ok().filter(|_| !call.kind.is_empty()))
        .status(status)
        .locations((!call.paths.is_empty()).then(|| places.collect::<Vec<_>>()))
        .raw_input(input(call))
}

/// `shown` prepares each patch for the eye.
pub fn diffs(
    call: &ToolCall,
    directory: &Path,
    shown: fn(&str) -> String,
) -> Vec<acp::ToolCallContent> {
    let files = call.diffs.iter();
    files.flat_map(|it| diff::contents(&directory.join(&it.path), &shown(&it.patch))).collect()
}

fn input(call: &ToolCall) -> Option<Value> {
    if call.input.is_empty() {
        return None;
    }
    let object = |json: &str| serde_json::from_str::<Map<String, Value>>(json).ok();
    let arguments = object(&call.input).unwrap_or_else(|| {
        let command = ("command".to_owned(), call.input.as_str().into());
        [command].into_iter().chain(object(&call.more_input).unwrap_or_default()).collect()
    });
    Some(arguments.into())
}
