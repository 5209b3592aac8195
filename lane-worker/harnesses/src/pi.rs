//! Pi answers `end_turn` whatever happened, and writes the truth to its session file alone.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AUTH_REQUIRED, Dialect, Habits, model_error, said, text};
use crate::wire::INVALID_PARAMS;
use crate::wire::explain;

const LOGIN: &str = "run `pi` and enter /login, or set your provider's API key";
/// How the adapter's own remarks start, which it sends as the agent's words.
const REMARKS: [&str; 2] = ["Retrying (attempt ", "Retry finished, resuming."];

#[derive(Default)]
pub struct Pi {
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
    pub fn new(home: &Path, agent_folder: &Path) -> Self {
        let index = home.join(".pi/pi-acp/session-map.json");
        Self { index, sessions: agent_folder.join("sessions"), ..Self::default() }
    }

    /// Adapters rewrite the index with no lock, so it can lack a session.
    fn session_file(&self) -> Option<PathBuf> {
        let indexed = || {
            let index: Value = serde_json::from_slice(&fs::read(&self.index).ok()?).ok()?;
            index["sessions"][&self.session]["sessionFile"].as_str().map(PathBuf::from)
        };
        indexed().or_else(|| {
            let end = format!("_{}.jsonl", self.session);
            let projects = fs::read_dir(&self.sessions).ok()?.flatten();
            let files = projects.flat_map(|project| fs::read_dir(project.path())).flatten();
            files
                .flatten()
                .map(|file| file.path())
                .find(|path| path.to_string_lossy().ends_with(&end))
        })
    }

    fn last_reply(&self) -> Option<Reply> {
        let mut file = File::open(self.session_file()?).ok()?;
        file.seek(SeekFrom::Start(self.turn_start)).ok()?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let entries = lines.filter_map(|line| serde_json::from_slice::<Entry>(&line).ok());
        entries.last().map(|entry| entry.message)
    }
}

impl Dialect for Pi {
    fn habits(&self) -> Habits {
        Habits { replays_first: true, ignores_mcp: true, works_in_child: true, login: Some(LOGIN) }
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            text(&params["sessionId"]).clone_into(&mut self.session);
            let file = self.session_file().and_then(|path| path.metadata().ok());
            self.turn_start = file.map_or(0, |file| file.len());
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
