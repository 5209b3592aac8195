//! From `initialize` to a session that is ready for a prompt, or to a list of sessions.

use std::cmp::Reverse;
use std::collections::HashSet;

use lanes_proto::v1::{self, Cause, State};
use lanes_proto::worker::{McpServer, Opened};
use serde_json::{Value, json};

use super::content::{LABEL_BYTES, cut, label, list, text};
use super::{Session, explain, options};
use crate::machine::{Event, failed, outcome};

const PROTOCOL: u64 = 1;
/// A replay that follows the load's answer is over after this much quiet.
const REPLAY_QUIET: u64 = 300;
/// How long history that must exist may take to begin.
const REPLAY_PATIENCE: u64 = 2000;
const SESSIONS: usize = 10_000;

#[derive(Default)]
pub struct Progress {
    pub replay_deadline: Option<u64>,
    replayed: bool,
    /// The session's modes, models and config options.
    offer: Value,
    /// The options that are not set yet, the next one last.
    unset: Vec<(String, String)>,
    replaced: Option<String>,
    sessions: Vec<v1::Session>,
    listed: HashSet<String>,
}

impl Session {
    pub(super) fn initialize(&mut self) {
        let client = json!({"name": "lanes", "version": env!("CARGO_PKG_VERSION")});
        let params =
            json!({"protocolVersion": PROTOCOL, "clientCapabilities": {}, "clientInfo": client});
        self.request("initialize", params);
    }

    /// Takes the answer to any request but a prompt.
    pub(super) fn open_further(&mut self, method: &str, answer: Result<Value, Value>) {
        let mut result = match answer {
            Ok(result) => result,
            Err(error) => return self.refused(method, &error),
        };
        match method {
            "initialize" => self.initialized(result),
            "authenticate" => self.choose_session(),
            "session/list" => self.take_page(&result),
            "session/new" => {
                self.id = text(&result["sessionId"]).to_owned();
                self.opening.offer = result;
                if self.id.is_empty() || self.id.len() > LABEL_BYTES {
                    let detail = "The agent gave its new session no usable id.";
                    return self.fail(failed(Cause::StartupFailed, detail));
                }
                self.set_options();
            }
            "session/load" => {
                self.opening.offer = result;
                if self.dialect.habits().replays_first {
                    return self.replay_ended();
                }
                let wait = if self.lacks_history() { REPLAY_PATIENCE } else { REPLAY_QUIET };
                self.opening.replay_deadline = Some(self.now + wait);
            }
            _ => {
                // One option can change what the others offer.
                if let Some(configs) = result.get_mut("configOptions").filter(|c| c.is_array()) {
                    self.opening.offer["configOptions"] = configs.take();
                }
                self.set_next_option();
            }
        }
    }

    fn refused(&mut self, method: &str, error: &Value) {
        let reason = explain(error);
        let outcome = match (self.known_error(method, error), method) {
            (Some(outcome), _) => outcome,
            (None, "authenticate") => self.login_needed(&reason),
            (None, "session/load") if !speaks_of_a_lock(&reason) => {
                return self.cannot_load(format!("The agent refused to load it: {reason}"));
            }
            (None, _) if method.starts_with("session/set_") => {
                failed(Cause::Unsupported, format!("The agent refused an option: {reason}"))
            }
            (None, _) => failed(Cause::StartupFailed, format!("`{method}` failed: {reason}")),
        };
        self.fail(outcome);
    }

    fn initialized(&mut self, agent: Value) {
        self.agent = agent;
        if let Some(version) = self.agent["protocolVersion"].as_u64().filter(|&v| v != PROTOCOL) {
            let detail = format!("The agent speaks ACP version {version}, and Lanes {PROTOCOL}.");
            return self.fail(failed(Cause::StartupFailed, detail));
        }
        let chosen = self.launch.authenticate.clone();
        let method = list(&self.agent["authMethods"]).iter().find(|method| method["id"] == *chosen);
        let problem = match method {
            _ if chosen.is_empty() => return self.choose_session(),
            None => "is not one that it offers",
            Some(method) if method["type"] == "terminal" => "needs a terminal",
            Some(_) => return self.request("authenticate", json!({"methodId": chosen})),
        };
        self.fail(self.login_needed(&format!("the configured method `{chosen}` {problem}.")));
    }

    fn choose_session(&mut self) {
        if self.launch.list_sessions {
            if !self.capability("/sessionCapabilities/list") {
                return self
                    .fail(failed(Cause::Unsupported, "The agent cannot list its sessions."));
            }
            self.request("session/list", json!({}));
        } else if self.launch.session.is_empty() {
            self.set_up("session/new", json!({}));
        } else if self.capability("/loadSession") {
            self.id.clone_from(&self.launch.session);
            self.set_up("session/load", json!({"sessionId": self.id}));
        } else {
            self.cannot_load("The agent cannot load sessions.".into());
        }
    }

    fn set_up(&mut self, method: &'static str, mut params: Value) {
        let servers = self.launch.mcp_servers.iter().filter(|server| self.takes(server));
        params["mcpServers"] = servers.map(mcp_server).collect();
        params["cwd"] = self.launch.directory.clone().into();
        self.request(method, params);
    }

    fn takes(&self, server: &McpServer) -> bool {
        !self.dialect.habits().ignores_mcp
            && (server.url.is_empty() || self.capability("/mcpCapabilities/http"))
    }

    fn cannot_load(&mut self, reason: String) {
        if self.launch.has_history {
            return self.lose_session(Cause::LoadRefused, &reason);
        }
        let old = &self.launch.session;
        self.opening.replaced =
            Some(format!("A new session replaced {old}, which had no output. {reason}"));
        self.set_up("session/new", json!({}));
    }

    fn lose_session(&mut self, cause: Cause, reason: &str) {
        let detail = format!("Session {} is lost. {reason}", self.launch.session);
        self.fail(outcome(State::SessionLost, cause, detail));
    }

    /// Takes an update that came before any prompt.
    pub(super) fn replayed(&mut self, update: &Value) {
        if matches!(
            text(&update["sessionUpdate"]),
            "user_message_chunk"
                | "agent_message_chunk"
                | "agent_thought_chunk"
                | "tool_call"
                | "tool_call_update"
        ) {
            let opening = &mut self.opening;
            opening.replayed = true;
            opening.replay_deadline = opening.replay_deadline.and(Some(self.now + REPLAY_QUIET));
        }
    }

    fn lacks_history(&self) -> bool {
        self.launch.has_history && !self.launch.trust_load && !self.opening.replayed
    }

    pub(super) fn replay_ended(&mut self) {
        self.opening.replay_deadline = None;
        if self.lacks_history() {
            self.lose_session(Cause::HistoryMissing, "The agent loaded it without its history.");
        } else {
            self.set_options();
        }
    }

    fn set_options(&mut self) {
        self.opening.unset = self.launch.options.clone().into_iter().collect();
        // The model goes first, since it decides which other choices there are.
        self.opening.unset.sort_by_key(|(option, _)| option == "model");
        self.set_next_option();
    }

    fn set_next_option(&mut self) {
        let Some((option, value)) = self.opening.unset.pop() else { return self.opened() };
        match options::request(&self.opening.offer, &option, &value) {
            Ok((method, mut params)) => {
                params["sessionId"] = self.id.clone().into();
                self.request(method, params);
            }
            Err(detail) => self.fail(failed(Cause::Unsupported, detail)),
        }
    }

    fn opened(&mut self) {
        let left_out = self.launch.mcp_servers.iter().filter(|server| !self.takes(server));
        let mut notes: Vec<_> = left_out
            .map(|server| {
                let kind = if server.url.is_empty() { "" } else { " by URL" };
                format!("The agent takes no MCP server{kind}, so it lacks `{}`.", server.name)
            })
            .collect();
        notes.extend(std::mem::take(&mut self.opening).replaced);
        let opened = Opened {
            session: self.id.clone(),
            reloadable: self.capability("/loadSession"),
            agent_version: label(&self.agent["agentInfo"]["version"]),
        };
        let takes_images = self.capability("/promptCapabilities/image");
        self.events.extend(notes.into_iter().map(Event::Note));
        self.events.push(Event::Opened { opened, takes_images });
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
            return self.request("session/list", json!({"cursor": cursor}));
        }
        sessions.sort_by_key(|session| Reverse(session.update_time.map(|t| (t.seconds, t.nanos))));
        sessions.truncate(SESSIONS);
        self.events.push(Event::Listed(std::mem::take(sessions)));
    }
}

/// ACP has no code for a session that exists and is busy, which is not a lost one.
fn speaks_of_a_lock(reason: &str) -> bool {
    let words = format!(" {} ", reason.to_lowercase().replace(|c: char| !c.is_alphabetic(), " "));
    let signs =
        [" lock ", " locked ", " in use ", " busy ", " active writer ", " another process "];
    signs.iter().any(|sign| words.contains(sign))
}

fn mcp_server(server: &McpServer) -> Value {
    let McpServer { name, command, url, values } = server;
    let values: Value =
        values.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    match command.split_first() {
        Some((program, args)) => {
            json!({"name": name, "command": program, "args": args, "env": values})
        }
        None => json!({"type": "http", "name": name, "url": url, "headers": values}),
    }
}
