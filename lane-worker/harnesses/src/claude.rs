//! Claude's errors are true, but the reason for a failed login comes as message text.

use serde_json::Value;

use super::{AUTH_REQUIRED, Dialect, Habits, note_last_words};

const LOGIN: &str = "run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY";

#[derive(Default)]
pub struct Claude {
    last_words: String,
}

impl Dialect for Claude {
    fn habits(&self) -> Habits {
        Habits { replays_first: true, login: Some(LOGIN), ..Habits::default() }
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
