//! `attach` and `result`: what a task is saying, and what it said last.

use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use lanes_client::text::Cleaner;
use lanes_client::{Client, Rest, text, wording};
use lanes_proto::v1::{GetResultRequest, State, TurnResult, WaitingFor};

use super::args::{self, TaskArg};
use super::context::{Context, detachable};
use super::course::Course;
use super::exit::Exit;
use super::follow::{self, View};
use super::output;

/// Follow a task's current turn from its start, then those queued behind it and its check
#[derive(Args)]
pub struct Attach {
    #[command(flatten)]
    task: TaskArg,
}

/// Print a turn's final message; with --json also its tool calls, plan, files and usage
#[derive(Args)]
pub struct ShowResult {
    #[command(flatten)]
    task: TaskArg,
    /// The turn [default: the last that started]
    #[arg(long, value_name = "N", value_parser = args::turn)]
    turn: Option<u32>,
}

impl Attach {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let began = SystemTime::now();
        let mut task = cx.scheduler.task(&self.task.task).await?;
        cx.opened_task(&task).await;
        let view = if cx.json { View::JsonLines } else { View::Text };
        let exit = detachable(async {
            loop {
                let mut course = Course::new(&task, view, began);
                let turn = course.follow_turn(cx, task.turn).await?;
                let exit = course.conclude(cx, &turn).await?;
                if exit == Exit::Held || follow::was_shut_down(&turn) || cx.home.is_inside_lane() {
                    return Ok(exit);
                }
                task = cx.scheduler.task(&task.id).await?;
                if [turn.seq, turn.continues].contains(&task.turn) || course.outcome().is_some() {
                    cx.opened_task(&task).await;
                    return Ok(exit);
                }
            }
        })
        .await?;
        if exit == Exit::Detached {
            follow::say_detached(&task);
        }
        Ok(exit)
    }
}

impl ShowResult {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = GetResultRequest { task: self.task.task, turn: self.turn.unwrap_or(0) };
        let (result, rest) = fetch(cx, request).await?;
        let turn = result.turn.clone().unwrap_or_default();
        cx.opened_turn(&result.task, &turn).await;
        print(cx, &result, rest).await?;
        if result.truncated {
            output::remark("The turn's output passed 32 MiB, and its middle is not kept.");
        }
        if turn.state() != State::Completed {
            output::remark(wording::outcome(&result.task, &turn));
        }
        if let Some(check) = result.check.as_ref().filter(|check| check.failed) {
            let outcome = wording::check_outcome(check);
            output::remark(format!("{}: {outcome}", text::inline(&result.task)));
        }
        if turn.waiting_for() == WaitingFor::Held {
            return Ok(Exit::Failed);
        }
        if !turn.state().is_final() {
            let name = text::word(&result.task);
            output::remark(match cx.home.is_inside_lane() {
                true => "It has not ended. End your turn; you will be woken.".into(),
                false => format!("It has not ended; `lanes wait {name}` waits for that."),
            });
            return Ok(Exit::Failed);
        }
        Ok(Exit::of_state(turn.state()))
    }
}

/// As much of a result as [`print`] needs.
pub async fn fetch(
    cx: &mut Context,
    request: GetResultRequest,
) -> Result<(TurnResult, Option<Rest>)> {
    Ok(match cx.json {
        true => (cx.scheduler.call(Client::get_result, request).await?, None),
        false => cx.scheduler.result(request).await.map(|(start, rest)| (start, Some(rest)))?,
    })
}

/// Prints the final message as it comes, and as [`output::line`] would; or all of it as JSON.
pub async fn print(cx: &Context, result: &TurnResult, rest: Option<Rest>) -> Result<()> {
    let Some(mut rest) = rest else {
        cx.print(result, wording::result);
        return Ok(());
    };
    let mut cleaner = Cleaner::default();
    let mut piece = Some(wording::reports(result) + &result.final_message);
    // Line ends are held back until words follow them.
    let (mut line_ends, mut has_words) = (0, false);
    while let Some(text) = piece {
        let text = cleaner.feed(&text);
        let words = text.trim_end_matches('\n');
        if !words.is_empty() {
            output::write(&"\n".repeat(line_ends));
            output::write(words);
            (line_ends, has_words) = (0, true);
        }
        line_ends += text.len() - words.len();
        piece = rest.next().await?;
    }
    if has_words {
        output::write("\n");
    }
    Ok(())
}
