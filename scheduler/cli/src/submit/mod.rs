//! `run`, `send`, `fork` and `handoff`: the verbs that queue a turn.

mod questions;
mod task_flags;
mod turn_flags;

use anyhow::{Context as _, Result};
use clap::Args;
use lanes_client::Client;
use lanes_proto::v1::{Environment, SendRequest};

use self::questions::submit;
pub use self::task_flags::TaskFlags;
use self::turn_flags::TurnFlags;
use super::args::{self, TaskArg};
use super::context::Context;
use super::exit::Exit;
use super::prompt;

/// Start a task and follow its first turn
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes run 'Fix the flaky test'
  lanes run -d -a codex -n docs --worktree 'Document the public API'
  lanes run -d -n sha --check 'cargo test' 'Move to SHA-256'
  lanes run -q - < prompt.md > answer.md
  lanes run -a shell --after docs --in docs 'cargo test'

A project's .lanes.toml gives the defaults for --worktree, --harness, --setup, --check and \
--repairs. With a check, `run` follows the task until its verdict, and exits 8 if that is a failure.")]
pub struct Run {
    /// What to do, or - to read it from standard input
    prompt: String,
    #[command(flatten)]
    turn: TurnFlags,
    #[command(flatten)]
    task: TaskFlags,
    /// Continue one of the harness's own sessions; `lanes sessions` lists them
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

/// Send a task a further prompt, in the same conversation
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes send docs 'Now add examples'
  lanes send docs --model opus 'Now the hard part'
  lanes send docs --now 'Stop: leave the README alone'")]
pub struct Send {
    #[command(flatten)]
    task: TaskArg,
    /// What to do, or - to read it from standard input
    prompt: String,
    /// Interrupt the running turn and run this one next
    #[arg(long)]
    now: bool,
    /// Keep the running agent and the environment that it has, even if yours differs
    #[arg(long)]
    keep_env: bool,
    #[command(flatten)]
    options: args::OptionFlags,
    #[command(flatten)]
    turn: TurnFlags,
}

/// Try another way from a settled task's conversation and files, in a worktree of its own
#[derive(Args)]
#[command(after_help = "Example:\n  lanes fork cache -n cache-lru 'Try an LRU instead'")]
#[command(mut_args = |flag| match FIXED_IN_A_FORK.contains(&flag.get_id().as_str()) {
    true => flag.hide(true),
    false => flag,
})]
pub struct Fork {
    #[command(flatten)]
    from: TaskArg,
    /// What to do, or - to read it from standard input
    prompt: String,
    #[command(flatten)]
    turn: TurnFlags,
    #[command(flatten)]
    task: TaskFlags,
}

const FIXED_IN_A_FORK: [&str; 7] =
    ["harness", "directory", "in_task", "worktree", "no_worktree", "base", "shared"];

/// Start a new task with a settled one's instructions, result and changed files as its context
#[derive(Args)]
#[command(after_help = "Example:\n  lanes handoff docs -a claude 'Review this work'")]
pub struct Handoff {
    #[command(flatten)]
    from: TaskArg,
    /// What to do next, or - to read it from standard input
    prompt: Option<String>,
    #[command(flatten)]
    turn: TurnFlags,
    #[command(flatten)]
    task: TaskFlags,
}

impl Run {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut request = self.task.request(&self.turn)?;
        request.prompt = Some(prompt::read(&self.prompt, &self.turn.files)?);
        match self.session {
            Some(session) => request.session_id = session,
            None if request.directory.is_empty() && request.in_task.is_empty() => {
                request.directory = args::directory(None)?;
            }
            None => {}
        }
        self.turn.queue(cx, async |cx| submit(cx, request).await).await
    }
}

impl Fork {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut request = self.task.request(&self.turn)?;
        request.fork_of = self.from.task;
        request.prompt = Some(prompt::read(&self.prompt, &self.turn.files)?);
        self.turn.queue(cx, async |cx| submit(cx, request).await).await
    }
}

impl Handoff {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut request = self.task.request(&self.turn)?;
        request.handoff_from = self.from.task;
        if self.prompt.is_some() || !self.turn.files.is_empty() {
            let text = self.prompt.context("say what the agent should do with the files")?;
            request.prompt = Some(prompt::read(&text, &self.turn.files)?);
        }
        self.turn.queue(cx, async |cx| submit(cx, request).await).await
    }
}

impl Send {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = SendRequest {
            task: self.task.task,
            prompt: Some(prompt::read(&self.prompt, &self.turn.files)?),
            environment: Some(Environment::current()),
            request_id: self.turn.request_id(),
            ttl: self.turn.ttl,
            now: self.now,
            keep_environment: self.keep_env,
            options: self.options.given(),
        };
        self.turn.queue(cx, async |cx| cx.scheduler.call_traced(Client::send, request).await).await
    }
}
