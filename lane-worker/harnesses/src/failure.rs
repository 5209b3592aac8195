//! Finding a failure in what a harness says, and wording it as ACP would.

use serde_json::{Value, json};

use crate::wire::{AUTH_REQUIRED, INTERNAL_ERROR, MESSAGE_BYTES, text};

/// The text of an update that is a piece of the agent's message.
pub fn said(update: &Value) -> Option<&str> {
    (update["sessionUpdate"] == "agent_message_chunk").then(|| text(&update["content"]["text"]))
}

/// Remembers the latest piece of message since a tool call: harnesses put their errors there.
pub fn note_last_words(last: &mut String, update: &Value) {
    if let Some(words) = said(update) {
        words[..words.floor_char_boundary(MESSAGE_BYTES)].clone_into(last);
    } else if update["sessionUpdate"] == "tool_call" {
        last.clear();
    }
}

/// The JSON-RPC error that a harness should have sent for this failure of its model.
pub fn model_error(message: &str) -> Value {
    // Providers share no code for a bad key, and by now the HTTP status is at most a word.
    const SIGNS: [&str; 8] = [
        " 401 ",
        " unauthorized ",
        " authentication error ",
        " invalid api key ",
        " invalid x api key ",
        " incorrect api key ",
        " api key not valid ",
        " no api key ",
    ];
    let words = message.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " ");
    let words = format!(" {words} ");
    let login = SIGNS.iter().any(|sign| words.contains(sign));
    json!({"code": if login { AUTH_REQUIRED } else { INTERNAL_ERROR }, "message": message})
}
