//! `retry`.

use anyhow::Result;
use clap::Args;
use clap_complete::ArgValueCandidates;
use lanes_client::{Client, text, wording};
use lanes_proto::v1::{Environment, RetryRequest, RetryResponse, State, SubmitResponse};

use super::args::BudgetFlags;
use super::context::Context;
use super::exit::Exit;
use super::{complaint, completions, output};

/// Continue a turn that did not complete, and then run what was held behind it
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes retry docs && lanes wait docs
  lanes retry --failed
  lanes retry docs --max-cost 10

The agent is told to go on with its request, in the same conversation and with your present \
environment. A prompt that never reached it is sent, and a `shell` command is run again. Tasks that \
were held because they run --after this one wait for it again.")]
pub struct Retry {
    /// Names, ids or unique id prefixes
    #[arg(value_name = "TASK", required_unless_present = "failed")]
    #[arg(add = ArgValueCandidates::new(completions::tasks))]
    tasks: Vec<String>,
    /// Every agent's task that failed or lost its lane, and needs you or did in the last 24 hours
    #[arg(long, conflicts_with = "tasks")]
    failed: bool,
    #[command(flatten)]
    budget: BudgetFlags,
}

impl Retry {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = RetryRequest {
            tasks: self.tasks,
            failed: self.failed,
            budget: self.budget.given(),
            max_memory_bytes: self.budget.memory(),
            environment: Some(Environment::current()),
        };
        let response = cx.scheduler.call_once(Client::retry, request).await?;
        cx.print(&response, |response| match *response == RetryResponse::default() {
            true => "No task has failed lately.".to_owned(),
            false => response.retried.iter().map(account).collect(),
        });
        response.skipped.iter().for_each(|why| output::remark(text::clean(why)));
        response.refused.iter().for_each(|why| output::remark(complaint::line(why)));
        Ok(if response.refused.is_empty() { Exit::Done } else { Exit::Failed })
    }
}

fn account(SubmitResponse { task, turn, .. }: &SubmitResponse) -> String {
    let task = task.clone().unwrap_or_default();
    let said = match turn {
        Some(turn) if turn.state() == State::Queued => {
            format!(
                "turn {} will continue turn {}: {}",
                turn.seq,
                turn.continues,
                wording::explanation(turn)
            )
        }
        Some(turn) => format!("turn {} continues turn {}", turn.seq, turn.continues),
        None => match wording::budget(&task.budget.unwrap_or_default()) {
            bounds if bounds.is_empty() => wording::task_state(&task),
            bounds => format!("{}, and bound to {bounds}", wording::task_state(&task)),
        },
    };
    format!("{}: {said}\n", text::inline(&task.name))
}
