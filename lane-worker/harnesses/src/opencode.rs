//! OpenCode reports a refused key as an internal error.

use serde_json::Value;

use crate::dialect::{Asking, Dialect, Facts};
use crate::failure::model_error;
use crate::wire::text;

pub const FACTS: Facts = Facts {
    name: "opencode",
    command: &["opencode", "acp"],
    install: "npm install -g opencode-ai",
    login: Some(LOGIN),
    verified: true,
    replays_first: true,
    asking: Asking::With {
        options: &[],
        env: &[("OPENCODE_PERMISSION", r#"{"bash": "ask", "edit": "ask", "webfetch": "ask"}"#)],
        by_default: false,
        as_strict: &[],
    },
    nested_variables: &["OPENCODE", "OPENCODE_PID"],
    dialect: |_| Box::new(OpenCode),
    ..Facts::PLAIN
};

const LOGIN: &str = "run `opencode auth login`";

pub struct OpenCode;

impl Dialect for OpenCode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn response(&mut self, _method: &str, frame: &mut Value) {
        if frame["error"]["data"]["errorName"] == "APIError" {
            let message = text(&frame["error"]["message"]);
            frame["error"] = model_error(message.trim_start_matches("Internal error: "));
        }
    }
}
