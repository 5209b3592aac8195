//! Opening a copy of another task's session. The copy is then loaded like any session with a
//! history, so one that is empty, or could not be loaded again, never gets a prompt.

use agent_client_protocol_schema::v1 as schema;
use lane_harnesses::wire::{LABEL_BYTES, METHOD_NOT_FOUND, explain, text};
use lanes_proto::v1::{Cause, State};
use lanes_proto::worker::Outcome;
use serde_json::Value;

use super::errors::AgentError;
use super::{Purpose, Session};

impl Session {
    pub(super) fn can_fork(&self) -> bool {
        self.capability("/sessionCapabilities/fork")
            && self.capability("/loadSession")
            && !self.dialect.facts().forks_in_place
    }

    pub(super) fn fork(&mut self, source: String) {
        if !self.can_fork() {
            return self.fail(cannot_fork());
        }
        // The schema has no stable type for this request, which has the fields of a load.
        let request = schema::LoadSessionRequest::new(source, &self.launch.directory);
        self.request("session/fork", request.mcp_servers(self.mcp_servers()), Purpose::Opening);
    }

    pub(super) fn forked(&mut self, result: &Value) {
        let id = text(&result["sessionId"]);
        // With its source's id, two tasks would write to one session.
        if id.is_empty() || id.len() > LABEL_BYTES || id == self.source() {
            return self.fail(self.source_lost("The agent made no copy of it."));
        }
        id.clone_into(&mut self.launch.session);
        self.launch.has_history = true;
        self.load();
    }

    pub(super) fn fork_refused(&self, error: &AgentError) -> Outcome {
        let reason = explain(&error.json);
        if error.json["code"] == METHOD_NOT_FOUND {
            cannot_fork()
        } else if error.says_session_is_gone(self.source()) {
            self.source_lost(&format!("The agent refused: {reason}"))
        } else {
            let detail = format!("The agent could not fork the session: {reason}");
            Outcome::failed(Cause::StartupFailed, detail)
        }
    }

    fn source(&self) -> &str {
        self.launch.fork.as_ref().map_or("", |fork| &fork.session)
    }

    fn source_lost(&self, reason: &str) -> Outcome {
        let detail = format!("Session {} cannot be forked. {reason}", self.source());
        Outcome::new(State::SessionLost, Cause::LoadRefused, detail)
    }
}

fn cannot_fork() -> Outcome {
    Outcome::failed(Cause::Unsupported, "The agent cannot fork a session into another directory.")
}
