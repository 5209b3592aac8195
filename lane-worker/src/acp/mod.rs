//! The client's side of ACP v1, with no I/O: bytes come in, events and bytes go out.
//!
//! What Lanes writes is built from the schema's types. What it reads is taken as loose JSON, since
//! one odd field must not cost a whole message.

mod attachments;
mod calls;
mod catalogue;
mod changes;
mod choosing;
mod content;
mod errors;
mod fork;
mod forms;
mod frame;
mod lines;
mod opening;
mod options;
mod outbox;
mod permissions;
mod prompts;
mod questions;
mod requests;
mod spending;
mod steers;
mod tools;
mod updates;

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use agent_client_protocol_schema::v1 as schema;
use lane_harnesses::wire::{
    AUTH_REQUIRED, LABEL_BYTES, MESSAGE_BYTES, QUOTA_EXCEEDED, cut, explain, list, text,
};
use lane_harnesses::{Dialect, Hindsight, Interjection, provider};
use lanes_proto::v1::Cause;
use lanes_proto::worker::{Launch, Outcome};
use serde::Serialize;
use serde_json::{Value, json};

pub use attachments::KeptCopy;
pub use calls::is_abridged;
pub use errors::cause_in;
pub use frame::frames;
pub use lines::{LINE_LIMIT, Line, Lines};
pub use outbox::{Outbox, encode};
pub use spending::RunningCost;

use self::opening::Trial;
use crate::machine::{AskId, Event};
use crate::secrets::Secrets;

/// Skipped lines past this many are only counted.
const SKIPS_LOGGED: u64 = 20;
const DIALECT_TICK: u64 = 1000;
/// How many notices from before the first prompt are kept for its turn.
const EARLY_NOTICES: usize = 16;

/// One adapter's connection, and the one session on it.
pub struct Session {
    pub outbox: Outbox,
    /// The Unix time in milliseconds at which the clock read 0.
    pub epoch: u64,
    pub cost: Option<RunningCost>,
    pub secrets: Secrets,
    /// Only a turn may have a session replaced.
    pub has_turn: bool,
    events: Vec<Event>,
    lines: Lines,
    log_line: Vec<u8>,
    now: u64,
    skipped: u64,

    launch: Launch,
    dialect: Box<dyn Dialect>,
    dialect_ticked_at: u64,
    /// The answer to `initialize`.
    agent: Value,
    id: String,
    opening: opening::Progress,
    offer: options::Offer,
    catalogue: catalogue::Catalogue,
    choosing: choosing::Choosing,
    /// From when the session is open.
    changes: Option<changes::Changes>,
    /// Until the first prompt, every update is a replay or a banner.
    prompted: bool,
    early_notices: Vec<String>,
    latest_request: requests::LatestRequest,
    /// The agent has sent more than words since its usage was last counted.
    may_have_spent: bool,
    /// It gives the session's cost as 0.
    costs_nothing: bool,
    updates: updates::Updates,
    permissions: permissions::Permissions,
    questions: questions::Questions,
    asks_made: u64,
    steers: steers::Steers,

    requests_sent: u64,
    /// The requests that the agent has not answered, by id.
    open_requests: BTreeMap<u64, Request>,
}

struct Request {
    method: &'static str,
    purpose: Purpose,
}

/// Who takes a request's answer.
#[derive(PartialEq)]
enum Purpose {
    Opening,
    Prompt,
    Quota,
    Steer(u32),
    /// It sets an option for the next turn.
    Choice,
    /// It undoes the agent's own change of this option.
    SetBack(String),
}

impl Session {
    /// Initializes the adapter. The session that `launch` describes waits for [`Self::open`].
    pub fn new(launch: Launch, dialect: Box<dyn Dialect>) -> Self {
        let mut session = Self {
            outbox: Outbox::default(),
            epoch: 0,
            cost: None,
            secrets: Secrets::default(),
            has_turn: true,
            events: Vec::new(),
            lines: Lines::new(LINE_LIMIT),
            log_line: Vec::new(),
            now: 0,
            skipped: 0,
            launch,
            dialect,
            dialect_ticked_at: 0,
            agent: Value::Null,
            id: String::new(),
            opening: opening::Progress::default(),
            offer: options::Offer::default(),
            catalogue: catalogue::Catalogue::default(),
            choosing: choosing::Choosing::default(),
            changes: None,
            prompted: false,
            early_notices: Vec::new(),
            latest_request: requests::LatestRequest::default(),
            may_have_spent: false,
            costs_nothing: false,
            updates: updates::Updates::default(),
            permissions: permissions::Permissions::default(),
            questions: questions::Questions::default(),
            asks_made: 0,
            steers: steers::Steers::default(),
            requests_sent: 0,
            open_requests: BTreeMap::new(),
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
                self.fail(Outcome::failed(Cause::AgentError, detail));
            }
        });
        self.lines = lines;
        self.send_next_steer();
        self.take_events()
    }

    /// The adapter has exited, and may have left figures that it never sent.
    pub fn closed(&mut self) -> Vec<Event> {
        self.may_have_spent = true;
        let mut events = self.take_events();
        events.extend(self.secrets.release());
        events
    }

    /// No process of the agent's is left, so its files are as they will stay.
    pub fn gone(&mut self) -> Vec<Event> {
        self.return_unsent_steers();
        self.return_unheard_steers(Hindsight::AgentGone);
        self.take_events()
    }

    /// What has happened since events were last given.
    pub fn take_events(&mut self) -> Vec<Event> {
        if std::mem::take(&mut self.may_have_spent) {
            self.count(&Value::Null);
        }
        self.secrets.screen(self.now, std::mem::take(&mut self.events))
    }

    /// Takes what the adapter wrote to stderr, where some say what they say nowhere else.
    pub fn receive_log(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = MESSAGE_BYTES - self.log_line.len();
            self.log_line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.dialect.logged(String::from_utf8_lossy(&self.log_line).trim_end());
                self.log_line.clear();
                self.may_have_spent = true;
            }
        }
    }

    /// Due at [`Self::deadline`], and harmless at any other time.
    pub fn tick(&mut self, now: u64) -> Vec<Event> {
        self.now = now;
        let due = |deadline: Option<u64>| deadline.is_some_and(|deadline| deadline <= now);
        if due(self.opening.replay_deadline) {
            self.replay_ended();
        }
        if due(self.set_back_deadline()) {
            self.set_back_unanswered();
        }
        if due(self.dialect_deadline()) {
            self.dialect_ticked_at = now;
            for interjection in self.dialect.tick() {
                self.interject(interjection);
            }
        }
        if due(self.release_deadline()) {
            return [self.secrets.release(), self.take_events()].concat();
        }
        self.take_events()
    }

    pub fn deadline(&self) -> Option<u64> {
        let all = [
            self.opening.replay_deadline,
            self.set_back_deadline(),
            self.dialect_deadline(),
            self.release_deadline(),
        ];
        all.into_iter().flatten().min()
    }

    /// Words after a turn have no end that would release what is held back of them.
    fn release_deadline(&self) -> Option<u64> {
        self.secrets.deadline().filter(|_| self.open_prompt().is_none())
    }

    fn dialect_deadline(&self) -> Option<u64> {
        let ticking = self.open_prompt().is_some() && self.dialect.wants_ticks();
        ticking.then_some(self.dialect_ticked_at + DIALECT_TICK)
    }

    /// Whether an adapter with no child process has lost its agent.
    pub fn needs_child(&self) -> bool {
        let has_session = self.changes.is_some() || self.opening.trial == Trial::Waiting;
        has_session && self.dialect.facts().works_in_child
    }

    /// Whether a tool call runs that waits for no person. A question that names no call is
    /// taken to come from one of them, as an MCP server's form does.
    pub fn has_other_calls(&self) -> bool {
        let named = self.permissions.calls().map(Some).chain(self.questions.calls());
        let (named, unnamed): (Vec<_>, Vec<_>) = named.partition(Option::is_some);
        let others = self.updates.tools.running().filter(|call| !named.contains(&Some(&call.id)));
        others.count() > unnamed.len()
    }

    fn next_ask(&mut self) -> AskId {
        self.asks_made += 1;
        AskId(self.asks_made)
    }

    fn open_prompt(&self) -> Option<u64> {
        let mut open = self.open_requests.iter();
        open.find(|(_, request)| request.purpose == Purpose::Prompt).map(|(&id, _)| id)
    }

    fn request(&mut self, method: &'static str, params: impl Serialize, purpose: Purpose) {
        let mut params = json!(params);
        self.dialect.request(method, &mut params);
        self.requests_sent += 1;
        self.open_requests.insert(self.requests_sent, Request { method, purpose });
        let method = self.dialect.serves_as(method);
        self.outbox.send(json!({"id": self.requests_sent, "method": method, "params": params}));
    }

    fn interject(&mut self, interjection: Interjection) {
        match interjection {
            Interjection::Message(frame) => self.dispatch(frame),
            Interjection::Settle(frame) => {
                if let Some(prompt) = self.open_prompt() {
                    self.events.push(Event::LastTurn);
                    self.responded(prompt, frame);
                }
            }
        }
    }

    fn dispatch(&mut self, mut frame: Value) {
        if !frame["method"].is_string() {
            let id = frame["id"].as_f64().or_else(|| text(&frame["id"]).parse().ok());
            return match id.filter(|id| id.fract() == 0.0) {
                Some(id) => self.responded(id as u64, frame),
                None => self.skip(b"a response with no usable id"),
            };
        }
        self.may_have_spent |= !is_words(&frame["params"]["update"]);
        self.dialect.incoming(&mut frame);
        let mut params = frame.get_mut("params").map(Value::take).unwrap_or_default();
        let id = &frame["id"];
        match frame["method"].as_str() {
            None => {}
            Some(method) if id.is_null() => self.notified(method, &mut params),
            Some("session/request_permission") => self.asked(id, params),
            Some("elicitation/create") => self.questioned(id, &params),
            Some(_) => {
                self.outbox.reply(json!({"id": id, "error": schema::Error::method_not_found()}));
            }
        }
    }

    fn notified(&mut self, method: &str, params: &mut Value) {
        // The id of a new session is known only once `session/new` is answered.
        let ours = |id: &str| id == self.id || self.id.is_empty();
        match method {
            "session/update" if params["sessionId"].as_str().is_none_or(ours) => {
                if let Some(update) = params.get_mut("update") {
                    self.dialect.update(update);
                    self.updated(update);
                }
            }
            "quota/status_update" => self.quota_told(params),
            "$/cancel_request" => self.withdrawn(&params["requestId"]),
            _ => {}
        }
    }

    fn updated(&mut self, update: &mut Value) {
        if update["sessionUpdate"] == "usage_update" {
            self.cost_told(&update["cost"]);
        }
        match text(&update["sessionUpdate"]) {
            "current_mode_update" | "config_option_update" => self.options_updated(update),
            "available_commands_update" => self.commands_updated(update),
            _ if self.prompted => {
                for event in self.updates.translate(update) {
                    self.permissions.observe(&event);
                    self.events.push(event);
                }
            }
            "notice" if self.early_notices.len() < EARLY_NOTICES && !self.is_replaying() => {
                self.early_notices.extend(updates::notice(update));
            }
            _ => self.replayed(update),
        }
    }

    fn responded(&mut self, id: u64, mut frame: Value) {
        let Some(Request { method, purpose }) = self.open_requests.remove(&id) else {
            return self.skip(b"a response to no open request");
        };
        self.dialect.response(method, &mut frame);
        if purpose == Purpose::Prompt {
            self.count(&frame["result"]["usage"]);
        }
        let answer = match frame["error"].take() {
            Value::Null => Ok(frame["result"].take()),
            error => Err(errors::AgentError::new(error)),
        };
        match (purpose, answer) {
            (Purpose::Opening, Ok(result)) => self.open_further(method, result),
            (Purpose::Opening, Err(error)) => self.refused(method, error),
            (Purpose::SetBack(option), answer) => self.set_back_answered(&option, answer),
            (Purpose::Choice, answer) => self.choice_answered(answer),
            (Purpose::Steer(id), answer) => self.steer_answered(id, answer),
            (Purpose::Quota, answer) => self.quota_told(&answer.unwrap_or_default()),
            (Purpose::Prompt, answer) => self.prompt_answered(answer),
        }
    }

    /// The outcome of an error that has a cause of its own.
    fn known_error(&mut self, method: &str, error: &Value) -> Option<Outcome> {
        if let Some(outcome) = self.dialect.error(method, error) {
            Some(outcome)
        } else if error["code"] == AUTH_REQUIRED {
            Some(Outcome { models: provider::models(error), ..self.login_needed(&explain(error)) })
        } else if method == "session/prompt" || error["code"] == QUOTA_EXCEEDED {
            provider::outcome(error, UNIX_EPOCH + Duration::from_millis(self.epoch + self.now))
        } else {
            None
        }
    }

    fn login_needed(&self, reason: &str) -> Outcome {
        let ways = list(&self.agent["authMethods"]).iter().map(|method| {
            let how = method["description"].as_str().unwrap_or(text(&method["name"]));
            format!("{} ({})", how.trim_end_matches('.'), text(&method["id"]))
        });
        let ways = cut(&ways.collect::<Vec<_>>().join("; or "), MESSAGE_BYTES);
        let ways = if ways.is_empty() { "use the harness's own command" } else { &ways };
        let ways = self.dialect.facts().login.unwrap_or(ways);
        let detail = format!("The agent needs a login: {reason} To log in: {ways}.");
        Outcome::failed(Cause::AuthRequired, detail)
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
            let start = self.secrets.masked(&start);
            tracing::warn!(count = self.skipped, %start, "skipped output that is not ACP");
        }
    }
}

/// Such updates come in floods, and no call of the model ends with one.
fn is_words(update: &Value) -> bool {
    matches!(text(&update["sessionUpdate"]), "agent_message_chunk" | "agent_thought_chunk")
}
