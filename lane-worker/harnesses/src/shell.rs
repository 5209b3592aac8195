//! The built-in `shell` agent.

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::Value;

use super::{Dialect, Habits};
use crate::wire::explain;

pub struct Shell;

impl Dialect for Shell {
    fn habits(&self) -> Habits {
        Habits { replays_first: true, ..Habits::default() }
    }

    /// It is the command that failed, not the agent.
    fn error(&mut self, method: &str, error: &Value) -> Option<Outcome> {
        (method == "session/prompt").then(|| Outcome::failed(Cause::AgentError, explain(error)))
    }
}
