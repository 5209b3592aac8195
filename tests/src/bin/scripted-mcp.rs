//! An MCP server on stdio with one tool, `greet`, which answers with `$GREETING`.

use std::{env, io};

use serde_json::{Value, json};

fn main() -> anyhow::Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = match request["method"].as_str() {
            _ if request["id"].is_null() => continue,
            Some("initialize") => json!({
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }),
            Some("tools/list") => json!({"tools": [{
                "name": "greet", "description": "Greets.",
                "inputSchema": {"type": "object", "properties": {}},
            }]}),
            Some("tools/call") => {
                json!({"content": [{"type": "text", "text": env::var("GREETING")?}]})
            }
            _ => {
                let error = json!({"code": -32601, "message": "Method not found"});
                println!("{}", json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
                continue;
            }
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }
    Ok(())
}
