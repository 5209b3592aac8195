//! Qwen Code calls every error an internal one, and ends a turn quietly at the output limit or
//! a content filter.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Effect, Facts, Interjection, Setting, Start};
use crate::failure::{drop_serial_number, loop_error, model_error, said, stop_with};
use crate::finish::{self, Finish};
use crate::provider::{Retry, http_status};
use crate::records::Records;
use crate::spending::Spend;
use crate::wire::{INTERNAL_ERROR, drop_links, notice, text};

pub const FACTS: Facts = Facts {
    name: "qwen",
    command: &["qwen", "--acp"],
    open: &["qwen", "--resume", "{session}"],
    install: "npm install -g @qwen-code/qwen-code",
    login: Some("run `qwen` and enter /auth, or set OPENAI_API_KEY"),
    verified: true,
    // It rewrites `.qwen/settings.json`, and starts any MCP server that is added while it waits.
    reads_at_start: None,
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: false,
        as_strict: &[("mode", "plan")],
    },
    nested_variables: &["QWEN_CODE", "QWEN_CODE_AGENT_ID", "QWEN_CODE_SESSION_ID"],
    reports_tokens: true,
    login_variables: &["QWEN_HOME", "*_API_KEY", "*_BASE_URL"],
    dialect: |setting| Box::new(Qwen::new(setting)),
    ..Facts::PLAIN
};

/// It would retry a limit or an outage in silence for most of an hour. This many errors in a row
/// are its quick retries and one more after a minute's pause, about three minutes in all.
const MOST_ERRORS: usize = 8;
/// How much of the end of a session's file is searched for them.
const TAIL_BYTES: u64 = 64 << 10;
/// How two of its own remarks start, which it sends as the agent's words.
const BLOCKED: &str = "✗ **UserPromptSubmit blocked**: ";
const COMPRESSED: &str = "IMPORTANT: This conversation ";

struct Qwen {
    records: Rc<dyn Records>,
    start: Start,
    /// Holds a folder for each project.
    projects: PathBuf,
    session: String,
    /// The length of the session's file when the turn began.
    turn_start: u64,
    finish: Finish,
    /// The person told it to retry without end.
    retries_for_ever: bool,
    /// The file's length when it was last searched for errors.
    searched: u64,
    /// Why a hook kept the prompt from the model.
    blocked: Option<String>,
    retry: Retry,
    spent: Spend,
}

impl Qwen {
    fn new(setting: &Setting) -> Self {
        let moved = setting.variable("QWEN_RUNTIME_DIR").is_some();
        let variable = if moved { "QWEN_RUNTIME_DIR" } else { "QWEN_HOME" };
        // ACP cannot carry the answers to that tool. Without it the model asks in its message.
        let arguments = vec!["--exclude-tools=ask_user_question".into()];
        Self {
            start: Start { arguments, ..finish::watch_in_node(setting) },
            records: setting.records.clone(),
            projects: setting.folder(variable, ".qwen").join("projects"),
            session: String::new(),
            turn_start: 0,
            finish: Finish::default(),
            retries_for_ever: setting.variable("QWEN_CODE_UNATTENDED_RETRY").is_some(),
            searched: 0,
            blocked: None,
            retry: Retry::default(),
            spent: Spend::default(),
        }
    }

    fn session_file(&self) -> Option<PathBuf> {
        let name = format!("chats/{}.jsonl", self.session);
        self.records.in_any_folder(&self.projects, &name)
    }

    /// The errors of the model's latest requests, if the file has grown since the last search.
    fn errors_in_a_row(&mut self) -> Vec<String> {
        let Some(file) = self.session_file() else { return Vec::new() };
        let length = self.records.length(&file);
        if length == self.searched {
            return Vec::new();
        }
        self.searched = length;
        let tail = length.saturating_sub(TAIL_BYTES).max(self.turn_start);
        let mut errors = Vec::new();
        for entry in self.records.json_lines::<Value>(&file, tail) {
            let event = &entry["systemPayload"]["uiEvent"];
            match text(&event["event.name"]) {
                // A subagent's errors are its parent's to deal with.
                _ if !text(&event["prompt_id"]).contains("########") => {}
                "qwen-code.api_error" => errors.push(text(&event["error_message"]).to_owned()),
                "qwen-code.api_response" => errors.clear(),
                _ => {}
            }
        }
        errors
    }
}

impl Dialect for Qwen {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            text(&params["sessionId"]).clone_into(&mut self.session);
            self.turn_start = self.session_file().map_or(0, |file| self.records.length(&file));
            self.finish = Finish::default();
            self.blocked = None;
            self.retry.is_over();
            drop_links(params);
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        self.finish.incoming(frame);
    }

    fn update(&mut self, update: &mut Value) {
        self.retry.is_over();
        if update["sessionUpdate"] == "tool_call_update" {
            drop_serial_number(update, "Process Group PGID: ");
        } else if update["_meta"]["usage"].is_object() {
            if update["_meta"]["parentToolCallId"].is_null() {
                self.finish.reply_ended();
            }
            self.spent.add(&Spend::of_acp(&update["_meta"]["usage"]));
        } else if said(update).is_some() && update["_meta"]["parentToolCallId"].is_string() {
            // A subagent speaks to its parent, not to the person.
            update["sessionUpdate"] = "agent_thought_chunk".into();
        } else if let Some(words) = said(update) {
            if let Some(reason) = words.strip_prefix(BLOCKED) {
                self.blocked = Some(format!("A hook blocked the prompt: {reason}"));
                *update = Value::Null;
            } else if words.starts_with(COMPRESSED) && words.contains("compressed context") {
                *update = notice(words.trim());
            }
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if method != "session/prompt" {
            return;
        }
        if let Some(reason) = self.blocked.take() {
            stop_with(frame, "refusal", &reason);
        } else if frame["error"]["data"]["code"] == "LOOP_DETECTED" {
            frame["error"] = loop_error("Qwen");
        } else if let Some(details) = frame["error"]["data"]["details"].as_str()
            && frame["error"]["code"] == INTERNAL_ERROR
        {
            frame["error"] = model_error(details);
        } else {
            self.finish.correct(frame);
        }
    }

    fn wants_ticks(&self) -> bool {
        !self.retries_for_ever
    }

    fn tick(&mut self) -> Vec<Interjection> {
        let errors = self.errors_in_a_row();
        match errors.last() {
            Some(last) if errors.len() >= MOST_ERRORS => {
                return vec![Interjection::Settle(json!({"error": model_error(last)}))];
            }
            // With these it obeys any `Retry-After`, and records none.
            Some(last) if matches!(http_status(last), Some(429 | 503)) => {
                self.retry.waits_untold(model_error(last));
            }
            Some(_) => self.retry.is_over(),
            None => {}
        }
        self.retry.tick()
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(std::mem::take(&mut self.spent))
    }

    fn effect(&self, request: &Value, option: &Value) -> Option<Effect> {
        Some(match text(&option["optionId"]) {
            _ if request["toolCall"]["kind"] == "switch_mode" => return None,
            "proceed_once" => Effect::plain("Allows this request only."),
            "proceed_once_and_switch_to_default" => Effect::by_name(
                "Allows this request, and makes Qwen ask you in place of its classifier for the \
                 rest of the task.",
            ),
            "proceed_always" => Effect::by_name(
                "Allows this, and lets Qwen edit files without asking for the rest of the task.",
            ),
            "proceed_always_project" => Effect::by_name(
                "Allows this and its like for good: Qwen saves a rule in the project's settings.",
            ),
            "proceed_always_user" => Effect::by_name(
                "Allows this and its like for good, in every project: Qwen saves a rule in your \
                 settings.",
            ),
            _ => return None,
        })
    }
}
