//! The built-in `shell` agent.

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::Value;

use crate::dialect::{Asking, Dialect, Facts};
use crate::wire::explain;

/// Its program is the worker's own, which the scheduler puts before this command.
pub const FACTS: Facts = Facts {
    name: "shell",
    command: &["shell"],
    asking: Asking::Never,
    verified: true,
    runs_commands: true,
    replays_first: true,
    trust_load: true,
    login_variables: &[],
    dialect: |_| Box::new(Shell),
    ..Facts::PLAIN
};

pub struct Shell;

impl Dialect for Shell {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// It is the command that failed, not the agent.
    fn error(&mut self, method: &str, error: &Value) -> Option<Outcome> {
        let status = error["data"]["exitStatus"].as_i64();
        (method == "session/prompt").then(|| Outcome {
            exit_status: status.and_then(|status| status.try_into().ok()),
            ..Outcome::failed(Cause::AgentError, explain(error))
        })
    }
}
