//! From `initialize` to a session that is ready for a prompt, or to a list of sessions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet, VecDeque};

use agent_client_protocol_schema::{ProtocolVersion, v1 as schema};
use lane_harnesses::wire::{LABEL_BYTES, cut, explain, label, list, text};
use lanes_proto::v1::McpServer;
use lanes_proto::v1::{self, Cause, Policy, State};
use lanes_proto::worker::{Opened, Outcome};
use serde_json::Value;

use super::changes::Changes;
use super::content::block_text;
use super::errors::AgentError;
use super::options::{Setting, in_order};
use super::{Purpose, RunningCost, Session};
use crate::machine::Event;

/// A replay that follows the load's answer is over after this much quiet.
const REPLAY_QUIET: u64 = 300;
/// How long history that must exist may take to begin.
const REPLAY_PATIENCE: u64 = 2000;
const SESSIONS: usize = 10_000;

#[derive(Default)]
pub struct Progress {
    is_initialized: bool,
    is_wanted: bool,
    pub trial: Trial,
    pub replay_deadline: Option<u64>,
    replayed: bool,
    /// How each option stands.
    pub settings: BTreeMap<String, String>,
    /// The options that are not set yet, and the one that is being set.
    unset: VecDeque<Wanted>,
    setting: Option<Wanted>,
    notes: Vec<String>,
    sessions: Vec<v1::Session>,
    listed: HashSet<String>,
}

/// A session that is opened before it is asked for may never be. Until then it gets no option, and
/// nobody is told of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Trial {
    #[default]
    None,
    Opening,
    Waiting,
}

struct Wanted {
    setting: Setting,
    /// It changed in an earlier lane. The task does not depend on it, as on what it was given.
    is_restored: bool,
}

impl Session {
    pub(super) fn initialize(&mut self) {
        // An agent that may not send notices puts its warnings among its own words.
        let notices = schema::NoticeCapabilities::new();
        let session = schema::ClientSessionCapabilities::new().notices(notices);
        let forms = schema::ElicitationFormCapabilities::new();
        let questions = schema::ElicitationCapabilities::new().form(forms);
        let capabilities =
            schema::ClientCapabilities::new().session(session).elicitation(questions);
        let request = schema::InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(capabilities)
            .client_info(schema::Implementation::new("lanes", env!("CARGO_PKG_VERSION")));
        self.request("initialize", request, Purpose::Opening);
    }

    pub fn open(&mut self, set_by_turn: &[String]) {
        for option in set_by_turn {
            self.launch.options.remove(option);
            self.launch.changed_options.remove(option);
        }
        match std::mem::take(&mut self.opening.trial) {
            Trial::None => self.begin_to_open(),
            Trial::Opening => {}
            Trial::Waiting => self.set_options(),
        }
    }

    /// Does ahead of [`Self::open`] all of it that can be dropped.
    pub fn open_on_trial(&mut self) {
        self.opening.trial = Trial::Opening;
        self.begin_to_open();
    }

    fn begin_to_open(&mut self) {
        self.opening.is_wanted = true;
        self.authenticate();
    }

    /// Takes the result of a request that opens the session.
    pub(super) fn open_further(&mut self, method: &str, result: Value) {
        match method {
            "initialize" => self.initialized(result),
            "authenticate" => self.choose_session(),
            "session/list" => self.take_page(&result),
            "session/new" => {
                self.id = text(&result["sessionId"]).to_owned();
                self.cost = Some(RunningCost { session: self.id.clone(), amount: 0.0 });
                self.latest_request = Default::default();
                self.take_offer(result);
                if self.id.is_empty() || self.id.len() > LABEL_BYTES {
                    let detail = "The agent gave its new session no usable id.";
                    return self.fail(Outcome::failed(Cause::StartupFailed, detail));
                }
                self.set_options();
            }
            "session/fork" => self.forked(&result),
            "session/load" => {
                self.take_offer(result);
                if self.dialect.facts().replays_first {
                    return self.replay_ended();
                }
                let wait = if self.lacks_history() { REPLAY_PATIENCE } else { REPLAY_QUIET };
                self.opening.replay_deadline = Some(self.now + wait);
            }
            _ => self.option_set(result),
        }
    }

    pub(super) fn refused(&mut self, method: &str, error: AgentError) {
        let reason = explain(&error.json);
        // A session with no history can be replaced, whatever keeps it from loading.
        let is_lost = match self.launch.has_history {
            true => error.says_session_is_gone(&self.launch.session),
            false => !error.speaks_of_a_lock(),
        };
        let outcome = match (self.known_error(method, &error.json), method) {
            (Some(outcome), _) => outcome,
            (None, "authenticate") => self.login_needed(&reason),
            (None, "session/fork") => self.fork_refused(&error),
            (None, "session/load") if is_lost => {
                return self.cannot_load(format!("The agent refused to load it: {reason}"));
            }
            (None, "session/load") => {
                let detail = format!("The agent could not load the session: {reason}");
                Outcome::failed(Cause::StartupFailed, detail)
            }
            (None, _) if self.opening.setting.is_some() => {
                return self.cannot_set(format!("The agent refused an option: {reason}"));
            }
            (None, _) => {
                Outcome::failed(Cause::StartupFailed, format!("`{method}` failed: {reason}"))
            }
        };
        self.fail(Outcome { stderr_tail: error.trace, ..outcome });
    }

    fn initialized(&mut self, agent: Value) {
        self.agent = agent;
        if let Some(version) = self.agent["protocolVersion"].as_u64().filter(|&v| v != 1) {
            let detail = format!("The agent speaks ACP version {version}, and Lanes 1.");
            return self.fail(Outcome::failed(Cause::StartupFailed, detail));
        }
        self.opening.is_initialized = true;
        self.authenticate();
    }

    fn authenticate(&mut self) {
        if !(self.opening.is_initialized && self.opening.is_wanted) {
            return;
        }
        let chosen = self.launch.authenticate.clone();
        let method = list(&self.agent["authMethods"]).iter().find(|method| method["id"] == *chosen);
        let problem = match method {
            _ if chosen.is_empty() => return self.choose_session(),
            None => "is not one that it offers",
            Some(method) if method["type"] == "terminal" => "needs a terminal",
            Some(_) => {
                let request = schema::AuthenticateRequest::new(chosen);
                return self.request("authenticate", request, Purpose::Opening);
            }
        };
        self.fail(self.login_needed(&format!("the configured method `{chosen}` {problem}.")));
    }

    fn choose_session(&mut self) {
        if self.launch.list_sessions {
            if !self.capability("/sessionCapabilities/list") {
                return self.fail(Outcome::failed(
                    Cause::Unsupported,
                    "The agent cannot list its sessions.",
                ));
            }
            self.request("session/list", schema::ListSessionsRequest::new(), Purpose::Opening);
        } else if !self.launch.session.is_empty() {
            self.load();
        } else if let Some(source) = &self.launch.fork {
            self.fork(source.session.clone());
        } else {
            self.create();
        }
    }

    pub(super) fn load(&mut self) {
        if !self.capability("/loadSession") {
            return self.cannot_load("The agent cannot load sessions.".into());
        }
        self.id.clone_from(&self.launch.session);
        let request = schema::LoadSessionRequest::new(self.id.clone(), &self.launch.directory);
        self.request("session/load", request.mcp_servers(self.mcp_servers()), Purpose::Opening);
    }

    fn create(&mut self) {
        let request = schema::NewSessionRequest::new(&self.launch.directory);
        self.request("session/new", request.mcp_servers(self.mcp_servers()), Purpose::Opening);
    }

    pub(super) fn mcp_servers(&self) -> Vec<schema::McpServer> {
        self.launch.mcp_servers.iter().filter(|server| self.takes(server)).map(mcp_server).collect()
    }

    fn takes(&self, server: &McpServer) -> bool {
        !self.dialect.facts().ignores_mcp
            && (server.url.is_empty() || self.capability("/mcpCapabilities/http"))
    }

    fn cannot_load(&mut self, reason: String) {
        let may_replace = self.has_turn || self.opening.trial != Trial::None;
        if self.launch.has_history || !may_replace {
            return self.lose_session(Cause::LoadRefused, &reason);
        }
        let old = &self.launch.session;
        let note = format!("A new session replaced {old}, which had no output. {reason}");
        self.opening.notes.push(note);
        self.create();
    }

    fn lose_session(&mut self, cause: Cause, reason: &str) {
        let detail = format!("Session {} is lost. {reason}", self.launch.session);
        self.fail(Outcome::new(State::SessionLost, cause, detail));
    }

    /// Takes an update that came before any prompt.
    pub(super) fn replayed(&mut self, update: &Value) {
        if self.is_replaying()
            && matches!(
                text(&update["sessionUpdate"]),
                "user_message_chunk"
                    | "agent_message_chunk"
                    | "agent_thought_chunk"
                    | "tool_call"
                    | "tool_call_update"
            )
        {
            match text(&update["sessionUpdate"]) {
                "user_message_chunk" => self.latest_request.asked(&block_text(&update["content"])),
                _ => self.latest_request.answered(),
            }
            let opening = &mut self.opening;
            opening.replayed = true;
            opening.replay_deadline = opening.replay_deadline.and(Some(self.now + REPLAY_QUIET));
            if self.events.last() != Some(&Event::Replaying) {
                self.events.push(Event::Replaying);
            }
        }
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.opening.replay_deadline.is_some()
            || self.open_requests.values().any(|request| request.method == "session/load")
    }

    fn lacks_history(&self) -> bool {
        self.launch.has_history && !self.launch.trust_load && !self.opening.replayed
    }

    pub(super) fn replay_ended(&mut self) {
        self.opening.replay_deadline = None;
        self.latest_request.is_unseen = self.launch.trust_load && !self.opening.replayed;
        if self.lacks_history() {
            self.lose_session(Cause::HistoryMissing, "The agent loaded it without its history.");
        } else {
            self.set_options();
        }
    }

    fn take_offer(&mut self, offer: Value) {
        self.offer.0 = offer;
        self.learn(self.offer.settings());
        self.catalogue.learn_defaults(self.offer.settings());
    }

    fn learn(&mut self, settings: Vec<Setting>) {
        let pairs = settings.into_iter().map(|setting| (setting.option, setting.value));
        self.opening.settings.extend(pairs);
    }

    /// First what the task was given, then what has changed since.
    fn set_options(&mut self) {
        if self.opening.trial != Trial::None {
            self.opening.trial = Trial::Waiting;
            return;
        }
        for (options, is_restored) in
            [(&self.launch.options, false), (&self.launch.changed_options, true)]
        {
            let settings = in_order(options.clone());
            let wanted = settings.into_iter().map(|setting| Wanted { setting, is_restored });
            self.opening.unset.extend(wanted);
        }
        self.set_next_option();
    }

    fn set_next_option(&mut self) {
        self.opening.setting = self.opening.unset.pop_front();
        let Some(Wanted { setting, .. }) = &mut self.opening.setting else { return self.opened() };
        match self.offer.setter(&self.id, &setting.option, &setting.value) {
            Ok(setter) => {
                setting.value = setter.value;
                self.request(setter.method, setter.params, Purpose::Opening);
            }
            Err(detail) => self.cannot_set(detail),
        }
    }

    fn option_set(&mut self, mut result: Value) {
        if let Some(Wanted { setting, .. }) = self.opening.setting.take() {
            let option = self.offer.name_of(&setting.option).to_owned();
            self.opening.settings.insert(option, setting.value);
        }
        let listed = self.offer.renew(&mut result);
        self.learn(listed);
        self.set_next_option();
    }

    fn cannot_set(&mut self, detail: String) {
        let Some(Wanted { setting: Setting { option, value }, is_restored: true }) =
            self.opening.setting.take()
        else {
            return self.fail(Outcome::failed(Cause::Unsupported, detail));
        };
        let Some(actual) = self.opening.settings.get(&option).cloned() else {
            return self.set_next_option();
        };
        let asks = self.dialect.facts().asks_with(&option, &actual);
        if asks == Some(false) && self.launch.policy() != Policy::All {
            // What stands instead may be wider than what could not be set.
            return self.fail(Outcome::failed(Cause::Unsupported, detail));
        }
        if actual != value {
            self.opening.notes.push(format!("The {option} is now `{actual}`. {detail}"));
            self.keep_across_reloads(Setting { option, value: actual }, asks.map(|asks| !asks));
        }
        self.set_next_option();
    }

    fn opened(&mut self) {
        let left_out = self.launch.mcp_servers.iter().filter(|server| !self.takes(server));
        let mut notes: Vec<_> = left_out
            .map(|server| {
                let kind = if server.url.is_empty() { "" } else { " by URL" };
                format!("The agent takes no MCP server{kind}, so it lacks `{}`.", server.name)
            })
            .collect();
        let progress = std::mem::take(&mut self.opening);
        notes.extend(progress.notes);
        self.changes = Some(Changes::new(progress.settings));
        let opened = Opened {
            session: self.id.clone(),
            reloadable: self.capability("/loadSession"),
            agent_version: label(&self.agent["agentInfo"]["version"]),
        };
        self.events.extend(notes.into_iter().map(Event::Note));
        self.events.push(Event::Opened(opened));
        self.tell_offer();
    }

    fn take_page(&mut self, page: &Value) {
        let Progress { sessions, listed, .. } = &mut self.opening;
        let found = list(&page["sessions"]).iter().map(|session| v1::Session {
            id: label(&session["sessionId"]),
            directory: text(&session["cwd"]).to_owned(),
            title: cut(text(&session["title"]), LABEL_BYTES),
            update_time: text(&session["updatedAt"]).parse().ok(),
            task: String::new(),
        });
        let before = sessions.len();
        sessions
            .extend(found.filter(|found| !found.id.is_empty() && listed.insert(found.id.clone())));
        // A page with nothing new ends the list, or a cursor that repeats never would.
        let more = (before + 1..SESSIONS).contains(&sessions.len());
        if let Some(cursor) = page["nextCursor"].as_str().filter(|_| more) {
            let request = schema::ListSessionsRequest::new().cursor(cursor.to_owned());
            return self.request("session/list", request, Purpose::Opening);
        }
        sessions.sort_by_key(|session| Reverse(session.update_time.map(|t| (t.seconds, t.nanos))));
        sessions.truncate(SESSIONS);
        self.events.push(Event::Listed(std::mem::take(sessions)));
    }
}

fn mcp_server(McpServer { name, command, url, values }: &McpServer) -> schema::McpServer {
    match command.split_first() {
        Some((program, args)) => {
            let env = values.iter().map(|(name, value)| schema::EnvVariable::new(name, value));
            let server = schema::McpServerStdio::new(name, program).args(args.to_vec());
            schema::McpServer::Stdio(server.env(env.collect()))
        }
        None => {
            let headers = values.iter().map(|(name, value)| schema::HttpHeader::new(name, value));
            schema::McpServer::Http(
                schema::McpServerHttp::new(name, url).headers(headers.collect()),
            )
        }
    }
}
