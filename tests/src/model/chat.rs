//! `POST /v1/chat/completions`, which Pi, OpenCode and Hermes speak.

use serde_json::{Value, json};

use super::request::{Message, items};
use super::script::{Ending, Reply};

pub fn read(body: &Value) -> Vec<Message> {
    let read = |message: &Value| {
        if message["role"] == "tool" {
            return vec![Message::tool_result(&message["content"])];
        }
        let calls = items(&message["tool_calls"]).iter();
        let mut parts = Message::spoken(&message["role"], &message["content"]);
        parts.extend(calls.map(|call| Message::tool_call(&call["function"]["arguments"])));
        parts
    };
    items(&body["messages"]).iter().flat_map(read).collect()
}

/// The reply as one body, and as events.
pub fn write(reply: &Reply) -> (Value, Vec<Value>) {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if let Some(call) = &reply.call {
        let function = json!({"name": call.tool.name, "arguments": call.arguments.to_string()});
        message["tool_calls"] =
            json!([{"index": 0, "id": call.id, "type": "function", "function": function}]);
    }
    let finish = match reply.ending {
        Ending::Limit => "length",
        Ending::Filtered => "content_filter",
        _ if reply.call.is_some() => "tool_calls",
        _ => "stop",
    };
    let usage = json!({
        "prompt_tokens": 100 + reply.cached, "prompt_tokens_details": {"cached_tokens": reply.cached},
        "completion_tokens": 10, "total_tokens": 110 + reply.cached,
    });
    let id = super::id("chatcmpl");
    let body = |object: &str, choice: Value, usage: &Value| {
        json!({
            "id": id, "object": object, "created": 0, "model": "scripted",
            "choices": [choice], "usage": usage,
        })
    };
    let chunk = |delta: &Value, finish: Option<&str>, usage: &Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        body("chat.completion.chunk", choice, usage)
    };
    let mut events = vec![chunk(&message, None, &Value::Null)];
    if reply.ending != Ending::Cut {
        events.push(chunk(&json!({}), Some(finish), &usage));
    }
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    (body("chat.completion", choice, &usage), events)
}
