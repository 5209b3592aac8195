//! `shell`: an ACP agent that runs each prompt as a command.

mod command;
mod state;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::state::Session;
use crate::acp::{self};
use lane_harnesses::wire::{INTERNAL_ERROR, METHOD_NOT_FOUND};

struct Agent {
    folder: PathBuf,
    session: Option<Session>,
    /// Dropping the sender cancels the command.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// Serves one client on stdio. `folder` keeps each session's working directory.
pub async fn serve(folder: PathBuf) -> Result<()> {
    let mut agent = Agent { folder: std::path::absolute(folder)?, session: None, running: None };
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let mut frames = Vec::new();
        acp::frames(&line, |frame| frames.push(frame));
        for frame in frames {
            agent.receive(&frame).await;
        }
    }
    agent.cancel().await;
    Ok(())
}

impl Agent {
    async fn receive(&mut self, frame: &Value) {
        let (id, params) = (&frame["id"], &frame["params"]);
        let result = match frame["method"].as_str() {
            Some("session/cancel") => return self.cancel().await,
            None => return,
            _ if id.is_null() => return,
            Some("initialize") => Ok(json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "shell", "version": env!("CARGO_PKG_VERSION")},
                "agentCapabilities": {"loadSession": true},
                "authMethods": [],
            })),
            Some("session/new") => self.open(params, None),
            Some("session/load") => {
                self.open(params, Some(params["sessionId"].as_str().unwrap_or("")))
            }
            Some("session/prompt") => match self.prompt(id.clone(), params) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            Some(_) => return refuse(id, METHOD_NOT_FOUND, "Method not found"),
        };
        respond(id, result);
    }

    fn open(&mut self, params: &Value, id: Option<&str>) -> Result<Value> {
        let home = PathBuf::from(params["cwd"].as_str().context("`cwd` is missing")?);
        let session = match id {
            Some(id) => Session::load(&self.folder, id, home)?,
            None => Session::create(&self.folder, home)?,
        };
        Ok(json!({"sessionId": self.session.insert(session).id}))
    }

    fn prompt(&mut self, id: Value, params: &Value) -> Result<()> {
        let session = self.session.clone().filter(|session| params["sessionId"] == session.id);
        let session = session.context("That session is not open")?;
        let busy = self.running.as_ref().is_some_and(|(_, task)| !task.is_finished());
        ensure!(!busy, "A command is running already");
        let blocks = params["prompt"].as_array().context("`prompt` is missing")?;
        let texts: Option<Vec<_>> = blocks.iter().map(|block| block["text"].as_str()).collect();
        let text = texts.context("The shell takes a command, and no files")?.join("\n");
        let script = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (cancel, cancelled) = oneshot::channel();
        let turn = async move { respond(&id, turn(&session, &script, cancelled).await) };
        self.running = Some((cancel, tokio::spawn(turn)));
        Ok(())
    }

    async fn cancel(&mut self) {
        if let Some((cancel, task)) = self.running.take() {
            drop(cancel);
            let _ = task.await;
        }
    }
}

async fn turn(session: &Session, script: &str, cancelled: oneshot::Receiver<()>) -> Result<Value> {
    let update = |update: Value| {
        let params = json!({"sessionId": session.id, "update": update});
        send(json!({"method": "session/update", "params": params}));
    };
    let call = format!("command-{:08x}", fastrand::u32(..));
    update(json!({
        "sessionUpdate": "tool_call",
        "toolCallId": call,
        "title": script.trim().lines().next(),
        "kind": "execute",
        "status": "in_progress",
        "rawInput": {"command": script},
    }));
    let say = |text: &str| {
        let content = json!({"type": "text", "text": text});
        update(json!({"sessionUpdate": "agent_message_chunk", "content": content}));
    };
    let ended = command::run(session, script, cancelled, say).await;
    let succeeded = matches!(ended, Ok(Some(status)) if status.success());
    let status = if succeeded { "completed" } else { "failed" };
    update(json!({"sessionUpdate": "tool_call_update", "toolCallId": call, "status": status}));
    match ended? {
        None => Ok(json!({"stopReason": "cancelled"})),
        Some(_) if succeeded => Ok(json!({"stopReason": "end_turn"})),
        Some(status) => bail!("The command {}", crate::driver::adapter::ending(status)),
    }
}

fn respond(id: &Value, result: Result<Value>) {
    match result {
        Ok(result) => send(json!({"id": id, "result": result})),
        Err(error) => refuse(id, INTERNAL_ERROR, &format!("{error:#}")),
    }
}

fn refuse(id: &Value, code: i64, message: &str) {
    send(json!({"id": id, "error": {"code": code, "message": message}}));
}

/// Blocks while the client does not read, which holds the command back too.
fn send(message: Value) {
    // A client that is gone has closed stdin as well, and that ends the agent.
    let _ = std::io::stdout().write_all(&acp::encode(message));
}
