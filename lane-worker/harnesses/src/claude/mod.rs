//! Claude's errors are true. It answers `end_turn` when a hook stops it, which only the messages
//! of its SDK tell, and some answers to its requests change its mode or outlive the task.

mod usage;

use std::rc::Rc;

use serde_json::{Value, json};

use self::usage::Usage;
use crate::dialect::{
    Asking, Dialect, Effect, Facts, FieldTraits, Hindsight, Other, Setting, Start,
};
use crate::failure::{note_last_words, stop_with};
use crate::provider::{Fault, only_for, resets_at};
use crate::records::Records;
use crate::spending::Spend;
use crate::steers::Sent;
use crate::wire::{
    AUTH_REQUIRED, INTERNAL_ERROR, MESSAGE_BYTES, STEERING, cut, drop_cost, list, text,
};

pub const FACTS: Facts = Facts {
    name: "claude",
    command: &["claude-agent-acp"],
    open: &["claude-agent-acp", "--cli", "--resume", "{session}"],
    install: "npm install -g @agentclientprotocol/claude-agent-acp",
    login: Some("run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY"),
    verified: true,
    reads_at_start: Some(&[".claude/settings.json", ".claude/settings.local.json"]),
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: false,
        as_strict: &[("mode", "plan"), ("mode", "dontAsk")],
    },
    nested_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
    ],
    embeds: &["application/pdf"],
    reports_tokens: true,
    reports_cost: true,
    login_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_PROFILE",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_USE_*",
        "CLAUDE_CONFIG_DIR",
        "AWS_PROFILE",
    ],
    dialect: |setting| Box::new(Claude::new(setting)),
    ..Facts::PLAIN
};

struct Claude {
    records: Rc<dyn Records>,
    start: Start,
    must_ask: bool,
    usage: Usage,
    /// What it last said of the subscription. Its adapter can leave that out of the error.
    rate_limit: Value,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    last_words: String,
    /// What the hook said that stopped it.
    hook_message: Option<String>,
    /// Why its loop ended, in the SDK's word.
    terminal_reason: String,
    asked_no_model: bool,
    steers: Sent,
}

impl Claude {
    fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            start: setting.preloading("claude-preload.cjs", include_str!("preload.cjs")),
            must_ask: setting.must_ask(),
            usage: Usage::new(setting),
            rate_limit: Value::Null,
            turn: Turn::default(),
        }
    }

    fn take_sdk_message(&mut self, message: &Value) {
        let turn = &mut self.turn;
        if message["type"] == "result" {
            text(&message["terminal_reason"]).clone_into(&mut turn.terminal_reason);
            turn.asked_no_model = message["num_turns"] == 0;
            self.usage.take_result(message);
        } else if message["type"] == "rate_limit_event" {
            self.rate_limit = message["rate_limit_info"].clone();
        } else if message["prevent_continuation"] == true {
            let reason = message["prompt_submit_outcome"]["reason"].as_str();
            turn.hook_message =
                Some(cut(reason.unwrap_or(text(&message["content"])), MESSAGE_BYTES));
        }
    }

    fn ended(&self, frame: &mut Value) {
        let turn = &self.turn;
        match (turn.terminal_reason.as_str(), &turn.hook_message) {
            (_, Some(message)) if turn.asked_no_model => {
                stop_with(frame, "refusal", &format!("A hook blocked the prompt: {message}"));
            }
            ("hook_stopped", message) => {
                let message = message.as_deref().unwrap_or_default();
                stop_with(
                    frame,
                    "refusal",
                    format!("A hook stopped the turn. {message}").trim_end(),
                );
            }
            // A `Stop` hook runs when the work is over, and a local command has no reason.
            ("" | "completed" | "stop_hook_prevented" | "background_requested", _) => {}
            (reason, _) => {
                let message = format!("Claude ended the turn early: {}", reason.replace('_', " "));
                frame["error"] = json!({"code": INTERNAL_ERROR, "message": message});
            }
        }
    }

    fn failed(&self, frame: &mut Value) {
        let error = &frame["error"];
        let message = text(&error["message"]).trim_start_matches("Internal error: ").to_owned();
        if error["data"]["errorKind"] == "max_output_tokens" {
            stop_with(frame, "max_tokens", message.trim_start_matches("API Error: "));
        } else if error["code"] == AUTH_REQUIRED && !self.turn.last_words.is_empty() {
            // The reason for a failed login comes only as message text.
            frame["error"]["message"] = self.turn.last_words.as_str().into();
        } else {
            frame["error"]["message"] = message.into();
            frame["error"] = self.classed(frame["error"].take());
        }
    }

    fn classed(&self, mut error: Value) -> Value {
        let fault = match text(&error["data"]["errorKind"]) {
            "rate_limit" => Fault::Limit,
            "overloaded" | "server_error" => Fault::Outage,
            // What is left of a stream that was cut, and then of the same request with no stream.
            _ if text(&error["message"]).contains("empty or malformed response") => Fault::Outage,
            "" | "unknown" => return error,
            _ => Fault::Neither,
        };
        let limit = &self.rate_limit;
        let is_spent = limit["status"] == "rejected" && limit["isUsingOverage"] != true;
        if fault == Fault::Limit && is_spent {
            if let Some(reset) = limit["resetsAt"].as_f64() {
                resets_at(&mut error, reset);
            }
            let window = text(&limit["rateLimitType"]);
            if let Some(model @ ("opus" | "sonnet")) = window.strip_prefix("seven_day_") {
                only_for(&mut error, model);
            }
        }
        fault.mark(error)
    }
}

fn plan_effect(option: &str) -> Option<Effect> {
    let (mode, then) = match option {
        "exit-plan-default" => ("default", "Claude asks before it acts"),
        "exit-plan-accept-edits" => ("acceptEdits", "Claude edits files unasked"),
        "exit-plan-auto" => ("auto", "Claude seldom asks"),
        "exit-plan-bypass" => ("bypassPermissions", "Claude never asks"),
        "reject" => return Some(Effect::plain("Ends the turn, and leaves Claude in plan mode.")),
        _ => return None,
    };
    let words =
        format!("Accepts the plan, and sets mode `{mode}` for the rest of the task: {then}.");
    Some(Effect::by_name(&words))
}

/// Only its name tells what an `allow_always` option does.
fn lasting_effect(name: &str) -> Effect {
    if name.starts_with("Yes, allow all edits") {
        Effect::by_name(
            "Sets mode `acceptEdits` for the rest of the task: Claude edits files unasked.",
        )
    } else if name.ends_with("this session") {
        Effect::plain("Allows what it names, until the task's lane ends.")
    } else {
        Effect::plain(
            "Allows what it names. Claude may save that in the project's \
            .claude/settings.local.json, where it outlives the task.",
        )
    }
}

impl Dialect for Claude {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        match method {
            // Or else a command's output comes only when it has ended.
            "initialize" => {
                params["clientCapabilities"]["_meta"]["terminal_output_delta"] = true.into()
            }
            STEERING => {
                let file = self.usage.session_file();
                self.turn.steers.note(params, &*self.records, file.as_deref());
            }
            "session/new" | "session/load" | "session/fork" => {
                params["_meta"]["claudeCode"]["emitRawSDKMessages"] = json!([
                    {"type": "result"},
                    {"type": "rate_limit_event"},
                    {"type": "system", "subtype": "informational"},
                ]);
                // Or else a classifier, not the person, decides on the commands of plan mode.
                if self.must_ask {
                    params["_meta"]["claudeCode"]["options"]["settings"] =
                        json!({"useAutoModeDuringPlan": false});
                }
            }
            "session/prompt" => {
                self.usage.begin_turn(text(&params["sessionId"]));
                self.turn = Turn::default();
            }
            _ => {}
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        if frame["method"] == "_claude/sdkMessage" {
            self.take_sdk_message(&frame["params"]["message"]);
        } else if frame["method"] == "_lanes/cost" {
            self.usage.take_summary(text(&frame["params"]["response"]["response"]["text"]));
        }
    }

    fn update(&mut self, update: &mut Value) {
        note_last_words(&mut self.turn.last_words, update);
        drop_cost(update);
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if method == "session/prompt" && frame["error"].is_object() {
            self.failed(frame);
        } else if frame["result"]["stopReason"] == "end_turn" {
            self.ended(frame);
        }
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(self.usage.spent())
    }

    fn field(&self, properties: &Value, name: &str) -> FieldTraits {
        let custom = format!("{name}_custom");
        let has_custom = name.starts_with("question_") && properties[&custom]["title"] == "Other";
        let other = has_custom.then_some(Other { field: Some(custom), choice: None });
        FieldTraits { other, is_secret: false }
    }

    /// It ends no turn before it has answered each steer, but forgets its queue when it is stopped.
    fn unheard_steers(&mut self, when: Hindsight) -> Vec<String> {
        let Some(file) = self.usage.session_file().filter(|_| when == Hindsight::AgentGone) else {
            return Vec::new();
        };
        let is_conversation = |entry: &Value| matches!(text(&entry["type"]), "user" | "attachment");
        self.turn.steers.missing(&*self.records, &file, is_conversation)
    }

    fn effect(&self, request: &Value, option: &Value) -> Option<Effect> {
        let mut ids = list(&request["options"]).iter().map(|option| text(&option["optionId"]));
        if ids.any(|id| id.starts_with("exit-plan-")) {
            plan_effect(text(&option["optionId"]))
        } else {
            (option["kind"] == "allow_always").then(|| lasting_effect(text(&option["name"])))
        }
    }
}
