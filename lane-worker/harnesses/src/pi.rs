//! Pi answers `end_turn` whatever happened, and writes the truth to its session file alone.

use std::path::PathBuf;
use std::rc::Rc;

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Facts, Setting};
use crate::failure::{model_error, said};
use crate::records::Records;
use crate::wire::{AUTH_REQUIRED, INVALID_PARAMS, explain, text};

pub const FACTS: Facts = Facts {
    name: "pi",
    command: &["pi-acp"],
    install: "npm install -g pi-acp @earendil-works/pi-coding-agent",
    login: Some(LOGIN),
    verified: true,
    replays_first: true,
    asking: Asking::Never,
    nested_variables: &["PI_CODING_AGENT"],
    ignores_mcp: true,
    works_in_child: true,
    dialect: |setting| Box::new(Pi::new(setting)),
    ..Facts::PLAIN
};

const LOGIN: &str = "run `pi` and enter /login, or set your provider's API key";
/// How the adapter's own remarks start, which it sends as the agent's words.
const REMARKS: [&str; 2] = ["Retrying (attempt ", "Retry finished, resuming."];

struct Pi {
    records: Rc<dyn Records>,
    /// The adapter's index of session files.
    index: PathBuf,
    /// Where Pi keeps them unless told otherwise, in a folder for each project.
    sessions: PathBuf,
    session: String,
    /// The file's length when the turn began.
    turn_start: u64,
    /// Sent as message text after `session/new`, so it races the first prompt.
    banner: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    message: Reply,
}

/// Only a model's messages have a stop reason.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    stop_reason: String,
    error_message: Option<String>,
}

impl Pi {
    fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            index: setting.home().join(".pi/pi-acp/session-map.json"),
            sessions: setting.folder("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions"),
            session: String::new(),
            turn_start: 0,
            banner: None,
        }
    }

    /// Adapters rewrite the index with no lock, so it can lack a session.
    fn session_file(&self) -> Option<PathBuf> {
        let indexed = || {
            let index: Value = self.records.json(&self.index)?;
            index["sessions"][&self.session]["sessionFile"].as_str().map(PathBuf::from)
        };
        indexed().or_else(|| {
            let end = format!("_{}.jsonl", self.session);
            let projects = self.records.list(&self.sessions);
            let mut files = projects.iter().flat_map(|project| self.records.list(project));
            files.find(|path| path.to_string_lossy().ends_with(&end))
        })
    }

    fn last_reply(&self) -> Option<Reply> {
        let entries = self.records.json_lines::<Entry>(&self.session_file()?, self.turn_start);
        entries.last().map(|entry| entry.message)
    }
}

impl Dialect for Pi {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            text(&params["sessionId"]).clone_into(&mut self.session);
            self.turn_start = self.session_file().map_or(0, |file| self.records.length(&file));
        }
    }

    fn update(&mut self, update: &mut Value) {
        let Some(words) = said(update) else { return };
        if self.banner.take_if(|banner| banner == words).is_some() {
            *update = Value::Null;
        } else if REMARKS.iter().any(|remark| words.starts_with(remark)) {
            *update = json!({"sessionUpdate": "notice", "title": words});
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if method == "session/new" {
            let banner = &frame["result"]["_meta"]["piAcp"]["startupInfo"];
            self.banner = banner.as_str().map(str::to_owned);
        } else if frame["result"]["stopReason"] == "end_turn"
            && let Some(Reply { stop_reason, error_message }) = self.last_reply()
        {
            match stop_reason.as_str() {
                "error" | "aborted" => {
                    frame["error"] = model_error(&error_message.unwrap_or(stop_reason));
                }
                "length" => frame["result"]["stopReason"] = "max_tokens".into(),
                _ => {}
            }
        }
    }

    /// An unknown session is "invalid params". Any other refusal is a `pi` that does not start.
    fn error(&mut self, method: &str, error: &Value) -> Option<Outcome> {
        let explained = error["code"] == INVALID_PARAMS || error["code"] == AUTH_REQUIRED;
        (method == "session/load" && !explained).then(|| {
            Outcome::failed(Cause::StartupFailed, format!("Pi did not start: {}", explain(error)))
        })
    }
}
