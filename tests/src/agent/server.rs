//! Reads the client's messages in order, and starts a script for those that have one.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::call::{Call, Reply};
use super::children::stay;
use super::flags::{Flags, Steering};
use super::folder::Folder;
use super::ledger::{Event, Overlap, Recorder};
use super::script::{Script, Step};
use super::session::{self, Record, Session};
use super::wire::{self, RpcError, Wire};

pub struct Agent {
    pub flags: Flags,
    pub folder: Folder,
    pub ledger: Recorder,
    pub wire: Wire,
    state: Mutex<State>,
    /// Signalled when a request is sent, answered or withdrawn, and at a steer or a cancel.
    pub changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub client: Value,
    /// Requests to the client; the position is the JSON-RPC id.
    pub requests: Vec<Request>,
    /// Taken, and not yet heeded.
    pub steers: VecDeque<String>,
    pub wedged: bool,
    pub ignore_eof: bool,
    authenticated: bool,
    sessions: HashMap<String, Arc<Session>>,
    /// Prompts whose scripts are still playing, answered or not.
    turns: Vec<Arc<Call>>,
}

impl State {
    fn has_open_turn(&self, session: &Session) -> bool {
        self.turns.iter().any(|turn| turn.session_id() == Some(&session.id) && turn.is_open())
    }
}

pub struct Request {
    pub name: String,
    pub session: Option<String>,
    pub options: Vec<String>,
    pub sent: bool,
    pub answer: Option<String>,
}

pub fn serve(flags: Flags, folder: Folder) -> Result<()> {
    let agent = Arc::new(Agent {
        ledger: Recorder::open(&folder)?,
        wire: Wire::stdout()?,
        flags,
        folder,
        state: Mutex::default(),
        changed: Condvar::new(),
    });
    agent.ledger.record(None, Event::Start);
    Call::new(&agent, None, None).run(&agent.flags.on_start.0);
    for line in io::stdin().lock().lines() {
        let message =
            serde_json::from_str(&line?).context("the client wrote something but JSON")?;
        if let Err(error) = agent.receive(&message) {
            agent.wire.send(wire::error(&message["id"], &error));
        }
    }
    if agent.state().ignore_eof {
        stay(&agent.folder, None)?;
    }
    agent.exit(0)
}

impl Agent {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn exit(&self, code: i32) -> ! {
        self.ledger.record(None, Event::Exit { code });
        std::process::exit(code)
    }

    fn receive(self: &Arc<Self>, message: &Value) -> Result<()> {
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => return self.request(method, id, params),
            (Some("session/cancel"), None) => self.cancel(params["sessionId"].as_str()),
            (Some(_), None) => {}
            (None, _) => self.answered(message),
        }
        Ok(())
    }

    fn request(self: &Arc<Self>, method: &str, id: &Value, params: &Value) -> Result<()> {
        let flags = &self.flags;
        let result = match method {
            "initialize" => self.initialize(params),
            "authenticate" => self.authenticate(string(params, "methodId")?)?,
            "session/new" => return self.create(id, params),
            "session/load" if !flags.no_load => return self.load(id, params),
            "session/prompt" => return self.prompt(id, params),
            "_session/steering" if flags.steering != Steering::Off => {
                return self.steer(id, params);
            }
            "session/fork" if !flags.no_fork => self.fork(params)?,
            "session/list" if !flags.no_list => session::list(&self.folder, flags.page, params)?,
            "session/set_mode" if !flags.modes.is_empty() => {
                self.set(params, "mode", "modeId").map(|_| json!({}))?
            }
            "session/set_model" if !flags.models.is_empty() => {
                self.set(params, "model", "modelId").map(|_| json!({}))?
            }
            "session/set_config_option" if !flags.options.is_empty() => {
                let session = self.set(params, string(params, "configId")?, "value")?;
                json!({"configOptions": session.offer(flags)["configOptions"]})
            }
            _ => bail!(RpcError(-32601, format!("Method not found: {method}"))),
        };
        self.wire.send(json!({"id": id, "result": result}));
        Ok(())
    }

    fn initialize(&self, params: &Value) -> Value {
        self.state().client = params.clone();
        let flags = &self.flags;
        let methods = flags.auth.iter().map(|id| {
            json!({"id": id, "name": "Scripted login", "description": "Run `scripted-agent login`"})
        });
        let verbs = [("list", !flags.no_list), ("fork", !flags.no_fork)].into_iter();
        let verbs = verbs.filter(|(_, offered)| *offered).map(|(verb, _)| (verb, json!({})));
        json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "scripted-agent", "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {
                "loadSession": !flags.no_load,
                "promptCapabilities": Value::from_iter(flags.accepts.iter().map(|c| (c, true))),
                "sessionCapabilities": Value::from_iter(verbs),
            },
            "authMethods": Value::from_iter(methods),
            "_meta": {"steering": {"supported": flags.steering != Steering::Off}},
        })
    }

    fn authenticate(&self, method: &str) -> Result<Value> {
        self.ledger.record(None, Event::Authenticate { method: method.into() });
        let offered = self.flags.auth.as_deref() == Some(method);
        ensure!(offered, RpcError(-32602, format!("No such method: {method}")));
        self.state().authenticated = true;
        Ok(json!({}))
    }

    fn create(self: &Arc<Self>, id: &Value, params: &Value) -> Result<()> {
        let name = session::new_id();
        self.ledger.record(Some(&name), Event::New);
        let session = self.hold(&name, params)?;
        if !self.flags.save_at_prompt {
            session.save()?;
        }
        let mut result = session.offer(&self.flags);
        result["sessionId"] = name.into();
        self.set_up(session, Reply::SetUp { id: id.clone(), result }, &self.flags.on_new);
        Ok(())
    }

    fn load(self: &Arc<Self>, id: &Value, params: &Value) -> Result<()> {
        let name = string(params, "sessionId")?;
        self.ledger.record(Some(name), Event::Load);
        let known = self.folder.session_file(name).exists();
        let missing = RpcError(-32002, format!("Session not found: {name}"));
        ensure!(known || self.flags.load_unknown, missing);
        let session = self.hold(name, params)?;
        let result = if known { session.offer(&self.flags) } else { json!({}) };
        self.set_up(session, Reply::SetUp { id: id.clone(), result }, &self.flags.on_load);
        Ok(())
    }

    /// Only copies the conversation, as Claude does. The client must load the copy.
    fn fork(&self, params: &Value) -> Result<Value> {
        let source = string(params, "sessionId")?;
        let name = session::new_id();
        self.ledger.record(Some(&name), Event::Fork { source: source.into() });
        let known = self.folder.session_file(source).exists();
        ensure!(known, RpcError(-32002, format!("Session not found: {source}")));
        let copy = Session::open(&self.folder, &self.flags, &name, params)?;
        copy.save()?;
        if !self.flags.fork_empty {
            copy.inherit(&self.folder, source)?;
        }
        Ok(json!({"sessionId": name}))
    }

    fn set_up(self: &Arc<Self>, session: Arc<Session>, reply: Reply, script: &Script) {
        let call = Call::new(self, Some(session), Some(reply));
        if !self.flags.commands.is_empty() {
            call.update(session::commands(&self.flags));
        }
        let script = script.clone();
        thread::spawn(move || call.run(&script.0));
    }

    /// Opens a session even when another copy has it, as real agents do, and records that.
    fn hold(&self, name: &str, params: &Value) -> Result<Arc<Session>> {
        let mut state = self.state();
        let allowed = state.authenticated || self.flags.auth.is_none();
        ensure!(allowed, RpcError(-32000, "Authentication required".into()));
        if let Some(session) = state.sessions.get(name) {
            return Ok(session.clone());
        }
        let session = Arc::new(Session::open(&self.folder, &self.flags, name, params)?);
        let valid = session.cwd.is_absolute() && session.mcp_servers.is_array();
        ensure!(valid, RpcError(-32602, "An absolute cwd and mcpServers are required".into()));
        if session.lock.try_lock().is_err() {
            self.ledger.record(Some(name), Event::Overlap { of: Overlap::Adapters });
        }
        state.sessions.insert(name.into(), session.clone());
        Ok(session)
    }

    fn session(&self, params: &Value) -> Result<Arc<Session>> {
        let name = string(params, "sessionId")?;
        let session = self.state().sessions.get(name).cloned();
        session.context(RpcError(-32002, format!("Session not open: {name}")))
    }

    fn set(&self, params: &Value, option: &str, key: &str) -> Result<Arc<Session>> {
        let session = self.session(params)?;
        let value = string(params, key)?;
        let offered = self.flags.choices(option).iter().any(|choice| choice == value);
        ensure!(offered, RpcError(-32602, format!("No such {option}: {value}")));
        let event = Event::Set { option: option.into(), value: value.into() };
        self.ledger.record(Some(&session.id), event);
        session.set(option, value)?;
        Ok(session)
    }

    fn prompt(self: &Arc<Self>, id: &Value, params: &Value) -> Result<()> {
        let blocks = params["prompt"].as_array().context("prompt must be a list")?;
        let texts: Vec<_> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
        let text = texts.join("\n");
        self.ledger.record(params["sessionId"].as_str(), Event::Prompt { text: text.clone() });
        let session = self.session(params)?;
        session.save()?;
        session.remember(&Record::User(text))?;

        let script = texts.into_iter().find_map(Script::from_prompt);
        let mut steps = self.flags.on_prompt.0.clone();
        steps.extend(match script.unwrap_or_else(|| Ok(self.flags.on_prose.clone())) {
            Ok(script) => script.0,
            Err(error) => vec![Step::Error { code: -32602, message: error.to_string() }],
        });
        let mut state = self.state();
        if state.wedged {
            steps = vec![Step::Say("Queued".into()), Step::Hang];
        }
        if state.has_open_turn(&session) {
            self.ledger.record(Some(&session.id), Event::Overlap { of: Overlap::Turns });
        }
        let reply = Reply::Prompt { id: id.clone(), blocks: params["prompt"].clone() };
        let call = Call::new(self, Some(session), Some(reply));
        state.turns.push(call.clone());
        thread::spawn(move || {
            call.run(&steps);
            call.agent.state().turns.retain(|turn| !Arc::ptr_eq(turn, &call));
        });
        Ok(())
    }

    fn steer(&self, id: &Value, params: &Value) -> Result<()> {
        let text = string(&params["prompt"][0], "text")?;
        let session = self.session(params)?;
        self.ledger.record(Some(&session.id), Event::Steer { text: text.into() });
        let mut state = self.state();
        let outcome = if !state.has_open_turn(&session) {
            "promptRequired"
        } else if self.flags.steering == Steering::Refuse {
            "failed"
        } else {
            session.remember(&Record::User(text.into()))?;
            state.steers.push_back(text.into());
            "injected"
        };
        // With the state locked, so that it comes before anything that a `heed` says.
        if self.flags.steering != Steering::Mute {
            self.wire.send(json!({"id": id, "result": {"outcome": outcome}}));
        }
        self.changed.notify_all();
        Ok(())
    }

    fn cancel(&self, session: Option<&str>) {
        self.ledger.record(session, Event::Cancel);
        let state = self.state();
        if !state.wedged {
            state.turns.iter().filter(|turn| turn.session_id() == session).for_each(|t| t.cancel());
        }
        self.changed.notify_all();
    }

    fn answered(&self, message: &Value) {
        let mut state = self.state();
        let at = message["id"].as_u64().and_then(|id| usize::try_from(id).ok());
        // Scripts may write requests of their own with `stdout`, and wait for no answer to those.
        let Some(request) = at.and_then(|at| state.requests.get_mut(at)) else { return };
        let outcome = &message["result"]["outcome"];
        let chosen = (0..request.options.len()).find(|&at| outcome["optionId"] == option_id(at));
        let answer = match (message.get("error"), outcome["outcome"].as_str(), chosen) {
            (Some(error), ..) => format!("error {}", error["code"]),
            (None, Some("cancelled"), _) => "cancelled".into(),
            (None, Some("selected"), Some(at)) => request.options[at].clone(),
            _ => message["result"].to_string(),
        };
        let event = Event::Answer { name: request.name.clone(), answer: answer.clone() };
        self.ledger.record(request.session.as_deref(), event);
        request.answer.get_or_insert(answer);
        self.changed.notify_all();
    }
}

/// Says nothing of the option's kind, so that a client has to choose by `kind`.
pub fn option_id(at: usize) -> String {
    format!("option-{at}")
}

fn string<'a>(params: &'a Value, key: &str) -> Result<&'a str> {
    params[key].as_str().context(RpcError(-32602, format!("{key} must be a string")))
}
