//! `close`, `rm` and `prune`: putting settled tasks away.

use anyhow::Result;
use clap::Args;
use lanes_client::{Client, text};
use lanes_proto::v1::{Environment, PruneRequest, RemoveRequest, RemoveResponse, TaskRequest};

use super::args;
use super::context::Context;
use super::exit::Exit;
use super::output;
use super::several::TaskArgs;

/// End a task's lane and print its session id, for use in the harness itself
#[derive(Args)]
pub struct Close {
    #[command(flatten)]
    tasks: TaskArgs,
}

/// Delete the record of a settled task; the harness keeps its own session
#[derive(Args)]
pub struct Rm {
    #[command(flatten)]
    tasks: TaskArgs,
    /// Also discard held turns, and a worktree's uncommitted or unmerged work
    #[arg(short, long)]
    force: bool,
}

/// Delete the records of tasks that settled long ago
#[derive(Args)]
#[command(after_help = "Example:\n  lanes prune --older-than 7d --dry-run")]
pub struct Prune {
    /// How long ago [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    older_than: Option<prost_types::Duration>,
    /// Also discard held turns, and a worktree's uncommitted or unmerged work
    #[arg(short, long)]
    force: bool,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

impl Close {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let close = async |cx: &mut Context, task| {
            let task = cx
                .scheduler
                .call(Client::close, TaskRequest { task, ..TaskRequest::default() })
                .await?;
            if !cx.json {
                let (name, harness) = (text::word(&task.name), text::inline(&task.harness));
                let session = match task.session_id.is_empty() {
                    true => "It has no session.".into(),
                    false => format!("Its {harness} session is free:"),
                };
                output::remark(format!("Closed {name}; `lanes send {name}` reopens it. {session}"));
            }
            cx.print(&task, |task| text::inline(&task.session_id));
            Ok(Exit::Done)
        };
        self.tasks.each(cx, close).await
    }
}

impl Rm {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut gone = Vec::new();
        let remove = async |cx: &mut Context, task| {
            // A child has gone with its parent.
            if gone.contains(&task) {
                return Ok(Exit::Done);
            }
            let request = RemoveRequest {
                task,
                force: self.force,
                environment: Some(Environment::current()),
            };
            let response = cx.scheduler.call_once(Client::remove, request).await?;
            cx.print(&response, |response| account(response, "removed"));
            gone.extend(response.removed);
            Ok(Exit::Done)
        };
        self.tasks.each(cx, remove).await
    }
}

impl Prune {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let Self { older_than, force, dry_run } = self;
        let response = cx
            .scheduler
            .call(
                Client::prune,
                PruneRequest {
                    older_than,
                    force,
                    dry_run,
                    environment: Some(Environment::current()),
                },
            )
            .await?;
        let verb = if dry_run { "would remove" } else { "removed" };
        cx.print(&response, |response| account(response, verb));
        Ok(Exit::Done)
    }
}

fn account(RemoveResponse { removed, kept }: &RemoveResponse, verb: &str) -> String {
    if removed.is_empty() && kept.is_empty() {
        return "No task settled that long ago; --older-than sets the age.".into();
    }
    let removed = removed.iter().map(|name| format!("{verb} {}\n", text::inline(name)));
    removed.chain(kept.iter().map(|why| format!("kept: {}\n", text::inline(why)))).collect()
}
