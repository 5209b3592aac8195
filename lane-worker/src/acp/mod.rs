//! The client's side of ACP v1, with no I/O: bytes come in, events and bytes go out.

mod content;
mod frame;
mod lines;
mod opening;
mod options;
mod outbox;
mod tools;
mod updates;

use std::collections::BTreeMap;

use lanes_proto::v1::{Cause, Environment, Prompt};
use lanes_proto::worker::{Launch, Outcome};
use serde_json::{Value, json};

pub use content::is_image;
pub(crate) use content::{MESSAGE_BYTES, text};
pub use frame::frames;
pub use lines::{LINE_LIMIT, Line, Lines};
pub use outbox::{Outbox, encode};

use self::content::{LABEL_BYTES, cut, list};
use crate::machine::{AskId, Event, Stop, failed};
use lane_harnesses::Dialect;
use lane_harnesses::wire::{AUTH_REQUIRED, METHOD_NOT_FOUND, explain};

/// Skipped lines past this many are only counted.
const SKIPS_LOGGED: u64 = 20;
const OPTION_KINDS: [&str; 4] = ["allow_once", "allow_always", "reject_once", "reject_always"];

/// One adapter's connection, and the one session on it.
pub struct Session {
    pub outbox: Outbox,
    events: Vec<Event>,
    lines: Lines,
    now: u64,
    skipped: u64,

    launch: Launch,
    dialect: Box<dyn Dialect>,
    /// The answer to `initialize`.
    agent: Value,
    id: String,
    opening: opening::Progress,
    /// Until the first prompt, every update is a replay or a banner.
    prompted: bool,
    updates: updates::Updates,

    /// At most one request is open at a time: the last one sent.
    requests: u64,
    awaiting: Option<&'static str>,
    asks: BTreeMap<AskId, Ask>,
    asks_seen: u64,
}

struct Ask {
    request: Value,
    /// Each kind on offer, with its first `optionId`.
    options: Vec<(&'static str, Value)>,
}

impl Session {
    /// Starts to open the session that `launch` describes. `environment` is the adapter's.
    pub fn new(launch: Launch, environment: &Environment) -> Self {
        let mut session = Self {
            outbox: Outbox::default(),
            events: Vec::new(),
            lines: Lines::new(LINE_LIMIT),
            now: 0,
            skipped: 0,
            dialect: lane_harnesses::of(&launch, environment),
            launch,
            agent: Value::Null,
            id: String::new(),
            opening: opening::Progress::default(),
            prompted: false,
            updates: updates::Updates::default(),
            requests: 0,
            awaiting: None,
            asks: BTreeMap::new(),
            asks_seen: 0,
        };
        session.initialize();
        session
    }

    /// Takes what the adapter wrote to stdout.
    pub fn receive(&mut self, now: u64, bytes: &[u8]) -> Vec<Event> {
        self.now = now;
        let mut lines = std::mem::replace(&mut self.lines, Lines::new(LINE_LIMIT));
        lines.feed(bytes, |line| match line {
            Line::Whole(line) => {
                if !frames(line, |frame| self.dispatch(frame)) {
                    self.skip(line);
                }
            }
            Line::TooLong => {
                let detail = "The agent sent a line longer than the limit of 64 MiB.";
                self.fail(failed(Cause::AgentError, detail));
            }
        });
        self.lines = lines;
        std::mem::take(&mut self.events)
    }

    /// Due at [`Self::deadline`], and harmless at any other time.
    pub fn tick(&mut self, now: u64) -> Vec<Event> {
        self.now = now;
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.replay_ended();
        }
        std::mem::take(&mut self.events)
    }

    /// Whether an adapter with no child process has lost its agent.
    pub fn needs_child(&self) -> bool {
        self.prompted && self.dialect.habits().works_in_child
    }

    pub fn deadline(&self) -> Option<u64> {
        self.opening.replay_deadline
    }

    pub fn prompt(&mut self, prompt: &Prompt, briefing: &str) {
        let embeds = self.capability("/promptCapabilities/embeddedContext");
        (self.prompted, self.updates) = (true, updates::Updates::default());
        let mut blocks = content::blocks(prompt, embeds);
        blocks.extend((!briefing.is_empty()).then(|| json!({"type": "text", "text": briefing})));
        self.request("session/prompt", json!({"sessionId": self.id, "prompt": blocks}));
    }

    pub fn cancel(&mut self) {
        // A cancel with no prompt open wedges some agents.
        if self.awaiting == Some("session/prompt") {
            self.outbox.send(json!({"method": "session/cancel", "params": {"sessionId": self.id}}));
        }
    }

    /// Chooses the option of this kind, or else answers `cancelled`.
    pub fn answer(&mut self, ask: AskId, kind: Option<&str>) {
        let Some(Ask { request, options }) = self.asks.remove(&ask) else { return };
        let outcome = match options.into_iter().find(|option| Some(option.0) == kind) {
            Some((_, id)) => json!({"outcome": "selected", "optionId": id}),
            None => json!({"outcome": "cancelled"}),
        };
        self.outbox.reply(json!({"id": request, "result": {"outcome": outcome}}));
    }

    fn request(&mut self, method: &'static str, mut params: Value) {
        self.dialect.request(method, &mut params);
        self.requests += 1;
        self.awaiting = Some(method);
        self.outbox.send(json!({"id": self.requests, "method": method, "params": params}));
    }

    fn dispatch(&mut self, mut frame: Value) {
        let mut params = frame.get_mut("params").map(Value::take).unwrap_or_default();
        let id = &frame["id"];
        match frame["method"].as_str() {
            Some("session/request_permission") if !id.is_null() => self.ask(id, &params),
            Some(method) if id.is_null() => self.notified(method, &mut params),
            Some(_) => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                self.outbox.reply(json!({"id": id, "error": error}));
            }
            None if id.as_f64().or_else(|| text(id).parse().ok()) == Some(self.requests as f64) => {
                self.responded(frame);
            }
            None => self.skip(b"a response to no open request"),
        }
    }

    fn notified(&mut self, method: &str, params: &mut Value) {
        let ours = params["sessionId"].as_str().is_none_or(|id| id == self.id);
        match method {
            "session/update" if ours => {
                let Some(update) = params.get_mut("update") else { return };
                self.dialect.update(update);
                if self.prompted {
                    self.events.extend(self.updates.translate(update));
                } else {
                    self.replayed(update);
                }
            }
            "$/cancel_request" => {
                let withdrawn =
                    self.asks.iter().find(|(_, ask)| ask.request == params["requestId"]);
                self.events.extend(withdrawn.map(|(&ask, _)| Event::Withdrawn(ask)));
            }
            _ => {}
        }
    }

    fn ask(&mut self, request: &Value, params: &Value) {
        let options: Vec<_> = (OPTION_KINDS.into_iter())
            .filter_map(|kind| {
                let option =
                    list(&params["options"]).iter().find(|option| option["kind"] == kind)?;
                Some((kind, option["optionId"].clone()))
            })
            .collect();
        self.asks_seen += 1;
        let ask = AskId(self.asks_seen);
        let tool = self.updates.tools.describe(&params["toolCall"]);
        let kinds = options.iter().map(|option| option.0.to_owned()).collect();
        self.asks.insert(ask, Ask { request: request.clone(), options });
        self.events.push(Event::Asked { ask, tool, options: kinds });
    }

    fn responded(&mut self, mut frame: Value) {
        let Some(method) = self.awaiting.take() else { return };
        self.dialect.response(method, &mut frame);
        let result = match frame["error"].take() {
            Value::Null => Ok(frame["result"].take()),
            error => Err(error),
        };
        if method != "session/prompt" {
            return self.open_further(method, result);
        }
        let stop = match result {
            Ok(result) => {
                self.events.extend(self.updates.tokens(&result["usage"]));
                stop_of(&result["stopReason"])
            }
            Err(error) => Stop::Failed(self.known_error(method, &error).unwrap_or_else(|| {
                failed(Cause::AgentError, format!("The agent failed: {}", explain(&error)))
            })),
        };
        self.events.push(Event::Finished(stop));
    }

    /// The outcome of an error that means the same whatever was asked.
    fn known_error(&mut self, method: &str, error: &Value) -> Option<Outcome> {
        self.dialect.error(method, error).or_else(|| {
            (error["code"] == AUTH_REQUIRED).then(|| self.login_needed(&explain(error)))
        })
    }

    fn login_needed(&self, reason: &str) -> Outcome {
        let ways = list(&self.agent["authMethods"]).iter().map(|method| {
            let how = method["description"].as_str().unwrap_or(text(&method["name"]));
            format!("{} ({})", how.trim_end_matches('.'), text(&method["id"]))
        });
        let ways = cut(&ways.collect::<Vec<_>>().join("; or "), MESSAGE_BYTES);
        let ways = if ways.is_empty() { "use the harness's own command" } else { &ways };
        let ways = self.dialect.habits().login.unwrap_or(ways);
        failed(Cause::AuthRequired, format!("The agent needs a login: {reason} To log in: {ways}."))
    }

    /// An omitted capability is absent.
    fn capability(&self, pointer: &str) -> bool {
        let value = self.agent["agentCapabilities"].pointer(pointer);
        value.is_some_and(|value| value == true || value.is_object())
    }

    fn fail(&mut self, outcome: Outcome) {
        self.events.push(Event::Failed(outcome));
    }

    fn skip(&mut self, line: &[u8]) {
        self.skipped += 1;
        if self.skipped <= SKIPS_LOGGED || self.skipped.is_power_of_two() {
            let start = String::from_utf8_lossy(&line[..line.len().min(LABEL_BYTES)]);
            tracing::warn!(count = self.skipped, %start, "skipped output that is not ACP");
        }
    }
}

fn stop_of(reason: &Value) -> Stop {
    let (cause, detail) = match text(reason) {
        "end_turn" => return Stop::EndTurn,
        "cancelled" => return Stop::Cancelled,
        "refusal" => (Cause::Refusal, "The agent refused to go on.".into()),
        "max_tokens" => (Cause::MaxTokens, "The agent reached its limit of tokens.".into()),
        "max_turn_requests" => {
            (Cause::MaxTurnRequests, "The agent reached its limit of requests in a turn.".into())
        }
        _ => {
            let reason = cut(&reason.to_string(), LABEL_BYTES);
            (Cause::AgentError, format!("The agent stopped for an unknown reason: {reason}."))
        }
    };
    Stop::Failed(failed(cause, detail))
}
