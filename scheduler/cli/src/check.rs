//! `check`.

use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use clap_complete::ArgValueCandidates;
use lanes_client::{Client, text, wording};
use lanes_proto::v1::{CheckState, Environment, Task, TaskRequest, WaitResponse};

use super::context::{Context, detachable};
use super::course::Course;
use super::exit::Exit;
use super::{complaint, completions, output};

/// Run tasks' checks again, on their files as they are now
#[derive(Args)]
#[command(after_help = "\
A failure does not go back to the agent.

Exit codes: 0 passed, 8 failed, 5 called off, 1 refused, 4 not found. Of several tasks, the first \
that did not pass decides.")]
pub struct Check {
    /// Names, ids or unique id prefixes
    #[arg(value_name = "TASK", required = true, add = ArgValueCandidates::new(completions::tasks))]
    tasks: Vec<String>,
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
        let follows = !self.detach && !cx.home.is_inside_lane();
        // All are queued before any is followed, so that they run side by side.
        let mut answers = Vec::new();
        for task in self.tasks {
            let environment = Some(Environment::current());
            let request = TaskRequest { task, environment, ..TaskRequest::default() };
            answers.push(cx.scheduler.call(Client::run_check, request).await);
        }
        if let [Err(_)] = answers[..] {
            return Err(answers.remove(0).unwrap_err());
        }
        let (mut tasks, mut exits) = (Vec::new(), Vec::new());
        for answer in answers {
            match answer {
                Err(refusal) => exits.push(complaint::report(&refusal, false)),
                Ok(mut task) => {
                    if follows {
                        task = Course::in_outline(cx, &task, began).settle(cx).await?.clone();
                        exits.push(exit(&task));
                    }
                    if !cx.json {
                        output::line(verdict(&task));
                    }
                    tasks.push(task);
                }
            }
        }
        cx.print(&WaitResponse { tasks, timed_out: false }, |_| String::new());
        Ok(exits.into_iter().find(|&exit| exit != Exit::Done).unwrap_or(Exit::Done))
    }
}

fn exit(task: &Task) -> Exit {
    match &task.check {
        Some(check) if check.state() == CheckState::Passed => Exit::Done,
        Some(check) if check.state() == CheckState::Failed => Exit::CheckFailed,
        _ => Exit::Interrupted,
    }
}

fn verdict(task: &Task) -> String {
    let outcome = task.check.as_ref().map(wording::check_outcome).unwrap_or_default();
    let style = match exit(task) {
        Exit::Done => console::Style::new().green(),
        Exit::CheckFailed => console::Style::new().red(),
        _ => console::Style::new(),
    };
    format!("{}: {}", text::inline(&task.name), style.apply_to(outcome))
}
