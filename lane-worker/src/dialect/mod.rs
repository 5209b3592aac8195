//! Each harness's oddities, one small module each. Everything else sees plain ACP.

mod shell;

use lanes_proto::v1::Environment;
use lanes_proto::worker::{Launch, Outcome};
use serde_json::Value;

use crate::machine::Stop;

/// Sees the raw messages of one adapter. The defaults take an agent at its word.
pub trait Dialect {
    /// Whether all history comes before the answer to `session/load`, so that none is waited for.
    fn replays_first(&self) -> bool {
        false
    }

    /// Sees, and may change, a request before it is sent. `session/prompt` begins a turn.
    fn request(&mut self, _method: &str, _params: &mut Value) {}

    /// Sees, and may change, the whole response to that request.
    fn response(&mut self, _method: &str, _frame: &mut Value) {}

    /// Sees, and may change, a notification, replays included. `false` drops it.
    fn notification(&mut self, _method: &str, _params: &mut Value) -> bool {
        true
    }

    /// The outcome of a JSON-RPC error, where the usual reading would be wrong.
    fn error(&mut self, _method: &str, _error: &Value) -> Option<Outcome> {
        None
    }

    /// Has the last word on how the agent ended a turn.
    fn overrule(&mut self, stop: Stop) -> Stop {
        stop
    }
}

struct Generic;

impl Dialect for Generic {}

/// The dialect that `launch` names, for an adapter that runs with `environment`.
pub fn of(launch: &Launch, _environment: &Environment) -> Box<dyn Dialect> {
    match launch.dialect.as_str() {
        "shell" => Box::new(shell::Shell),
        _ => Box::new(Generic),
    }
}
