//! `POST /v1/responses`, which Codex speaks.

use serde_json::{Value, json};

use super::request::{Message, items};
use super::script::{Ending, Reply};

pub fn read(body: &Value) -> Vec<Message> {
    let mut history = Message::spoken(&Value::Null, &body["instructions"]);
    for item in items(&body["input"]) {
        match item["type"].as_str() {
            Some("function_call") => history.push(Message::tool_call(&item["arguments"])),
            Some("function_call_output") => history.push(Message::tool_result(&item["output"])),
            _ => history.extend(Message::spoken(&item["role"], &item["content"])),
        }
    }
    history
}

/// The reply as one body, and as events.
pub fn write(reply: &Reply) -> (Value, Vec<Value>) {
    let id = super::id("resp");
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    let mut output = Vec::new();
    if let Some(text) = &reply.text {
        let id = super::id("msg");
        let item = |content: Value| json!({"type": "message", "id": id, "role": "assistant", "content": content});
        events.extend([
            json!({"type": "response.output_item.added", "item": item(json!([]))}),
            json!({"type": "response.output_text.delta", "item_id": id, "delta": text}),
        ]);
        output.push(item(json!([{"type": "output_text", "text": text}])));
    }
    output.extend(reply.call.iter().map(|call| {
        json!({
            "type": "function_call", "call_id": call.id, "name": call.tool.name,
            "namespace": call.tool.namespace, "arguments": call.arguments.to_string(),
        })
    }));
    let unfinished = events.clone();
    events.extend(output.iter().map(|it| json!({"type": "response.output_item.done", "item": it})));
    let usage = json!({
        "input_tokens": 100 + reply.cached, "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": 10, "total_tokens": 110 + reply.cached,
    });
    let mut response = json!({"id": id, "status": "completed", "output": output, "usage": usage});
    let reason = match reply.ending {
        Ending::Cut => return (response, unfinished),
        Ending::Normal => None,
        Ending::Limit => Some("max_output_tokens"),
        Ending::Filtered => Some("content_filter"),
    };
    if let Some(reason) = reason {
        response["status"] = "incomplete".into();
        response["incomplete_details"] = json!({"reason": reason});
    }
    let last = if reason.is_some() { "response.incomplete" } else { "response.completed" };
    events.push(json!({"type": last, "response": response}));
    (response, events)
}
