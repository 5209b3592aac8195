//! `POST /v1beta/models/MODEL:streamGenerateContent` and `:generateContent`, which Gemini speaks.

use serde_json::{Value, json};

use super::request::{Message, items};
use super::script::{Ending, Reply};

/// Copies into the body what the other APIs have there, and this one in the end of its path.
pub fn with_path(mut body: Value, model_and_verb: &str) -> Value {
    let (model, verb) = model_and_verb.split_once(':').unwrap_or_default();
    body["model"] = model.into();
    body["stream"] = (verb == "streamGenerateContent").into();
    body
}

pub fn read(body: &Value) -> Vec<Message> {
    let mut history = Message::spoken(&Value::Null, &body["systemInstruction"]["parts"]);
    for content in items(&body["contents"]) {
        let role = if content["role"] == "model" { &json!("assistant") } else { &content["role"] };
        for part in items(&content["parts"]) {
            if let Some(call) = part.get("functionCall") {
                history.push(Message::tool_call(&call["args"]));
            } else if let Some(result) = part.pointer("/functionResponse/response") {
                let output = result.get("output").unwrap_or(&result["error"]);
                history.push(Message::tool_result(output));
            } else {
                history.extend(Message::spoken(role, part));
            }
        }
    }
    history
}

/// The reply as one body, and as events.
pub fn write(reply: &Reply) -> (Value, Vec<Value>) {
    let text = reply.text.iter().map(|text| json!({"text": text}));
    let call = reply.call.iter().map(|call| {
        json!({"functionCall": {"id": call.id, "name": call.tool.name, "args": call.arguments}})
    });
    let parts: Value = text.chain(call).collect();
    let mut body = json!({
        "responseId": super::id("resp"),
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}],
    });
    let finish = match reply.ending {
        Ending::Normal => Some("STOP"),
        Ending::Limit => Some("MAX_TOKENS"),
        Ending::Filtered => Some("SAFETY"),
        Ending::Cut => None,
    };
    if let Some(finish) = finish {
        body["candidates"][0]["finishReason"] = finish.into();
        body["usageMetadata"] = json!({
            "promptTokenCount": 100 + reply.cached, "cachedContentTokenCount": reply.cached,
            "candidatesTokenCount": 10, "totalTokenCount": 110 + reply.cached,
        });
    }
    (body.clone(), vec![body])
}

/// The body of an error.
pub fn error(status: u16, message: &str) -> Value {
    let name = match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        429 => "RESOURCE_EXHAUSTED",
        503 => "UNAVAILABLE",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": name}})
}
