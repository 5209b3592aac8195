//! Reading an agent's JSON, whatever shape it has, and the limits on text from an agent.

use serde_json::{Value, json};

pub const AUTH_REQUIRED: i64 = -32000;
pub const QUOTA_EXCEEDED: i64 = -32003;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;

/// The request that puts words into a running turn.
pub const STEERING: &str = "_session/steering";

/// For a title, an id or a path.
pub const LABEL_BYTES: usize = 1 << 10;
/// For an error or a list of choices.
pub const MESSAGE_BYTES: usize = 4 << 10;

/// A string, or nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array, or nothing for any other value.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn label(value: &Value) -> String {
    cut(text(value), LABEL_BYTES)
}

/// Keeps the head and tail of text that passes `limit`, and says so between them.
pub fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    let dropped = text.len() - head.len() - tail.len();
    format!("{head} [{dropped} bytes cut at the limit of {} KiB] {tail}", limit >> 10)
}

/// A JSON-RPC error as a sentence.
pub fn explain(error: &Value) -> String {
    let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
    let data = &error["data"];
    let more = [data, &data["details"], &data["message"]].into_iter().find_map(Value::as_str);
    let whole = match more {
        Some(more) if !message.contains(more) => format!("{message}: {more}"),
        _ => message,
    };
    format!("{}.", cut(whole.trim().trim_end_matches('.'), MESSAGE_BYTES))
}

/// The update for a harness's own remark, which is no part of the agent's answer.
pub fn notice(words: &str) -> Value {
    json!({"sessionUpdate": "notice", "title": words})
}

/// The word after the `/` with which the text of a `session/prompt` begins.
pub fn slash_command(params: &Value) -> Option<&str> {
    text(&params["prompt"][0]["text"]).split_whitespace().next()?.strip_prefix('/')
}

/// Takes the links out of a `session/prompt`, for a harness that would put a linked file in whole.
/// The words that follow each link still name the file.
pub fn drop_links(params: &mut Value) {
    if let Some(blocks) = params["prompt"].as_array_mut() {
        blocks.retain(|block| block["type"] != "resource_link");
    }
}

/// Takes the running cost out of a `usage_update`, for a dialect that counts the cost itself.
pub fn drop_cost(update: &mut Value) -> Option<f64> {
    update.get_mut("cost")?.take()["amount"].as_f64()
}

/// Makes plain text of the documents that a `session/prompt` embeds.
pub fn spell_out_documents(params: &mut Value) {
    for block in params["prompt"].as_array_mut().into_iter().flatten() {
        let resource = &block["resource"];
        if let Some(content) = resource["text"].as_str() {
            let words = format!("The file {} is attached:\n{content}", text(&resource["uri"]));
            *block = json!({"type": "text", "text": words});
        }
    }
}

/// Puts the questions that a form's fields hold in place of a message that says nothing.
pub fn ask_in_message(params: &mut Value, question_of: fn(&Value) -> Option<&str>) {
    let fields = params["requestedSchema"]["properties"].as_object().into_iter();
    let questions: Vec<_> = fields.flat_map(|it| it.values()).filter_map(question_of).collect();
    if !questions.is_empty() {
        params["message"] = questions.join(" ").into();
    }
}
