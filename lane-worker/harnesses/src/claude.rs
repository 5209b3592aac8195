//! Claude's errors are true, but the reason for a failed login comes as message text.

use serde_json::Value;

use crate::dialect::{Asking, Dialect, Facts};
use crate::failure::note_last_words;
use crate::wire::AUTH_REQUIRED;

pub const FACTS: Facts = Facts {
    name: "claude",
    command: &["claude-agent-acp"],
    install: "npm install -g @agentclientprotocol/claude-agent-acp",
    login: Some(LOGIN),
    verified: true,
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: false,
        as_strict: &[("mode", "plan"), ("mode", "dontAsk")],
    },
    nested_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
    ],
    embeds: &["application/pdf"],
    dialect: |_| Box::<Claude>::default(),
    ..Facts::PLAIN
};

const LOGIN: &str = "run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY";

#[derive(Default)]
pub struct Claude {
    last_words: String,
}

impl Dialect for Claude {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn request(&mut self, _method: &str, _params: &mut Value) {
        self.last_words.clear();
    }

    fn update(&mut self, update: &mut Value) {
        note_last_words(&mut self.last_words, update);
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        let needs_login = method == "session/prompt" && frame["error"]["code"] == AUTH_REQUIRED;
        if needs_login && !self.last_words.is_empty() {
            frame["error"]["message"] = self.last_words.as_str().into();
        }
    }
}
