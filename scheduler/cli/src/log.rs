//! `log`.

use anyhow::Result;
use clap::Args;
use console::style;
use lanes_client::{CallError, stream, text, wording};
use lanes_proto::Word;
use lanes_proto::json::to_json;
use lanes_proto::v1::{ReadTranscriptRequest, Task, Turn, TurnKind};
use tonic::Status;

use super::args::{self, TaskArg};
use super::context::Context;
use super::exit::Exit;
use super::output;
use super::screen::{Screen, Stream};
use super::transcript::{Detail, Printer};

/// Print a task's whole transcript so far, with its set-up and its checks
///
/// It has prompts, thoughts, diffs, all tool output and a failed agent's last errors.
#[derive(Args)]
pub struct Log {
    #[command(flatten)]
    task: TaskArg,
    /// Only this turn
    #[arg(long, value_name = "N", value_parser = args::turn, group = "only")]
    turn: Option<u32>,
    /// Only the latest check
    #[arg(long, group = "only")]
    check: bool,
    /// Only the latest set-up
    #[arg(long, group = "only")]
    setup: bool,
}

impl Log {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let task = cx.scheduler.whole_task(&self.task.task).await?;
        if self.turn.is_none_or(|turn| turn == task.turn) {
            cx.opened_task(&task).await;
        }
        let numbers = match self.turn {
            Some(turn) => vec![turn],
            None if self.check => vec![latest(&task, TurnKind::Check, "check")?],
            None if self.setup => vec![latest(&task, TurnKind::Setup, "set-up")?],
            None => in_order(&task),
        };
        let mut screen = Screen::new();
        for (index, seq) in numbers.into_iter().enumerate() {
            if index > 0 && !cx.json {
                screen.write(Stream::Out, "\n");
            }
            let turn = print_turn(cx, &mut screen, &task, seq).await?;
            if !cx.json {
                print_outcome(&mut screen, &task, &turn);
            }
        }
        Ok(Exit::Done)
    }
}

fn latest(task: &Task, kind: TurnKind, noun: &str) -> Result<u32> {
    let job = task.jobs.iter().rfind(|job| job.kind() == kind);
    let none = || CallError(Status::not_found(format!("{} has run no {noun}", task.name)));
    Ok(job.ok_or_else(none)?.seq)
}

/// The turns by number, each after the jobs that came before its start.
fn in_order(task: &Task) -> Vec<u32> {
    let mut jobs = task.jobs.iter().peekable();
    let mut numbers = Vec::new();
    for turn in &task.turns {
        let comes_first = |job: &&Turn| match turn.started() {
            Some(start) => job.started().is_some_and(|earlier| earlier <= start),
            None => job.kind() == TurnKind::Setup,
        };
        while let Some(job) = jobs.next_if(comes_first) {
            numbers.push(job.seq);
        }
        numbers.push(turn.seq);
    }
    numbers.extend(jobs.map(|job| job.seq));
    numbers
}

async fn print_turn(cx: &Context, screen: &mut Screen, task: &Task, seq: u32) -> Result<Turn> {
    let request =
        ReadTranscriptRequest { task: task.id.clone(), turn: seq, cursor: 0, follow: false };
    let mut pages = stream::transcript(&cx.scheduler, request);
    let mut printer = Printer::new(Detail::Everything);
    let mut turn = Turn::default();
    while let Some(page) = pages.message().await? {
        let is_first = turn.seq == 0;
        turn = page.turn.unwrap_or(turn);
        // Nobody typed these prompts.
        if is_first && !cx.json && (turn.is_job() || turn.kind() == TurnKind::Repair) {
            let heading = style(format!("[{}]", wording::subject(&turn))).dim();
            screen.line(Stream::Out, &heading.to_string());
        }
        for entry in page.entries {
            if cx.json {
                let mut entry = to_json(&entry);
                entry["turn"] = seq.into();
                entry["kind"] = turn.kind().word().into();
                output::json(&entry);
            } else {
                printer.show(screen, entry);
            }
        }
        screen.flush();
    }
    Ok(turn)
}

fn print_outcome(screen: &mut Screen, task: &Task, turn: &Turn) {
    let outcome = output::colour(turn.state()).apply_to(wording::outcome(&task.name, turn));
    screen.line(Stream::Out, &outcome.to_string());
    if let Some(errors) = wording::last_errors(turn) {
        screen.line(Stream::Out, "The agent's last errors:");
        screen.line(Stream::Out, &text::indent(&errors, "  "));
    }
}
