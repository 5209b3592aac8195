//! `POST /v1/messages`, which Claude speaks.

use serde_json::{Value, json};

use super::request::{Message, items};
use super::script::{Ending, Reply};

pub fn read(body: &Value) -> Vec<Message> {
    let mut history = Message::spoken(&Value::Null, &body["system"]);
    for message in items(&body["messages"]) {
        let content = &message["content"];
        for block in content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice) {
            match block["type"].as_str() {
                Some("tool_use") => history.push(Message::tool_call(&block["input"])),
                Some("tool_result") => history.push(Message::tool_result(&block["content"])),
                _ => history.extend(Message::spoken(&message["role"], block)),
            }
        }
    }
    history
}

/// The reply as one body, and as events.
pub fn write(reply: &Reply) -> (Value, Vec<Value>) {
    // Each block whole, as it starts, and the delta between the two.
    let text = reply.text.iter().map(|text| {
        let block = |text: &str| json!({"type": "text", "text": text});
        (block(text), block(""), json!({"type": "text_delta", "text": text}))
    });
    let call = reply.call.iter().map(|call| {
        let block = |input: &Value| {
            json!({"type": "tool_use", "id": call.id, "name": call.tool.name, "input": input})
        };
        let delta = json!({"type": "input_json_delta", "partial_json": call.arguments.to_string()});
        (block(&call.arguments), block(&json!({})), delta)
    });
    let usage =
        json!({"input_tokens": 100, "cache_read_input_tokens": reply.cached, "output_tokens": 10});
    let mut message = json!({
        "id": super::id("msg"), "type": "message", "role": "assistant", "model": "scripted",
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    let mut content = Vec::new();
    for (index, (whole, start, delta)) in text.chain(call).enumerate() {
        content.push(whole);
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": start}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    let stop = match reply.ending {
        Ending::Limit => "max_tokens",
        Ending::Filtered => "refusal",
        _ if reply.call.is_some() => "tool_use",
        _ => "end_turn",
    };
    if reply.ending == Ending::Cut {
        events.pop_if(|event| event["type"] == "content_block_stop");
    } else {
        events.extend([
            json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]);
    }
    message["content"] = content.into();
    message["stop_reason"] = stop.into();
    (message, events)
}
