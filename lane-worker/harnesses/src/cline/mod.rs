//! Cline's errors are true, but it has no stop reason for the output limit, a content filter or
//! a loop.

mod usage;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use lanes_proto::v1::Policy;
use serde_json::Value;

use self::usage::Usage;
use crate::dialect::{Asking, Dialect, Effect, Facts, Setting, Start};
use crate::failure::{loop_error, model_error, stop_with};
use crate::finish::{self, Finish};
use crate::listing::{Listed, list_for_it};
use crate::records::Records;
use crate::spending::Spend;
use crate::wire::{INTERNAL_ERROR, text};

pub const FACTS: Facts = Facts {
    name: "cline",
    command: &["cline", "--acp"],
    open: &["cline", "--tui", "--id", "{session}"],
    install: "npm install -g cline",
    login: Some("run `cline auth`, or set CLINE_PROVIDER and CLINE_API_KEY"),
    verified: true,
    reads_at_start: Some(&[]),
    replays_first: true,
    ignores_mcp: true,
    // It asks about its tools as it comes, so there is no mode to select.
    asking: Asking::Unknown,
    reports_tokens: true,
    reports_cost: true,
    login_variables: &["CLINE_DIR", "CLINE_DATA_DIR", "CLINE_PROVIDER", "*_API_KEY"],
    dialect: |setting| Box::new(Cline::new(setting)),
    ..Facts::PLAIN
};

/// It cancels the turn itself at the call that follows so many equal ones.
const EQUAL_CALLS: usize = 4;

struct Cline {
    records: Rc<dyn Records>,
    start: Start,
    finish: Finish,
    /// Holds a folder for each session.
    sessions: PathBuf,
    approves_all: bool,
    usage: Usage,
    last_input: Value,
    /// How many calls in a row have had that input.
    equal_calls: usize,
}

impl Cline {
    fn new(setting: &Setting) -> Self {
        let data = match setting.variable("CLINE_DATA_DIR") {
            Some(folder) => folder.into(),
            None => setting.folder("CLINE_DIR", ".cline").join("data"),
        };
        let mut start = finish::watch_in_bun(setting);
        // Otherwise one daemon runs the tools of every session, and outlives its adapters.
        start.variables.push(("CLINE_SESSION_BACKEND_MODE".into(), "local".into()));
        Self {
            start,
            finish: Finish::default(),
            records: setting.records.clone(),
            sessions: data.join("sessions"),
            approves_all: setting.launch.policy() == Policy::All,
            usage: Usage::new(setting.records.clone()),
            last_input: Value::Null,
            equal_calls: 0,
        }
    }

    fn session(&self, folder: &Path) -> Option<Listed> {
        let id = folder.file_name()?.to_str()?;
        let about: Value = self.records.json(&folder.join(format!("{id}.json")))?;
        Some(Listed {
            session_id: id.to_owned(),
            cwd: about["cwd"].as_str()?.to_owned(),
            title: text(&about["metadata"]["title"]).to_owned(),
            updated_at: about["started_at"].as_str().map(str::to_owned),
        })
    }
}

impl Dialect for Cline {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.usage.folder = self.sessions.join(text(&params["sessionId"]));
            self.finish = Finish::default();
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        self.finish.incoming(frame);
    }

    fn update(&mut self, update: &mut Value) {
        if update["sessionUpdate"] == "tool_call" {
            let is_equal = update["rawInput"] == self.last_input;
            self.equal_calls = if is_equal { self.equal_calls + 1 } else { 1 };
            self.last_input.clone_from(&update["rawInput"]);
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        // It says that it takes images, and drops them.
        if let Some(takes) = frame.pointer_mut("/result/agentCapabilities/promptCapabilities/image")
        {
            *takes = false.into();
        }
        list_for_it(method, frame, || {
            let folders = self.records.list(&self.sessions);
            folders.iter().filter_map(|folder| self.session(folder)).collect()
        });
        if frame["result"]["stopReason"] == "cancelled" && self.equal_calls >= EQUAL_CALLS {
            frame["error"] = loop_error("Cline");
        } else if method == "session/prompt"
            && frame["error"]["code"] == INTERNAL_ERROR
            && let Some(message) = frame["error"]["data"]["message"].as_str()
        {
            if message.contains("maximum output token limit") {
                stop_with(frame, "max_tokens", "");
            } else {
                frame["error"] = model_error(message);
            }
        } else if method == "session/prompt" {
            // It marks no reply's end, but a turn's last call is its last reply.
            self.finish.reply_ended();
            self.finish.correct(frame);
        }
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(self.usage.spent())
    }

    fn effect(&self, request: &Value, option: &Value) -> Option<Effect> {
        let starts_subagent = text(&request["toolCall"]["title"]).starts_with("spawn_agent");
        match text(&option["kind"]) {
            "allow_once" | "allow_always" if starts_subagent => Some(Effect {
                words: "Starts a subagent, which runs commands and edits without asking.".into(),
                by_name_only: !self.approves_all,
            }),
            "allow_always" => {
                Some(Effect::plain("Allows this request only: Cline keeps no answer."))
            }
            _ => None,
        }
    }
}
