//! Each harness's oddities, one small module each. Everything else sees plain ACP.

mod claude;
mod codex;
mod hermes;
mod opencode;
mod pi;
mod shell;
pub mod wire;

use std::path::PathBuf;

use lanes_proto::v1::Environment;
use lanes_proto::worker::{Launch, Outcome};
use serde_json::{Value, json};

use crate::wire::{AUTH_REQUIRED, INTERNAL_ERROR, MESSAGE_BYTES, text};

/// What is always true of a harness, and ACP has no way to say.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// All history comes before the answer to `session/load`, so none is waited for.
    pub replays_first: bool,
    /// It accepts MCP servers and never starts them.
    pub ignores_mcp: bool,
    /// The agent is a child of the adapter, which does not notice its death.
    pub works_in_child: bool,
    /// How to log in, if its own list of methods does not say it well.
    pub login: Option<&'static str>,
}

/// Sees the raw messages of one adapter. The defaults take an agent at its word.
pub trait Dialect {
    fn habits(&self) -> Habits {
        Habits::default()
    }

    /// Sees, and may change, a request before it is sent. `session/prompt` begins a turn.
    fn request(&mut self, _method: &str, _params: &mut Value) {}

    /// Sees, and may change, the whole response to that request. An `error` outranks a `result`.
    fn response(&mut self, _method: &str, _frame: &mut Value) {}

    /// Sees, and may change, a session update, replays included. `null` is dropped.
    fn update(&mut self, _update: &mut Value) {}

    /// The outcome of a JSON-RPC error, where the usual reading would be wrong.
    fn error(&mut self, _method: &str, _error: &Value) -> Option<Outcome> {
        None
    }
}

struct Generic;

impl Dialect for Generic {}

/// The dialect that `launch` names, for an adapter that runs with `environment`.
pub fn of(launch: &Launch, environment: &Environment) -> Box<dyn Dialect> {
    let home = PathBuf::from(environment.get("HOME").unwrap_or_default());
    let folder = |variable, usual| {
        let chosen = environment.get(variable).filter(|folder| !folder.is_empty());
        chosen.map_or_else(
            || home.join(usual),
            |folder| PathBuf::from(&launch.directory).join(folder),
        )
    };
    match launch.dialect.as_str() {
        "claude" => Box::<claude::Claude>::default(),
        "codex" => Box::<codex::Codex>::default(),
        "hermes" => Box::new(hermes::Hermes::new(&folder("HERMES_HOME", ".hermes"))),
        "opencode" => Box::new(opencode::OpenCode),
        "pi" => Box::new(pi::Pi::new(&home, &folder("PI_CODING_AGENT_DIR", ".pi/agent"))),
        "shell" => Box::new(shell::Shell),
        _ => Box::new(Generic),
    }
}

/// The text of an update that is a piece of the agent's message.
fn said(update: &Value) -> Option<&str> {
    (update["sessionUpdate"] == "agent_message_chunk").then(|| text(&update["content"]["text"]))
}

/// Remembers the latest piece of message since a tool call: harnesses put their errors there.
fn note_last_words(last: &mut String, update: &Value) {
    if let Some(words) = said(update) {
        words[..words.floor_char_boundary(MESSAGE_BYTES)].clone_into(last);
    } else if update["sessionUpdate"] == "tool_call" {
        last.clear();
    }
}

/// The JSON-RPC error that a harness should have sent for this failure of its model.
fn model_error(message: &str) -> Value {
    // Providers share no code for a bad key, and by now the HTTP status is at most a word.
    const SIGNS: [&str; 8] = [
        " 401 ",
        " unauthorized ",
        " authentication error ",
        " invalid api key ",
        " invalid x api key ",
        " incorrect api key ",
        " api key not valid ",
        " no api key ",
    ];
    let words = message.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " ");
    let words = format!(" {words} ");
    let login = SIGNS.iter().any(|sign| words.contains(sign));
    json!({"code": if login { AUTH_REQUIRED } else { INTERNAL_ERROR }, "message": message})
}
