//! `check`.

use std::collections::VecDeque;
use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use console::Style;
use lanes_client::{Client, text, wording};
use lanes_proto::v1::{CheckState, Environment, Task, TaskRequest};

use super::context::{Context, detachable};
use super::course::Course;
use super::exit::Exit;
use super::output;
use super::several::TaskArgs;

/// Run tasks' checks again, on their files as they are now
#[derive(Args)]
#[command(after_help = "\
A failure does not go back to the agent.

Exit codes: 0 passed, 8 failed or called off, 1 refused, 4 not found. Of several tasks, the first \
that did not pass decides.")]
pub struct Check {
    #[command(flatten)]
    tasks: TaskArgs,
    /// Return once the request is stored; `lanes wait` gives the verdict
    #[arg(short, long)]
    detach: bool,
}

impl Check {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let exit = detachable(self.check(cx)).await?;
        if exit == Exit::Detached {
            output::remark("Detached; the check goes on. `lanes wait TASK` gives its verdict.");
        }
        Ok(exit)
    }

    async fn check(self, cx: &mut Context) -> Result<Exit> {
        let began = SystemTime::now();
        // All are queued before any is followed, so that they run side by side.
        let mut answers = VecDeque::new();
        for task in self.tasks.tasks.clone() {
            let environment = Some(Environment::current());
            let request = TaskRequest { task, environment, ..TaskRequest::default() };
            answers.push_back(cx.scheduler.call(Client::run_check, request).await);
        }
        let follow = async |cx: &mut Context, _| {
            let Some(mut task) = answers.pop_front().transpose()? else { return Ok(Exit::Done) };
            if !self.detach {
                task = Course::in_outline(cx, &task, began).settle(cx).await?.clone();
            }
            cx.print(&task, verdict);
            let has_passed = task.check.is_some_and(|check| check.state() == CheckState::Passed);
            Ok(if has_passed || self.detach { Exit::Done } else { Exit::CheckFailed })
        };
        self.tasks.each(cx, follow).await
    }
}

fn verdict(task: &Task) -> String {
    let outcome = task.check.as_ref().map(wording::check_outcome).unwrap_or_default();
    let style = match task.check.as_ref().map(|check| check.state()) {
        Some(CheckState::Running) => Style::new(),
        Some(CheckState::Passed) => Style::new().green(),
        _ => Style::new().red(),
    };
    format!("{}: {}", text::inline(&task.name), style.apply_to(outcome))
}
