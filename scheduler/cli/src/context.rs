//! What every verb is given: the home, the output format, and the scheduler.

use anyhow::Result;
use lanes_client::Connection;
use lanes_proto::json::to_json;
use lanes_proto::v1::{Attention, Cause, State, Task, Turn, TurnRequest};
use lanes_setup::home::Home;
use tokio::signal::unix::{SignalKind, signal};

use super::exit::Exit;
use super::output;

pub struct Context {
    pub home: Home,
    pub json: bool,
    pub scheduler: Connection,
}

impl Context {
    pub fn new(home: Home, json: bool) -> Self {
        Self { scheduler: Connection::new(home.clone()), home, json }
    }

    /// Prints the message with `--json`, and otherwise the text, which must be clean.
    pub fn print<M: prost::Name>(&self, message: &M, text: impl FnOnce(&M) -> String) {
        if self.json { output::json(&to_json(message)) } else { output::line(text(message)) }
    }

    /// As [`Self::print`], for an array.
    pub fn print_all<M: prost::Name>(&self, messages: &[M], text: impl FnOnce(&[M]) -> String) {
        match self.json {
            true => output::json(&messages.iter().map(to_json).collect()),
            false => output::line(text(messages)),
        }
    }

    /// Neither a program nor an agent.
    pub fn is_read_by_person(&self) -> bool {
        !self.json && !self.home.is_inside_lane()
    }

    /// This command opens the task, so its failure no longer needs attention.
    pub async fn opened_task(&mut self, task: &Task) {
        if matches!(
            task.attention(),
            Attention::Failed | Attention::CheckFailed | Attention::NotLanded
        ) {
            self.mark_seen(&task.id, task.turn).await;
        }
    }

    /// As [`Self::opened_task`], for a command that shows one turn.
    pub async fn opened_turn(&mut self, task: &str, turn: &Turn) {
        let fell_short = turn.state().is_final() && turn.state() != State::Completed;
        if fell_short && turn.cause() != Cause::User {
            self.mark_seen(task, turn.seq).await;
        }
    }

    /// Reading must work even when nothing can be stored, so a failure here is not told.
    async fn mark_seen(&mut self, task: &str, turn: u32) {
        if self.is_read_by_person()
            && let Ok(client) = self.scheduler.client().await
        {
            let _ = client.mark_seen(TurnRequest { task: task.into(), turn }).await;
        }
    }
}

/// Does the work, unless Ctrl-C comes first.
pub async fn detachable(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    tokio::select! {
        biased;
        _ = ctrl_c.recv() => Ok(Exit::Detached),
        exit = work => exit,
    }
}
