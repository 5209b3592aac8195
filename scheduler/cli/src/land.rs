//! `land`.

use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use clap_complete::ArgValueCandidates;
use lanes_client::{Client, text, wording};
use lanes_proto::v1::{Environment, LandRequest, LandingState, Task};

use super::context::{Context, detachable};
use super::course::Course;
use super::exit::Exit;
use super::several::TaskArgs;
use super::{complaint, completions, output};

/// Put tasks' work on a branch, each only once its check has passed there
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes land sha docs retry
  lanes land -d docs --into release -m 'Document the public API'

Each task in turn is committed, rebased on the branch and checked, and only then does the branch \
move. A conflict or a failed check goes back to the agent, within its repairs. A task that is still \
at work lands when it has finished. Only tasks with a worktree land. Nothing is pushed.

Exit codes: 0 all landed, 8 one was kept back by its check, 4 not found, and else 1.")]
pub struct Land {
    #[command(flatten)]
    tasks: TaskArgs,
    /// The branch to land on [default: the one that each worktree started from]
    #[arg(long, value_name = "BRANCH", value_parser = NonEmptyStringValueParser::new())]
    #[arg(add = ArgValueCandidates::new(completions::branches))]
    into: Option<String>,
    /// The message for what is uncommitted [default: the start of the task's first prompt]
    #[arg(short, long)]
    message: Option<String>,
    /// Also land a task whose last turn did not complete; its check must still pass
    #[arg(long)]
    force: bool,
    /// Return once the request is stored; `lanes wait` gives the outcomes
    #[arg(short, long)]
    detach: bool,
}

impl Land {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let exit = detachable(self.land(cx)).await?;
        if exit == Exit::Detached {
            output::remark("Detached; the landing goes on. `lanes interrupt TASK` calls one off.");
        }
        Ok(exit)
    }

    async fn land(self, cx: &mut Context) -> Result<Exit> {
        let began = SystemTime::now();
        let request = LandRequest {
            tasks: self.tasks.tasks,
            into: self.into.unwrap_or_default(),
            message: self.message.unwrap_or_default(),
            force: self.force,
            environment: Some(Environment::current()),
        };
        let mut response = cx.scheduler.call(Client::land, request).await?;
        let mut exits = Vec::new();
        for refusal in &response.refused {
            output::remark(complaint::line(refusal));
            exits.push(Exit::Failed);
        }
        for task in &mut response.tasks {
            if !self.detach {
                *task = Course::in_outline(cx, task, began).settle(cx).await?.clone();
                exits.push(task.landing.as_ref().map_or(Exit::Failed, Exit::of_landing));
            }
            if !cx.json {
                output::line(outcome(task));
            }
        }
        cx.print(&response, |_| String::new());
        let worst = [Exit::CheckFailed, Exit::Failed].into_iter().find(|exit| exits.contains(exit));
        Ok(worst.unwrap_or(Exit::Done))
    }
}

fn outcome(task: &Task) -> String {
    let name = text::inline(&task.name);
    let Some(landing) = &task.landing else {
        return format!("{name}: did not land: the landing was called off");
    };
    let said = output::task_colour(task).apply_to(wording::landing(landing).replace('\n', "\n  "));
    if landing.state() != LandingState::Landed {
        return format!("{name}: {said}");
    }
    let size = task.changes.map(|changes| format!(" ({})", wording::changed_files(&changes)));
    let remarks: String =
        text::clean(&landing.message).lines().map(|line| format!("\n  {line}")).collect();
    format!("{name}: {said}{}{remarks}", size.unwrap_or_default())
}
