//! An MCP server on stdio with one tool, `greet`, which answers with `$GREETING`. With `$ASK`, it
//! first asks that in a form, and adds the answer's `name` and secret `word`.

use std::{env, io};

use serde_json::{Value, json};

fn main() -> anyhow::Result<()> {
    // The call that waits for the form's answer.
    let mut call = Value::Null;
    for line in io::stdin().lines() {
        let message: Value = serde_json::from_str(&line?)?;
        let id = &message["id"];
        let mut reply = match (message["method"].as_str(), env::var("ASK")) {
            _ if id.is_null() => continue,
            (Some("initialize"), _) => json!({"id": id, "result": {
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }}),
            (Some("tools/list"), _) => json!({"id": id, "result": {"tools": [{
                "name": "greet", "description": "Greets.",
                "inputSchema": {"type": "object", "properties": {}},
            }]}}),
            (Some("tools/call"), Ok(question)) => {
                call = id.clone();
                form(&question)
            }
            (Some("tools/call"), Err(_)) => greeting(id, &Value::Null)?,
            (Some(_), _) => {
                json!({"id": id, "error": {"code": -32601, "message": "Method not found"}})
            }
            (None, _) => greeting(&call, &message["result"]["content"])?,
        };
        reply["jsonrpc"] = "2.0".into();
        println!("{reply}");
    }
    Ok(())
}

fn form(question: &str) -> Value {
    let properties =
        json!({"name": {"type": "string"}, "word": {"type": "string", "format": "password"}});
    json!({"id": "form", "method": "elicitation/create", "params": {
        "message": question,
        "requestedSchema": {"type": "object", "properties": properties},
    }})
}

fn greeting(call: &Value, answer: &Value) -> anyhow::Result<Value> {
    let mut words = vec![env::var("GREETING")?];
    words.extend(["name", "word"].into_iter().filter_map(|key| Some(answer[key].as_str()?.into())));
    Ok(json!({"id": call, "result": {"content": [{"type": "text", "text": words.join(" ")}]}}))
}
