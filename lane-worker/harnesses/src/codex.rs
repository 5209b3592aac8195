//! Codex answers `end_turn` when its model fails, and marks the failure on its thread's status.

use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Facts};
use crate::failure::{model_error, note_last_words};

pub const FACTS: Facts = Facts {
    name: "codex",
    command: &["codex-acp"],
    install: "npm install -g @agentclientprotocol/codex-acp",
    login: Some(LOGIN),
    verified: true,
    replays_first: true,
    // `workspace-write` edits files unasked, and the default asks a reviewer model.
    asking: Asking::With {
        options: &[("mode", "read-only")],
        env: &[],
        by_default: false,
        as_strict: &[],
    },
    nested_variables: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID"],
    dialect: |_| Box::<Codex>::default(),
    ..Facts::PLAIN
};

const LOGIN: &str = "run `codex-acp cli login`, or set CODEX_API_KEY and, under [harness.codex] in \
    the config, `authenticate = \"api-key\"`";

#[derive(Default)]
pub struct Codex {
    /// Set while the thread's status is an error; the reason follows as message text.
    failure: Option<String>,
}

impl Dialect for Codex {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        self.failure = None;
        if method == "initialize" {
            // Without this its warnings pass for the agent's own words.
            params["clientCapabilities"]["session"] = json!({"notices": {}});
        }
    }

    fn update(&mut self, update: &mut Value) {
        match update["_meta"]["codex"]["threadStatus"]["type"].as_str() {
            Some("systemError") => self.failure = self.failure.take().or(Some(String::new())),
            Some("active") => self.failure = None,
            _ => self.failure.iter_mut().for_each(|reason| note_last_words(reason, update)),
        }
    }

    fn response(&mut self, _method: &str, frame: &mut Value) {
        if let Some(reason) = self.failure.take()
            && frame["result"]["stopReason"] == "end_turn"
        {
            let reason = if reason.is_empty() { "Codex reports a system error" } else { &reason };
            frame["error"] = model_error(reason);
        }
    }
}
