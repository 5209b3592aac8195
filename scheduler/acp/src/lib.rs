//! Lanes as an ACP agent on standard input and output. A session is a task, and nothing is kept
//! here: all that an editor sees is read from the scheduler.
//!
//! The messages are the protocol's own types, but the connection is not its SDK's, which queues
//! without bound what an editor has not read.

mod agent;
mod asks;
mod editor;
mod error;
mod listing;
mod mcp;
mod options;
mod prompt;
mod retelling;
mod session;
mod wire;

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result};
use lanes_proto::v1::SubmitRequest;
use lanes_setup::home::Home;
use tokio::task::LocalSet;

use self::agent::Agent;
use self::editor::Editor;

/// How long an editor's last requests have, once it has closed its side.
const PARTING: Duration = Duration::from_secs(2);

/// Serves one editor until it goes away. Each new task starts from `settings`.
pub async fn serve(home: Home, settings: SubmitRequest) -> Result<()> {
    let (editor, outbox) = Editor::new();
    let listening = async {
        Agent::new(home, settings, editor).listen().await?;
        tokio::time::sleep(PARTING).await;
        Ok(())
    };
    let conversation = async {
        tokio::select! {
            heard = listening => heard,
            written = wire::write(outbox) => written,
        }
    };
    match LocalSet::new().run_until(conversation).await {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        ended => ended.context("cannot talk to the editor"),
    }
}
