//! `session/list` for a harness that keeps its sessions in files and does not list them.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub session_id: String,
    pub cwd: String,
    pub title: String,
    /// In RFC 3339.
    pub updated_at: Option<String>,
}

/// Adds the capability to a response, or puts `sessions` in place of a refusal to list.
pub fn list_for_it(method: &str, frame: &mut Value, sessions: impl FnOnce() -> Vec<Listed>) {
    if method == "initialize"
        && let Some(Value::Object(abilities)) = frame.pointer_mut("/result/agentCapabilities")
    {
        abilities.entry("sessionCapabilities").or_insert(json!({"list": {}}));
    } else if method == "session/list" && frame["error"].is_object() {
        frame["error"] = Value::Null;
        frame["result"] = json!({"sessions": sessions()});
    }
}
