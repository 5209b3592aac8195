//! `attach`, `log`, `result` and `diff`: what a task said and did.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::Args;
use console::{Style, style};
use lanes_client::{Client, stream, text, wording};
use lanes_proto::json::to_json;
use lanes_proto::v1::{
    Environment, GetResultRequest, ReadTranscriptRequest, State, Task, TaskRequest, Turn,
    WaitingFor,
};

use super::args::{self, TaskArg};
use super::context::{Context, detachable};
use super::exit::Exit;
use super::follow::{self, View};
use super::output;
use super::screen::{Screen, Stream};
use super::transcript::{Detail, Printer};

/// Follow a task's current turn from its start, and those queued behind it
#[derive(Args)]
pub struct Attach {
    #[command(flatten)]
    task: TaskArg,
}

/// Print a task's whole transcript so far
#[derive(Args)]
pub struct Log {
    #[command(flatten)]
    task: TaskArg,
    /// Only this turn
    #[arg(long, value_name = "N", value_parser = args::turn)]
    turn: Option<u32>,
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

/// Print what changed in a task's checkout since it started
#[derive(Args)]
#[command(after_help = "Example:\n  lanes diff docs | git apply")]
pub struct Diff {
    #[command(flatten)]
    task: TaskArg,
}

impl Attach {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut task = cx.scheduler.task(&self.task.task).await?;
        cx.opened_task(&task).await;
        let view = if cx.json { View::JsonLines } else { View::Text };
        let exit = detachable(async {
            loop {
                let turn = follow::follow(cx, &task, task.turn, view).await?;
                let exit = follow::conclude(&task, &turn);
                if exit == Exit::Held || follow::was_shut_down(&turn) || cx.home.is_inside_lane() {
                    return Ok(exit);
                }
                task = cx.scheduler.task(&task.id).await?;
                if task.turn == turn.seq {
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

impl Log {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let task = cx.scheduler.whole_task(&self.task.task).await?;
        if self.turn.is_none_or(|turn| turn == task.turn) {
            cx.opened_task(&task).await;
        }
        let turns = match self.turn {
            Some(turn) => vec![turn],
            None => task.turns.iter().map(|turn| turn.seq).collect(),
        };
        let mut screen = Screen::new();
        for (index, seq) in turns.into_iter().enumerate() {
            if index > 0 && !cx.json {
                screen.write(Stream::Out, "\n");
            }
            let turn = print_turn(cx, &mut screen, &task, seq).await?;
            if !cx.json {
                let outcome = wording::outcome(&task.name, &turn);
                let outcome = output::colour(turn.state()).apply_to(outcome);
                screen.line(Stream::Out, &outcome.to_string());
                if let Some(errors) = wording::last_errors(&turn) {
                    screen.line(Stream::Out, "The agent's last errors:");
                    screen.line(Stream::Out, &text::indent(&errors, "  "));
                }
            }
        }
        Ok(Exit::Done)
    }
}

async fn print_turn(cx: &Context, screen: &mut Screen, task: &Task, seq: u32) -> Result<Turn> {
    let request =
        ReadTranscriptRequest { task: task.id.clone(), turn: seq, cursor: 0, follow: false };
    let mut pages = stream::transcript(&cx.scheduler, request);
    let mut printer = Printer::new(Detail::Everything);
    let mut turn = Turn::default();
    while let Some(page) = pages.message().await? {
        for entry in page.entries {
            if cx.json {
                let mut entry = to_json(&entry);
                entry["turn"] = seq.into();
                output::json(&entry);
            } else {
                printer.show(screen, entry);
            }
        }
        screen.flush();
        turn = page.turn.unwrap_or(turn);
    }
    Ok(turn)
}

impl ShowResult {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = GetResultRequest { task: self.task.task, turn: self.turn.unwrap_or(0) };
        let result = cx.scheduler.call(Client::get_result, request).await?;
        let turn = result.turn.clone().unwrap_or_default();
        cx.opened_turn(&result.task, &turn).await;
        cx.print(&result, wording::result);
        if result.truncated {
            output::remark("The turn's output passed 32 MiB, and its middle is not kept.");
        }
        if turn.state() != State::Completed {
            output::remark(wording::outcome(&result.task, &turn));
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

impl Diff {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        if cx.is_read_by_person() {
            let task = cx.scheduler.task(&self.task.task).await?;
            cx.opened_task(&task).await;
        }
        let environment = Some(Environment::current());
        let request = TaskRequest { task: self.task.task, environment, ..Default::default() };
        let mut diff = cx.scheduler.call(Client::get_diff, request).await?;
        if cx.json {
            // JSON cannot hold its bytes, and `patch` says the same.
            diff.raw_patch.clear();
            output::json(&to_json(&diff));
        } else if io::stdout().is_terminal() {
            output::line(text::visible_patch(&diff).lines().map(coloured).collect::<String>());
        } else if diff.raw_patch.is_empty() {
            output::write(&diff.patch);
        } else {
            output::write_bytes(&diff.raw_patch);
        }
        if diff.patch.is_empty() && diff.remarks.is_empty() && !cx.json {
            output::remark("Nothing changed.");
        }
        for remark in &diff.remarks {
            output::remark(text::inline(remark));
        }
        if !diff.others.is_empty() {
            let others = text::inline(&diff.others.join(", "));
            output::remark(format!("This may hold edits by others in the checkout: {others}."));
        }
        if diff.truncated {
            output::remark("lanes: the patch passed 32 MiB and was cut; use git in the checkout");
            return Ok(Exit::Failed);
        }
        Ok(Exit::Done)
    }
}

fn coloured(line: &str) -> String {
    let colour = match line.as_bytes().first() {
        Some(b'+') => Style::new().green(),
        Some(b'-') => Style::new().red(),
        Some(b'@') => Style::new().cyan(),
        Some(b' ') => Style::new(),
        _ => return format!("{}\n", style(line).bold()),
    };
    format!("{}\n", colour.apply_to(line))
}
