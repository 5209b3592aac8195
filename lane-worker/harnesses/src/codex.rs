//! Codex answers `end_turn` when its model fails, and marks the failure on its thread's status.

use serde_json::Value;

use crate::dialect::{Asking, Dialect, Effect, Facts};
use crate::failure::{model_error, note_last_words, stop_filtered, stop_with};
use crate::wire::{list, text};

pub const FACTS: Facts = Facts {
    name: "codex",
    command: &["codex-acp"],
    open: &["codex-acp", "cli", "resume", "{session}"],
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

/// The ids of the options that last as long as the adapter.
const FOR_THE_SESSION: [&str; 3] =
    ["allow_for_session", "allow_permissions_session", "allow_session"];

#[derive(Default)]
struct Codex {
    /// Set while the thread's status is an error; the reason follows as message text.
    failure: Option<String>,
}

impl Dialect for Codex {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn request(&mut self, method: &str, _params: &mut Value) {
        if method == "session/prompt" {
            self.failure = None;
        }
    }

    fn update(&mut self, update: &mut Value) {
        match update["_meta"]["codex"]["threadStatus"]["type"].as_str() {
            Some("systemError") => self.failure = self.failure.take().or(Some(String::new())),
            Some("active") => self.failure = None,
            _ => self.failure.iter_mut().for_each(|reason| note_last_words(reason, update)),
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if let Some(reason) = self.failure.take_if(|_| method == "session/prompt")
            && frame["result"]["stopReason"] == "end_turn"
        {
            fail(frame, reason.trim());
        }
    }

    /// Of two options of a kind, the narrower is the plain one.
    fn effect(&self, request: &Value, option: &Value) -> Option<Effect> {
        let offers = |ids: &[&str]| {
            list(&request["options"]).iter().any(|other| ids.contains(&text(&other["optionId"])))
        };
        let id = text(&option["optionId"]);
        Some(match text(&option["kind"]) {
            "allow_always" if FOR_THE_SESSION.contains(&id) => {
                Effect::plain("Allows what it names, until the task's lane ends.")
            }
            "allow_always" | "reject_always" => Effect {
                words: "Codex saves this as a rule of its own, which outlives the task.".into(),
                by_name_only: offers(&FOR_THE_SESSION),
            },
            _ if id == "allow_permissions_turn" => {
                Effect::plain("Grants them until this turn ends.")
            }
            _ if id == "decline" => Effect::plain("Refuses this, and Codex carries on."),
            _ if id == "cancel" => Effect {
                words: "Refuses this, and Codex gives the turn up.".into(),
                by_name_only: offers(&["decline"]),
            },
            _ => return None,
        })
    }
}

fn fail(frame: &mut Value, reason: &str) {
    if reason.ends_with("reason: max_output_tokens") {
        stop_with(frame, "max_tokens", reason);
    } else if reason.ends_with("reason: content_filter") {
        stop_filtered(frame);
    } else if reason.contains("currently experiencing high demand") {
        // These are its words for any answer of that status.
        frame["error"] = model_error(&format!("HTTP 500: {reason}"));
    } else if reason.is_empty() {
        frame["error"] = model_error("Codex reports a system error");
    } else {
        frame["error"] = model_error(reason);
    }
}
