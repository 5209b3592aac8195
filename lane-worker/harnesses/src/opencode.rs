//! OpenCode reports a refused key as an internal error.

use serde_json::Value;

use super::{Dialect, Habits, model_error, text};

const LOGIN: &str = "run `opencode auth login`";

pub struct OpenCode;

impl Dialect for OpenCode {
    fn habits(&self) -> Habits {
        Habits { replays_first: true, login: Some(LOGIN), ..Habits::default() }
    }

    fn response(&mut self, _method: &str, frame: &mut Value) {
        if frame["error"]["data"]["errorName"] == "APIError" {
            let message = text(&frame["error"]["message"]);
            frame["error"] = model_error(message.trim_start_matches("Internal error: "));
        }
    }
}
