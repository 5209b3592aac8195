//! Hermes answers `end_turn` whatever happened. A turn that it left early has no `usage`, and why
//! it left any other is only in its log. So are each call's tokens, and its sleep through a limit.

mod steers;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde::Deserialize;
use serde_json::{Value, json};

use self::steers::Steers;
use crate::dialect::{Asking, Dialect, Effect, Facts, Hindsight, Interjection, Setting};
use crate::failure::{model_error, note_last_words, own_error, stop_filtered, stop_with};
use crate::provider::Retry;
use crate::records::Records;
use crate::spending::Spend;
use crate::wire::{AUTH_REQUIRED, INTERNAL_ERROR, STEERING, slash_command, text};

pub const FACTS: Facts = Facts {
    name: "hermes",
    command: &["hermes-acp"],
    open: &["hermes", "--resume", "{session}"],
    install: "pipx install 'hermes-agent[acp,mcp]'",
    login: Some("run `hermes-acp --setup`"),
    verified: true,
    reads_at_start: Some(&[]),
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: true,
        as_strict: &[],
    },
    nested_variables: &["HERMES_SESSION_ID"],
    reports_tokens: true,
    login_variables: &[
        "HERMES_HOME",
        "HERMES_INFERENCE_PROVIDER",
        "*_API_KEY",
        "*_BASE_URL",
        "*_AUTH_TOKEN",
        "*_OAUTH_TOKEN",
        "AWS_PROFILE",
    ],
    dialect: |setting| Box::new(Hermes::new(setting)),
    ..Facts::PLAIN
};

/// It answers these itself, with no model and so no usage.
const COMMANDS: [&str; 9] =
    ["help", "model", "tools", "context", "reset", "compact", "version", "queue", "steer"];
/// How the message starts when one of them fails.
const COMMAND_ERRORS: [&str; 2] = ["Error executing /", "Compression failed"];
/// How the message starts when it has given up on an error of its own.
const APOLOGY: &str = "I apologize, but I encountered ";

/// How its log begins to tell of a call that was answered, that failed, and that it will make again.
const CALLED: &str = "[INFO] agent.conversation_loop: API call #";
const FAILED: &str = "[WARNING] agent.conversation_loop: API call failed ";
const RETRYING: &str = "[WARNING] agent.conversation_loop: Retrying API call in ";
/// It cuts a longer `Retry-After` to this, and keeps the true one nowhere.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

const CUT: &str = "the model's stream closed before its reply ended";
const EMPTY: &str = "The model's replies were empty, and Hermes gave the turn up.";

struct Hermes {
    records: Rc<dyn Records>,
    /// Where it dumps each request that it gave up on, with the error.
    dumps: PathBuf,
    /// It offers a way to log in that needs no terminal only once it has found credentials.
    lacks_login: bool,
    /// Its own id for the session, which a compaction changes.
    session: Option<String>,
    spent: Spend,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    earlier_dump: Option<PathBuf>,
    is_command: bool,
    last_words: String,
    /// What was wrong with the model's latest reply.
    flaw: Option<Flaw>,
    /// The log's account of the end, from the reason on.
    ending: Option<String>,
    /// Why its latest call failed.
    failure: String,
    retry: Retry,
    steers: Steers,
}

#[derive(Clone, Copy)]
enum Flaw {
    Cut,
    Truncated,
    Filtered,
    Overflow,
}

/// How its log tells of each.
const FLAWS: [(&str, Flaw); 4] = [
    ("Stream interrupted by network error", Flaw::Cut),
    ("Response truncated (finish_reason='length')", Flaw::Truncated),
    ("Model declined to respond (finish_reason=content_filter)", Flaw::Filtered),
    ("Context length exceeded", Flaw::Overflow),
];

#[derive(Deserialize)]
struct Dump {
    error: Value,
}

impl Hermes {
    fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            dumps: setting.folder("HERMES_HOME", ".hermes").join("sessions"),
            lacks_login: false,
            session: None,
            spent: Spend::default(),
            turn: Turn::default(),
        }
    }

    fn ended(&self, frame: &mut Value) {
        let Turn { is_command, last_words, ending, .. } = &self.turn;
        if *is_command {
            if COMMAND_ERRORS.iter().any(|start| last_words.starts_with(start)) {
                frame["error"] = own_error(last_words);
            }
        } else if frame["result"]["usage"].is_null() || last_words.starts_with(APOLOGY) {
            self.gave_up(frame);
        } else if let Some(ending) = ending {
            self.left_its_loop(frame, ending);
        }
    }

    fn gave_up(&self, frame: &mut Value) {
        let message = match (self.dumped_error(), self.turn.flaw) {
            (Some(error), _) => error,
            (None, Some(Flaw::Truncated)) => return stop_with(frame, "max_tokens", ""),
            (None, Some(Flaw::Filtered)) => {
                return stop_filtered(frame);
            }
            (None, Some(Flaw::Cut)) => CUT.into(),
            (None, Some(Flaw::Overflow)) => "the request does not fit the model's context".into(),
            (None, None) if self.turn.last_words.is_empty() => "Hermes gave the turn up".into(),
            (None, None) => {
                let message = format!("Hermes gave the turn up, saying: {}", self.turn.last_words);
                frame["error"] = own_error(&message);
                return;
            }
        };
        frame["error"] = model_error(&message);
    }

    /// `ending` is like `empty_response_exhausted model=m api_calls=4/90 budget=4/90 …`.
    fn left_its_loop(&self, frame: &mut Value, ending: &str) {
        let (reason, figures) = ending.split_once(" model=").unwrap_or((ending, ""));
        let calls = figures.split(' ').find_map(|figure| figure.strip_prefix("api_calls="));
        let cap = calls.and_then(|calls| calls.split_once('/')).filter(|(made, cap)| made == cap);
        match reason.split('(').next().unwrap_or(reason) {
            "text_response" | "fallback_prior_turn_content" => {}
            "empty_response_exhausted" => {
                frame["error"] = model_error(EMPTY);
            }
            "partial_stream_recovery" => {
                frame["error"] = model_error(CUT);
            }
            word if cap.is_some()
                || word == "max_iterations_reached"
                || word == "budget_exhausted" =>
            {
                let detail =
                    format!("Hermes stopped at call {} to the model.", calls.unwrap_or("?"));
                stop_with(frame, "max_turn_requests", &detail);
            }
            _ => {
                let plain = || format!("Hermes ended the turn early: {}", reason.replace('_', " "));
                frame["error"] = model_error(&self.dumped_error().unwrap_or_else(plain));
            }
        }
    }

    /// `account` is like `600s (attempt 1/3) … policy=default error=…`.
    fn retries(&mut self, account: &str) {
        let error = model_error(&self.turn.failure);
        // Its own backoff has fractions.
        let seconds = account.split_once("s ").map(|(wait, _)| wait.trim_end_matches(".0"));
        match seconds.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs) {
            Some(LONGEST_WAIT) => self.turn.retry.waits_long(error),
            Some(wait) => self.turn.retry.waits(error, wait),
            None => {}
        }
    }

    /// Their names end in the time.
    fn latest_dump(&self) -> Option<PathBuf> {
        let start = format!("request_dump_{}_", self.session.as_ref()?);
        let files = self.records.list(&self.dumps).into_iter();
        files.filter(|file| file.to_string_lossy().contains(&start)).max()
    }

    /// Once a turn has streamed text, its error is told nowhere else.
    fn dumped_error(&self) -> Option<String> {
        let path =
            self.latest_dump().filter(|path| Some(path) != self.turn.earlier_dump.as_ref())?;
        let Dump { error } = self.records.json(&path)?;
        match (error["status_code"].as_u64(), error["body"]["message"].as_str()) {
            (Some(status), Some(message)) => Some(format!("HTTP {status}: {message}")),
            _ => error["message"].as_str().map(str::to_owned),
        }
    }
}

/// `account` is like `2: model=m provider=p in=140 out=10 total=150 latency=0.2s cache=40/140 (29%)`.
fn tokens(account: &str) -> Spend {
    let figures = account.split([' ', '/']).filter_map(|word| word.split_once('='));
    let counts: Value = figures.map(|(name, count)| (name, count.parse::<u64>().ok())).collect();
    Spend::tokens(&counts, ["in", "out", "cache", ""]).with_cache_in_input()
}

impl Dialect for Hermes {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.session.get_or_insert_with(|| text(&params["sessionId"]).to_owned());
            let command = slash_command(params).map(str::to_lowercase);
            let is_command = command.is_some_and(|command| COMMANDS.contains(&&*command));
            self.turn = Turn { is_command, earlier_dump: self.latest_dump(), ..Turn::default() };
        } else if method == STEERING {
            self.turn.steers.send(params);
        }
    }

    fn serves_as(&self, method: &'static str) -> &'static str {
        if method == STEERING { "session/prompt" } else { method }
    }

    fn is_steerable(&self) -> bool {
        self.turn.steers.model_has_answered && !self.turn.is_command
    }

    fn unheard_steers(&mut self, _when: Hindsight) -> Vec<String> {
        self.turn.steers.unheard()
    }

    fn update(&mut self, update: &mut Value) {
        self.turn.steers.update(update);
        note_last_words(&mut self.turn.last_words, update);
        let provenance = &update["_meta"]["hermes"]["sessionProvenance"];
        if let Some(session) = provenance["currentHermesSessionId"].as_str() {
            self.session = Some(session.to_owned());
        }
        // It has got over the reply before.
        if update["sessionUpdate"] == "tool_call" {
            self.turn.flaw = None;
        }
    }

    fn logged(&mut self, line: &str) {
        // A line begins with its date and time. Further on it may quote anybody's words.
        let message = line.splitn(3, ' ').nth(2).unwrap_or_default();
        self.turn.steers.logged(message);
        if let Some(account) = message.strip_prefix(CALLED) {
            self.turn.steers.model_called();
            self.spent.add(&tokens(account));
        } else if let Some(account) = message.strip_prefix(RETRYING) {
            self.retries(account);
        } else if let Some((_, summary)) =
            message.strip_prefix(FAILED).and_then(|it| it.split_once(" summary="))
        {
            summary.clone_into(&mut self.turn.failure);
        }
        if line.contains("acp_adapter.server: Prompt on session ") {
            // With a file, or as `/steer TEXT`, a command goes to the model after all.
            self.turn.is_command = false;
        } else if let Some((_, ending)) = line.split_once("agent.conversation_loop: Turn ended") {
            // Its subagents end before it does, so the last such line is the turn's.
            self.turn.ending = ending.split_once("reason=").map(|(_, rest)| rest.to_owned());
        } else if let Some(&(_, flaw)) = FLAWS.iter().find(|(sign, _)| line.contains(sign)) {
            self.turn.flaw = Some(flaw);
        }
    }

    fn wants_ticks(&self) -> bool {
        self.turn.retry.is_pending()
    }

    fn tick(&mut self) -> Vec<Interjection> {
        self.turn.retry.tick()
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(std::mem::take(&mut self.spent))
    }

    fn error(&mut self, _method: &str, error: &Value) -> Option<Outcome> {
        (error["message"] == EMPTY).then(|| Outcome::failed(Cause::NoOutput, EMPTY))
    }

    fn effect(&self, _request: &Value, option: &Value) -> Option<Effect> {
        Some(match text(&option["optionId"]) {
            "allow_session" => Effect::plain(
                "Allows commands with this kind of danger, until the task's lane ends.",
            ),
            "allow_always" => Effect::by_name(
                "Allows commands with this kind of danger. Hermes saves that in its config, \
                where it outlives the task.",
            ),
            "deny_always" => Effect::plain("Refuses this once: Hermes does not remember it."),
            _ => return None,
        })
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        let result = &frame["result"];
        match method {
            "initialize" => {
                let mut ways = result["authMethods"].as_array().into_iter().flatten();
                self.lacks_login = ways.all(|way| way["type"] == "terminal");
                if result.is_object() {
                    frame["result"]["_meta"] = json!({"steering": {"supported": true}});
                }
            }
            STEERING => self.turn.steers.answered(frame),
            "session/load" if *result == json!({}) => {
                let code = if self.lacks_login { AUTH_REQUIRED } else { INTERNAL_ERROR };
                let message = "Hermes does not have the session, or cannot set its provider up";
                frame["error"] = json!({"code": code, "message": message});
            }
            "session/new" if self.lacks_login && frame["error"].is_object() => {
                frame["error"]["code"] = AUTH_REQUIRED.into();
            }
            "session/prompt" if result["stopReason"] == "end_turn" => {
                self.ended(frame);
                self.turn.steers.turn_answered(frame);
            }
            _ => {}
        }
    }
}
