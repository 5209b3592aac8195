//! Codex answers `end_turn` when its model fails, and marks the failure on its thread's status.

mod questions;
mod reset;
mod usage;

use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use self::usage::Usage;
use crate::dialect::{
    Asking, Dialect, Effect, Facts, FieldTraits, Hindsight, Interjection, Setting, Start,
};
use crate::failure::{model_error, note_last_words, stop_filtered, stop_with};
use crate::provider::{Fault, Retry, only_for, resets_at};
use crate::records::Records;
use crate::spending::Spend;
use crate::steers::Sent;
use crate::wire::{QUOTA_EXCEEDED, STEERING, ask_in_message, list, text};

pub const FACTS: Facts = Facts {
    name: "codex",
    command: &["codex-acp"],
    open: &["codex-acp", "cli", "resume", "{session}"],
    install: "npm install -g @agentclientprotocol/codex-acp",
    login: Some(LOGIN),
    verified: true,
    reads_at_start: Some(&[".codex/config.toml"]),
    replays_first: true,
    // `workspace-write` edits files unasked, and the default asks a reviewer model.
    asking: Asking::With {
        options: &[("mode", "read-only")],
        env: &[],
        by_default: false,
        as_strict: &[],
    },
    nested_variables: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID"],
    reports_tokens: true,
    login_variables: &["CODEX_HOME", "*_API_KEY", "*_BASE_URL"],
    dialect: |setting| Box::new(Codex::new(setting)),
    ..Facts::PLAIN
};

const LOGIN: &str = "run `codex-acp cli login`, or set CODEX_API_KEY and, under [harness.codex] in \
    the config, `authenticate = \"api-key\"`";

/// The ids of the options that last as long as the adapter.
const FOR_THE_SESSION: [&str; 3] =
    ["allow_for_session", "allow_permissions_session", "allow_session"];

/// How long its rollout may lag behind its answer to a prompt.
const ROLLOUT_LAG: Duration = Duration::from_millis(250);

struct Codex {
    start: Start,
    records: Rc<dyn Records>,
    zone: Option<String>,
    usage: Usage,
    turn: Turn,
    steers: Sent,
}

#[derive(Default)]
struct Turn {
    /// Set while the thread's status is an error; the reason follows as message text.
    failure: Option<String>,
    /// When the last of the subscription's full meters resets. Its error seldom says.
    reset: Option<Timestamp>,
    retry: Retry,
}

impl Codex {
    fn new(setting: &Setting) -> Self {
        // An adapter that is not Node's would hand the script on to its tools.
        let start = match setting.native_program() {
            Some(program) if program.ends_with("codex-acp") => Start::default(),
            _ => setting.preloading("codex-preload.cjs", include_str!("preload.cjs")),
        };
        Self {
            start,
            records: setting.records.clone(),
            zone: setting.variable("TZ"),
            usage: Usage::new(setting),
            turn: Turn::default(),
            steers: Sent::default(),
        }
    }

    /// It obeys any `Retry-After`, and tells only that it will try again.
    fn retries(&mut self, error: &Value) {
        let reason = error["additionalDetails"].as_str().unwrap_or(text(&error["message"]));
        let mut kinds = error["codexErrorInfo"].as_object().into_iter().flat_map(|it| it.values());
        let fault = match kinds.find_map(|kind| kind["httpStatusCode"].as_u64()) {
            Some(429) => Fault::Limit,
            Some(503) => Fault::Outage,
            _ if error["codexErrorInfo"] == "rateLimitExceeded" => Fault::Limit,
            // It waits for the network without end.
            _ if reason.starts_with("Connection failed") => Fault::Outage,
            _ => return self.turn.retry.is_over(),
        };
        self.turn.retry.waits_untold(fault.mark(model_error(reason)));
    }

    fn describe_limit(&self, error: &mut Value, metered: Option<Timestamp>) {
        let told = || {
            let now = self.records.local_time(self.zone.as_deref())?;
            reset::in_words(text(&error["message"]), &now)
        };
        if let Some(reset) = metered.map(Timestamp::as_second).or_else(told) {
            resets_at(error, reset as f64);
        }
        // Any other pool is named after the one model that draws on it.
        let pool = text(&error["data"]["poolId"]).to_owned();
        if !matches!(&*pool, "codex" | "credits") {
            only_for(error, &pool);
        }
    }
}

impl Dialect for Codex {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.usage.begin_turn(text(&params["sessionId"]));
            self.turn = Turn::default();
            self.steers = Sent::default();
        } else if method == STEERING {
            self.steers.note(params, &*self.records, self.usage.rollout().as_deref());
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        if frame["method"] == "quota/status_update" {
            let pools = list(&frame["params"]["pools"]).iter();
            let meters =
                pools.filter(|it| it["poolId"] == "codex").flat_map(|it| list(&it["meters"]));
            let full = meters.filter(|meter| meter["status"] == "exceeded");
            let reset = full.filter_map(|meter| text(&meter["resetsAt"]).parse().ok()).max();
            self.turn.reset = reset.or(self.turn.reset);
        } else if frame["params"]["message"] == "Codex needs your input to continue." {
            ask_in_message(&mut frame["params"], |field| {
                field["title"].as_str().filter(|_| field["_meta"]["codex"]["isOther"].is_boolean())
            });
        }
    }

    fn update(&mut self, update: &mut Value) {
        let (about, turn) = (&update["_meta"]["codex"], &mut self.turn);
        match about["threadStatus"]["type"].as_str() {
            Some("systemError") => turn.failure = turn.failure.take().or(Some(String::new())),
            Some("active") => turn.failure = None,
            _ => turn.failure.iter_mut().for_each(|reason| note_last_words(reason, update)),
        }
        match text(&update["sessionUpdate"]) {
            _ if about["error"]["willRetry"] == true => return self.retries(&about["error"]),
            "session_info_update" => return,
            "usage_update" => self.usage.find_new_rollouts(),
            _ => {}
        }
        self.turn.retry.is_over();
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if method != "session/prompt" {
            return;
        }
        self.usage.find_new_rollouts();
        self.usage.tally.answered(&Spend::of_acp(&frame["result"]["usage"]));
        let Turn { failure, reset, .. } = std::mem::take(&mut self.turn);
        if let Some(reason) = failure.filter(|_| frame["result"]["stopReason"] == "end_turn") {
            fail(frame, reason.trim());
        } else if frame["error"]["code"] == QUOTA_EXCEEDED {
            self.describe_limit(&mut frame["error"], reset);
        }
    }

    fn field(&self, properties: &Value, name: &str) -> FieldTraits {
        questions::field(properties, name)
    }

    /// It drops a steer that is still pending when its turn ends, in whatever way.
    fn unheard_steers(&mut self, when: Hindsight) -> Vec<String> {
        let (Some(file), Some(start)) = (self.usage.rollout(), self.steers.start()) else {
            return Vec::new();
        };
        let is_end = |entry: &Value| entry["payload"]["type"] == "task_complete";
        let is_whole = when == Hindsight::AgentGone
            || self.records.await_line(&file, start, ROLLOUT_LAG, is_end).iter().any(is_end);
        if !is_whole {
            return Vec::new();
        }
        self.steers.missing(&*self.records, &file, |entry| entry["payload"]["role"] == "user")
    }

    fn wants_ticks(&self) -> bool {
        self.turn.retry.is_pending()
    }

    fn tick(&mut self) -> Vec<Interjection> {
        self.turn.retry.tick()
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(self.usage.spent())
    }

    /// Of two options of a kind, the narrower is the plain one.
    fn effect(&self, request: &Value, option: &Value) -> Option<Effect> {
        let offers = |ids: &[&str]| {
            list(&request["options"]).iter().any(|other| ids.contains(&text(&other["optionId"])))
        };
        let id = text(&option["optionId"]);
        Some(match text(&option["kind"]) {
            "allow_always" if FOR_THE_SESSION.contains(&id) => {
                Effect::plain("Allows what it names, until the task's lane ends.")
            }
            "allow_always" | "reject_always" => Effect {
                words: "Codex saves this as a rule of its own, which outlives the task.".into(),
                by_name_only: offers(&FOR_THE_SESSION),
            },
            _ if id == "allow_permissions_turn" => {
                Effect::plain("Grants them until this turn ends.")
            }
            _ if id == "decline" => Effect::plain("Refuses this, and Codex carries on."),
            _ if id == "cancel" => Effect {
                words: "Refuses this, and Codex gives the turn up.".into(),
                by_name_only: offers(&["decline"]),
            },
            _ => return None,
        })
    }
}

fn fail(frame: &mut Value, reason: &str) {
    if reason.ends_with("reason: max_output_tokens") {
        stop_with(frame, "max_tokens", reason);
    } else if reason.ends_with("reason: content_filter") {
        stop_filtered(frame);
    } else if reason.contains("currently experiencing high demand") {
        // These are its words for any answer of that status.
        frame["error"] = model_error(&format!("HTTP 500: {reason}"));
    } else if reason.starts_with('{') {
        // It passes on the body of a 400, and of no other answer.
        frame["error"] = Fault::Neither.mark(model_error(reason));
    } else if reason.is_empty() {
        frame["error"] = model_error("Codex reports a system error");
    } else {
        frame["error"] = model_error(reason);
    }
}
