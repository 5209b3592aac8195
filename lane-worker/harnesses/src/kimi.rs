//! Kimi Code's errors are true. Only its log tells of the output limit, of a loop, and of tokens.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Effect, Facts, Hindsight, Interjection, Setting, Start};
use crate::failure::{loop_error, model_error, said};
use crate::provider::{Fault, Retry};
use crate::records::Records;
use crate::spending::Spend;
use crate::steers::Sent;
use crate::tail::Tail;
use crate::wire::{INVALID_PARAMS, STEERING, notice, slash_command, text};

pub const FACTS: Facts = Facts {
    name: "kimi",
    command: &["kimi", "acp"],
    open: &["kimi", "--session", "{session}"],
    // Without the tag, npm gives a Node.js before 24 a much older version.
    install: "npm install -g @moonshot-ai/kimi-code@latest",
    login: Some("run `kimi login`"),
    verified: true,
    // A fork's tools go on working in its source's directory.
    cannot_fork: true,
    reads_at_start: Some(&[]),
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: true,
        as_strict: &[],
    },
    nested_variables: &["KIMI_CODE_SESSION_ID", "KIMI_CODE_WORKSPACE_ID"],
    reports_tokens: true,
    login_variables: &["KIMI_CODE_HOME", "*_API_KEY", "*_BASE_URL"],
    dialect: |setting| Box::new(Kimi::new(setting)),
    ..Facts::PLAIN
};

/// It answers a prompt first, and logs the turn's end a moment later.
const LOG_DELAY: Duration = Duration::from_secs(2);
const UNKNOWN_COMMAND: &str = "Unknown ACP command: ";
const RETRYING: &str = "Model request failed; retrying";
const DISABLED_TOOLS: &str = "KIMI_CODE_TOOLS_DISABLED";

struct Kimi {
    records: Rc<dyn Records>,
    /// Holds a folder for each project.
    projects: PathBuf,
    start: Start,
    session: String,
    /// Holds a folder for each of the session's agents, once it is found.
    agents: Option<PathBuf>,
    tail: Tail,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// The log's length when it began.
    start: u64,
    /// It may be a command, whose answer looks like a remark.
    has_slash: bool,
    model_replied: bool,
    unknown_command: Option<String>,
    retry: Retry,
    steers: Sent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    r#type: String,
    stop_reason: Option<String>,
    event: Option<Step>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    finish_reason: String,
}

impl Kimi {
    fn new(setting: &Setting) -> Self {
        let folder = setting.folder("KIMI_CODE_HOME", ".kimi-code");
        let variables = Vec::from_iter(setting.must_ask().then(|| without_edit_tools(setting)));
        Self {
            records: setting.records.clone(),
            projects: folder.join("sessions"),
            start: Start { variables, ..Start::default() },
            session: String::new(),
            agents: None,
            tail: Tail::new(setting.records.clone(), &[r#""usage.record""#]),
            turn: Turn::default(),
        }
    }

    fn log(&self) -> Option<PathBuf> {
        let name = format!("{}/agents/main/wire.jsonl", self.session);
        self.records.in_any_folder(&self.projects, &name)
    }

    /// Its own log and its subagents'.
    fn all_logs(&mut self) -> Vec<PathBuf> {
        let found = || Some(self.log()?.parent()?.parent()?.to_owned());
        self.agents = self.agents.clone().or_else(found);
        let agents = self.agents.iter().flat_map(|agents| self.records.list(agents));
        agents.map(|agent| agent.join("wire.jsonl")).collect()
    }

    /// `account` is like `in 14400s · rate_limit · 429 · Slow down`.
    fn retries(&mut self, account: &str) -> Option<()> {
        let (seconds, rest) = account.strip_prefix("in ")?.split_once("s · ")?;
        let (_kind, reason) = rest.split_once(" · ")?;
        let error = model_error(&reason.replacen(" · ", " ", 1));
        self.turn.retry.waits(error, Duration::from_secs(seconds.parse().ok()?));
        Some(())
    }

    /// The ends of the turn's steps, and then its own.
    fn logged_turn(&self) -> Vec<Entry> {
        let Some(log) = self.log() else { return Vec::new() };
        let ends_it = |entry: &Entry| entry.r#type == "turn.ended";
        self.records.await_line(&log, self.turn.start, LOG_DELAY, ends_it)
    }

    fn correct_ending(&self, frame: &mut Value) {
        let entries = self.logged_turn();
        let last_step = entries.iter().rev().find_map(|entry| entry.event.as_ref());
        if entries.iter().any(|entry| entry.stop_reason.as_deref() == Some("repeat_breaker")) {
            frame["error"] = loop_error("Kimi");
        } else if last_step.is_some_and(|step| step.finish_reason == "max_tokens") {
            frame["result"]["stopReason"] = "max_tokens".into();
        }
    }

    fn http_status(&self) -> Option<u64> {
        self.logged_turn().iter().rev().find_map(|it| it.error["details"]["statusCode"].as_u64())
    }
}

/// In a git checkout these tools never ask, in any mode. Without them it edits by commands, which
/// do. The variable replaces the person's own list, so it repeats that.
fn without_edit_tools(setting: &Setting) -> (String, String) {
    let config = setting.folder("KIMI_CODE_HOME", ".kimi-code").join("config.toml");
    let config: Value = toml::from_str(&setting.records.text(&config)).unwrap_or_default();
    let mut tools = match setting.variable(DISABLED_TOOLS) {
        Some(list) => vec![list],
        None => Vec::deserialize(&config["tools"]["disabled"]).unwrap_or_default(),
    };
    tools.extend(["Write".into(), "Edit".into()]);
    (DISABLED_TOOLS.into(), tools.join(","))
}

impl Dialect for Kimi {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            if self.session.is_empty() {
                text(&params["sessionId"]).clone_into(&mut self.session);
                let logs = self.all_logs();
                self.tail.skip(logs);
            }
            self.turn = Turn {
                start: self.log().map_or(0, |log| self.records.length(&log)),
                has_slash: slash_command(params).is_some(),
                ..Turn::default()
            };
        } else if method == STEERING {
            let log = self.log();
            self.turn.steers.note(params, &*self.records, log.as_deref());
        }
    }

    /// It forgets the steers that are queued when it is stopped.
    fn unheard_steers(&mut self, when: Hindsight) -> Vec<String> {
        let Some(log) = self.log().filter(|_| when == Hindsight::AgentGone) else {
            return Vec::new();
        };
        let is_conversation = |entry: &Value| entry["type"] == "context.append_message";
        self.turn.steers.missing(&*self.records, &log, is_conversation)
    }

    /// Only the model's words have a message id.
    fn update(&mut self, update: &mut Value) {
        if update["sessionUpdate"] == "notice" && text(&update["title"]).starts_with(RETRYING) {
            self.retries(text(&update["description"]));
        }
        let is_models = update["messageId"].is_string() || update["sessionUpdate"] == "tool_call";
        self.turn.model_replied |= is_models;
        let Some(words) = said(update).filter(|_| !is_models) else { return };
        if words.starts_with(UNKNOWN_COMMAND) {
            self.turn.unknown_command = Some(words.to_owned());
        } else if self.turn.has_slash && !words.contains("; retrying (attempt ") {
            return;
        }
        *update = notice(words.trim());
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if method != "session/prompt" {
            return;
        }
        if let Some(words) = self.turn.unknown_command.take() {
            frame["error"] = json!({"code": INVALID_PARAMS, "message": words});
        } else if text(&frame["error"]["data"]["code"]).starts_with("provider.") {
            if let Some(status) = self.http_status() {
                let message = format!("HTTP {status}: {}", text(&frame["error"]["message"]));
                frame["error"]["message"] = message.into();
            } else if frame["error"]["data"]["code"] == "provider.connection_error" {
                frame["error"] = Fault::Outage.mark(frame["error"].take());
            }
        } else if frame["result"]["stopReason"] == "end_turn" && self.turn.model_replied {
            self.correct_ending(frame);
        }
    }

    fn wants_ticks(&self) -> bool {
        self.turn.retry.is_pending()
    }

    fn tick(&mut self) -> Vec<Interjection> {
        self.turn.retry.tick()
    }

    fn spent(&mut self) -> Option<Spend> {
        let names = ["inputOther", "output", "inputCacheRead", "inputCacheCreation"];
        let logs = self.all_logs();
        let read = |log: PathBuf| -> Spend {
            let calls = self.tail.news(&log).filter(|entry| entry["type"] == "usage.record");
            calls.map(|call| Spend::tokens(&call["usage"], names)).collect()
        };
        Some(logs.into_iter().map(read).collect())
    }

    fn effect(&self, _request: &Value, option: &Value) -> Option<Effect> {
        Some(match text(&option["optionId"]) {
            "approve_always" => Effect::plain("Allows this and its like for the rest of the task."),
            "plan_revise" => Effect::plain("Refuses the plan. Kimi stays in plan mode."),
            "plan_reject_and_exit" => Effect::by_name("Refuses the plan, and leaves plan mode."),
            id if id.starts_with("plan_") => {
                Effect::by_name("Accepts the plan: Kimi leaves plan mode, and carries it out.")
            }
            id if id.contains("_opt_") => Effect::by_name("Gives this answer to the question."),
            _ => return None,
        })
    }
}
