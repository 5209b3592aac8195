//! Calls a tool of the first MCP server that the client handed over with the session.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::session::Session;
use super::wire::frame;

#[derive(Deserialize)]
struct Server {
    command: String,
    args: Vec<String>,
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

/// Starts the server for this one call; gives the call's success and text.
pub fn call(session: &Session, tool: &str, arguments: &Value) -> Result<(bool, String)> {
    let server = session.mcp_servers.get(0).context("the session has no MCP server")?;
    let server = Server::deserialize(server)?;
    let mut child = Command::new(server.command)
        .args(server.args)
        .envs(server.env.into_iter().map(|variable| (variable.name, variable.value)))
        .current_dir(&session.cwd)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut input = child.stdin.take().context("no stdin")?;
    let mut lines = BufReader::new(child.stdout.take().context("no stdout")?).lines();
    let mut response = |id: u8| {
        for line in &mut lines {
            let message: Value = serde_json::from_str(&line?)?;
            if message["id"] == id && message["method"].is_null() {
                return Ok(message);
            }
        }
        bail!("the MCP server closed its output")
    };

    let client = json!({"name": "scripted-agent", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    input.write_all(&frame(json!({"id": 1, "method": "initialize", "params": params})))?;
    response(1)?;
    input.write_all(&frame(json!({"method": "notifications/initialized"})))?;
    let params = json!({"name": tool, "arguments": arguments});
    input.write_all(&frame(json!({"id": 2, "method": "tools/call", "params": params})))?;
    let reply = response(2)?;
    drop(input);
    child.wait()?;

    if let Some(message) = reply["error"]["message"].as_str() {
        return Ok((false, message.into()));
    }
    let blocks = reply["result"]["content"].as_array().into_iter().flatten();
    let text = blocks.filter_map(|block| block["text"].as_str()).collect();
    Ok((reply["result"]["isError"] != true, text))
}
