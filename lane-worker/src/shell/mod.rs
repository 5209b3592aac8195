//! `shell`: an ACP agent that runs each prompt as a command.

mod command;
mod state;

use std::io::Write;
use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    self as schema, ContentBlock, SessionUpdate, StopReason, ToolCallStatus,
};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::state::Session;
use crate::{acp, exit};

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
        let id = &frame["id"];
        let params = &frame["params"];
        let result = match frame["method"].as_str() {
            Some("session/cancel") => return self.cancel().await,
            None => return,
            _ if id.is_null() => return,
            Some("initialize") => Ok(json!(introduction())),
            Some("session/new") => self.open(params, None),
            Some("session/load") => {
                self.open(params, Some(params["sessionId"].as_str().unwrap_or("")))
            }
            Some("session/prompt") => match self.prompt(id.clone(), params) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            Some(_) => return respond(id, Err(schema::Error::method_not_found())),
        };
        respond(id, result.map_err(refusal));
    }

    fn open(&mut self, params: &Value, id: Option<&str>) -> Result<Value> {
        let home = PathBuf::from(params["cwd"].as_str().context("`cwd` is missing")?);
        let session = match id {
            Some(id) => Session::load(&self.folder, id, home)?,
            None => Session::create(&self.folder, home)?,
        };
        let response = match id {
            Some(_) => json!(schema::LoadSessionResponse::new()),
            None => json!(schema::NewSessionResponse::new(session.id.clone())),
        };
        self.session = Some(session);
        Ok(response)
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

fn introduction() -> schema::InitializeResponse {
    schema::InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(schema::Implementation::new("shell", env!("CARGO_PKG_VERSION")))
        .agent_capabilities(schema::AgentCapabilities::new().load_session(true))
}

async fn turn(
    session: &Session,
    script: &str,
    cancelled: oneshot::Receiver<()>,
) -> Result<Value, schema::Error> {
    let update = |update: SessionUpdate| {
        let params = schema::SessionNotification::new(session.id.clone(), update);
        send(json!({"method": "session/update", "params": params}));
    };
    let id = format!("command-{:08x}", fastrand::u32(..));
    let call = schema::ToolCall::new(id.clone(), script.trim().lines().next().unwrap_or_default())
        .kind(schema::ToolKind::Execute)
        .status(ToolCallStatus::InProgress)
        .raw_input(json!({"command": script}));
    update(SessionUpdate::ToolCall(call));
    let say = |text: &str| {
        let content = ContentBlock::Text(schema::TextContent::new(text));
        update(SessionUpdate::AgentMessageChunk(schema::ContentChunk::new(content)));
    };
    let ended = command::run(session, script, cancelled, say).await;
    let succeeded = matches!(ended, Ok(Some(status)) if status.success());
    let status = if succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
    let fields = schema::ToolCallUpdateFields::new().status(status);
    update(SessionUpdate::ToolCallUpdate(schema::ToolCallUpdate::new(id, fields)));
    match ended.map_err(refusal)? {
        None => Ok(json!(schema::PromptResponse::new(StopReason::Cancelled))),
        Some(_) if succeeded => Ok(json!(schema::PromptResponse::new(StopReason::EndTurn))),
        Some(status) => {
            let error = refusal(anyhow::anyhow!("The command {}", exit::ending(status)));
            Err(error.data(json!({"exitStatus": exit::number(status)})))
        }
    }
}

fn refusal(cause: anyhow::Error) -> schema::Error {
    let mut error = schema::Error::internal_error();
    error.message = format!("{cause:#}");
    error
}

fn respond(id: &Value, result: Result<Value, schema::Error>) {
    match result {
        Ok(result) => send(json!({"id": id, "result": result})),
        Err(error) => send(json!({"id": id, "error": error})),
    }
}

/// Blocks while the client does not read, which holds the command back too.
fn send(message: Value) {
    // A client that is gone has closed stdin as well, and that ends the agent.
    let _ = std::io::stdout().write_all(&acp::encode(message));
}
