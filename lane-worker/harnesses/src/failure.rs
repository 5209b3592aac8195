//! Finding a failure in what a harness says, and wording it as ACP would.

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::{Value, json};

use crate::provider::{Fault, http_status};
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
    const SIGNS: [&str; 7] = [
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
    let is_401 = http_status(message).map_or(words.contains(" 401 "), |status| status == 401);
    let login = is_401 || SIGNS.iter().any(|sign| words.contains(sign));
    let message = without_json(message);
    json!({"code": if login { AUTH_REQUIRED } else { INTERNAL_ERROR }, "message": message})
}

/// An error in words that are not the provider's, and so tell of no limit, outage or login.
pub fn own_error(message: &str) -> Value {
    Fault::Neither.mark(json!({"code": INTERNAL_ERROR, "message": message}))
}

/// A provider's JSON body at the end of a message, cut down to the sentence in it.
fn without_json(message: &str) -> String {
    let plain = || {
        let (before, body) = message.split_at(message.find('{')?);
        let body: Value = serde_json::from_str(body).ok()?;
        let sentence = body["error"]["message"].as_str().or(body["message"].as_str())?;
        // A gateway keeps the provider's own words apart from its general ones.
        let has_more = body["error"]["metadata"].is_object() || body["metadata"].is_object();
        (!has_more).then(|| format!("{before}{sentence}"))
    };
    plain().unwrap_or_else(|| message.to_owned())
}

/// Makes the response to a prompt one with this ACP stop reason, and words that explain it.
pub fn stop_with(frame: &mut Value, reason: &str, detail: &str) {
    let usage = frame["result"]["usage"].clone();
    frame["error"] = Value::Null;
    frame["result"] =
        json!({"stopReason": reason, "usage": usage, "_meta": {"lanes": {"detail": detail}}});
}

/// The error for a turn that the harness's own loop detector ended.
pub fn loop_error(harness: &str) -> Value {
    let message = format!("{harness} stopped the turn because its model only repeated itself.");
    json!({"code": INTERNAL_ERROR, "message": message, "data": {"lanes": "looping"}})
}

/// The outcome of a [`loop_error`].
pub fn looping(error: &Value) -> Option<Outcome> {
    let is_loop = error["data"]["lanes"] == "looping";
    is_loop.then(|| Outcome::failed(Cause::Looping, text(&error["message"])))
}

/// Takes from a command's result the number that follows the last `label`. It is new each time,
/// and so would hide a loop.
pub fn drop_serial_number(update: &mut Value, label: &str) {
    if let Some(Value::String(result)) = update.pointer_mut("/content/0/content/text")
        && let Some((before, rest)) = result.rsplit_once(label)
    {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        *result = format!("{before}{}{after}", label.trim_end());
    }
}

/// Makes the response to a prompt say that the provider filtered the reply.
pub fn stop_filtered(frame: &mut Value) {
    stop_with(frame, "refusal", "The provider's content filter stopped the reply.");
}
