//! `ls`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use console::{Style, Term, truncate_str};
use lanes_client::board::{Board, Listing};
use lanes_client::{stream, text, wording};
use lanes_proto::json::to_json;
use lanes_proto::v1::{Attention, LaneState, State, Task};
use tokio::time::sleep;

use super::context::{Context, detachable};
use super::exit::Exit;
use super::output;
use super::table::{Cell, Table};

const SETTLED_IN_TABLE: usize = 20;
const SETTLED_IN_JSON: usize = 50;

/// List tasks, with those that need you first
#[derive(Args)]
pub struct Ls {
    /// Keep the list up to date until Ctrl-C
    #[arg(short, long, conflicts_with = "all")]
    watch: bool,
    /// Every settled task, not only the latest
    #[arg(long)]
    all: bool,
}

impl Ls {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let limit = match (self.all, cx.json) {
            (true, _) => usize::MAX,
            (_, true) => SETTLED_IN_JSON,
            _ => SETTLED_IN_TABLE,
        };
        if self.watch {
            return detachable(watch(cx, limit)).await;
        }
        let board = Board::load(&mut cx.scheduler, limit).await?;
        let listing = board.listing(limit);
        if cx.json {
            output::json(&json(&listing))
        } else {
            output::line(table(&listing))
        }
        Ok(Exit::Done)
    }
}

async fn watch(cx: &mut Context, limit: usize) -> Result<Exit> {
    let terminal = Term::stdout();
    let redraws = terminal.is_term() && !cx.json;
    let mut changes = stream::watch(&cx.scheduler, Vec::new());
    let mut board = Board::default();
    let mut has_snapshot = false;
    loop {
        tokio::select! {
            change = changes.message() => {
                let Some(change) = change? else { return Ok(Exit::Done) };
                board.apply(change);
                has_snapshot = true;
            }
            () = sleep(Duration::from_secs(1)), if redraws && has_snapshot => {}
        }
        let listing = board.listing(limit);
        match (cx.json, redraws) {
            (true, _) => output::json(&json(&listing)),
            (_, true) => redraw(&terminal, &table(&listing)),
            _ => output::write(&format!("{}\n\n", table(&listing).trim_end())),
        }
    }
}

/// Draws over the last frame, which flickers less than clearing it first.
fn redraw(terminal: &Term, table: &str) {
    let (rows, columns) = terminal.size();
    let lines = table.lines().take(usize::from(rows).saturating_sub(1));
    let lines = lines.map(|line| format!("\x1b[K{}\n", truncate_str(line, columns.into(), "…")));
    output::write(&format!("\x1b[H{}\x1b[J", lines.collect::<String>()));
}

fn json(listing: &Listing) -> serde_json::Value {
    let tasks = listing.rows.iter().map(|&(_, task)| {
        let mut task = to_json(task);
        if let Some(fields) = task.as_object_mut() {
            fields.retain(|name, _| !["turns", "children", "notes"].contains(&name.as_str()));
        }
        task
    });
    tasks.collect()
}

fn table(listing: &Listing) -> String {
    let mut table = Table::new(["TASK", "STATE", "HARNESS", "TURN", "ACTIVE", "ABOUT"]);
    for &(depth, task) in &listing.rows {
        let branch = if depth == 0 { String::new() } else { "  ".repeat(depth - 1) + "└ " };
        let times = [task.last_activity_time, task.update_time].into_iter().flatten();
        table.row([
            format!("{branch}{}", task.name).into(),
            Cell::styled(wording::task_state(task), output::colour(task.state())),
            (&task.harness).into(),
            task.turn.into(),
            text::ago(times.max_by_key(|time| time.seconds)).into(),
            about(task),
        ]);
    }
    let more = if listing.has_more { "There are older tasks: `lanes ls --all`." } else { "" };
    table.or("No tasks yet. `lanes run 'PROMPT'` starts one.") + more
}

/// What the person must do or is waiting for, or else what the task is about.
fn about(task: &Task) -> Cell {
    let name = text::word(&task.name);
    let needs_you = |text| Cell::styled(text, Style::new().yellow());
    match (task.attention(), task.lane_state()) {
        (Attention::Approval, _) => needs_you(format!("lanes approve {name}")),
        (Attention::Held, _) => needs_you(format!("lanes resume {name}, or cancel")),
        (Attention::Failed | Attention::CheckFailed | Attention::NotLanded, _) => {
            needs_you(format!("lanes show {name}"))
        }
        _ if task.state() == State::Queued => (&task.waiting_detail).into(),
        (_, LaneState::AfterTurn) => format!("(still working) {}", task.title).into(),
        (_, LaneState::Background) => format!("(left a process running) {}", task.title).into(),
        _ => (&task.title).into(),
    }
}
