//! `wait`.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use lanes_client::{Client, text, wording};
use lanes_proto::v1::{Task, WaitRequest};

use super::context::{Context, detachable};
use super::exit::Exit;
use super::several::TaskArgs;
use super::{args, output};

/// Wait until tasks have settled, and exit with their outcome
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes wait docs tests && git push
  lanes wait --any --timeout 10m docs tests

Exit codes: 0 completed, 1 failed, 3 timed out, 4 not found, 5 interrupted, cancelled or expired, \
6 session lost, 7 turns are held, 8 the check failed, 9 with --attention a task needs you. A task that was to land gives 0 if it did, 8 if \
its check kept it back, and else 1. Of several tasks, the first that does not give 0 decides.")]
pub struct Wait {
    #[command(flatten)]
    tasks: TaskArgs,
    /// One settled task is enough
    #[arg(long)]
    any: bool,
    /// Return as soon as a task needs you, as for an approval or a question
    #[arg(long)]
    attention: bool,
    /// Give up after this long; the tasks go on
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    timeout: Option<prost_types::Duration>,
}

impl Wait {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let exit = detachable(self.wait(cx)).await?;
        if exit == Exit::Detached {
            output::remark("Detached; the work goes on. `lanes interrupt TASK` stops it.");
        }
        Ok(exit)
    }

    async fn wait(self, cx: &mut Context) -> Result<Exit> {
        let start = Instant::now();
        let timeout = self.timeout.map(Duration::try_from).transpose()?;
        let Self { tasks: TaskArgs { tasks }, any, attention, .. } = self;
        let request = WaitRequest { tasks, any, attention, timeout: None };
        let wait = async |client: &mut Client, request| {
            // A call that is made again after a restart gets only what is left of the time.
            let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            let timeout = left.and_then(|left| left.max(Duration::from_nanos(1)).try_into().ok());
            client.wait(WaitRequest { timeout, ..request }).await
        };
        let response = cx.scheduler.call(wait, request).await?;
        cx.print(&response, |response| {
            let is_named = |task: &Task| response.tasks.iter().any(|named| named.id == task.id);
            let below = response.in_need.iter().filter(|task| !is_named(task));
            response.tasks.iter().chain(below).map(summary).collect()
        });
        if response.timed_out {
            output::remark("lanes: the wait timed out; the work goes on");
            return Ok(Exit::TimedOut);
        }
        if response.in_need.iter().any(|task| !task.settled || task.approvals > 0) {
            return Ok(Exit::NeedsYou);
        }
        let mut exits = response.tasks.iter().filter(|task| task.settled).map(Exit::of_settled);
        let is_early = !any && response.tasks.iter().any(|task| !task.settled);
        let otherwise = if is_early { Exit::NeedsYou } else { Exit::Done };
        Ok(exits.find(|&exit| exit != Exit::Done).unwrap_or(otherwise))
    }
}

fn summary(task: &Task) -> String {
    let state = output::task_colour(task).apply_to(wording::standing(task));
    let next = match Exit::of_settled(task) {
        _ if task.approvals > 0 => format!("; `{}`", wording::answering_command(task)),
        _ if task.held > 0 => format!("\n  {}", wording::held(task)),
        Exit::Done => String::new(),
        _ if !task.settled => String::new(),
        _ => format!("; see `lanes show {}`", text::word(&task.name)),
    };
    format!("{}: {state}{next}\n", text::inline(&task.name))
}
