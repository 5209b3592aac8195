//! `ls`.

mod filter;
mod rows;

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use console::{Term, truncate_str};
use lanes_client::board::{Board, Listing};
use lanes_client::{self as client, stream};
use lanes_proto::json::to_json;
use lanes_proto::v1::{ListTasksRequest, TaskFilter};
use tokio::time::{Instant, sleep, sleep_until};

use self::filter::Filter;
use super::context::{Context, detachable};
use super::exit::Exit;
use super::output;

const SETTLED_IN_TABLE: usize = 20;
const SETTLED_IN_JSON: usize = 50;
const QUEUED_IN_TABLE: u32 = 100;
/// The least time between two listings of a watch.
const RELIST_GAP: Duration = Duration::from_millis(250);

/// List tasks, with those that need you first
#[derive(Args)]
#[command(after_help = "\
Filters combine. Examples:
  lanes ls --here --since 12h
  lanes ls --state failed,check_failed
  lanes ls --grep 'retry backoff' --touched src/http")]
pub struct Ls {
    /// Keep the list up to date until Ctrl-C
    #[arg(short, long, conflicts_with = "all")]
    watch: bool,
    /// Every task, not only the latest settled and the first 100 queued
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

/// What is listed, and how.
struct View {
    request: ListTasksRequest,
    limit: usize,
    json: bool,
}

impl Ls {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let limit = match (self.all, cx.json) {
            (true, _) => usize::MAX,
            (_, true) => SETTLED_IN_JSON,
            _ => SETTLED_IN_TABLE,
        };
        let filter = Some(self.filter.request()?).filter(|it| *it != TaskFilter::default());
        let queued_limit = if self.all || cx.json { 0 } else { QUEUED_IN_TABLE };
        let request = ListTasksRequest {
            filter,
            queued_limit,
            last_words: true,
            ..ListTasksRequest::default()
        };
        let view = View { request, limit, json: cx.json };
        if self.watch {
            return detachable(view.watch(cx)).await;
        }
        let board = view.load(cx).await?;
        let listing = board.listing(limit);
        if cx.json {
            output::json(&json(&listing))
        } else {
            output::line(view.table(&listing))
        }
        Ok(Exit::Done)
    }
}

impl View {
    async fn load(&self, cx: &mut Context) -> Result<Board> {
        Board::load_with(self.request.clone(), self.limit, async |request| {
            cx.scheduler.call(client::Client::list_tasks, request).await
        })
        .await
    }

    /// As [`Self::load`], but it starts no scheduler: after `lanes shutdown` a watch must not.
    async fn reload(&self, cx: &Context) -> Option<Board> {
        let mut client = client::client(client::running(&cx.home).await?);
        let list = async |request| Ok(client.list_tasks(request).await?.into_inner());
        Board::load_with(self.request.clone(), self.limit, list).await.ok()
    }

    /// `Watch` has neither filters nor agents' words. For those it only says when to list again.
    async fn watch(&self, cx: &mut Context) -> Result<Exit> {
        let terminal = Term::stdout();
        let redraws = terminal.is_term() && !self.json;
        let relists = !self.json || self.request.filter.is_some();
        // A filter that is refused is told of now.
        let mut board = if relists { self.load(cx).await? } else { Board::default() };
        let mut changes = stream::watch(&cx.scheduler, Vec::new());
        let mut has_snapshot = false;
        let mut is_stale = false;
        let mut next_listing = Instant::now();
        loop {
            tokio::select! {
                change = changes.message() => {
                    let Some(change) = change? else { return Ok(Exit::Done) };
                    has_snapshot = true;
                    if relists && (change.snapshot || !change.tasks.is_empty() || !change.removed.is_empty()) {
                        is_stale = true;
                        continue;
                    }
                    board.apply(change);
                }
                () = sleep_until(next_listing), if is_stale => {
                    let listed = self.reload(cx).await;
                    next_listing = Instant::now() + RELIST_GAP;
                    let Some(listed) = listed else { continue };
                    (board, is_stale) = (listed, false);
                }
                () = sleep(Duration::from_secs(1)), if redraws && has_snapshot => {}
            }
            let listing = board.listing(self.limit);
            match (self.json, redraws) {
                (true, _) => output::json(&json(&listing)),
                (_, true) => redraw(&terminal, &self.table(&listing)),
                _ => output::write(&format!("{}\n\n", self.table(&listing).trim_end())),
            }
        }
    }

    fn table(&self, listing: &Listing) -> String {
        let (none, more) = match &self.request.filter {
            Some(filter) => (filter::nothing_found(filter), "Older tasks match too: add `--all`."),
            None => (
                "No tasks yet. `lanes run 'PROMPT'` starts one.".to_owned(),
                "There are older tasks: `lanes ls --all`.",
            ),
        };
        let more = match listing.queued_left_out {
            0 if listing.has_more => more.to_owned(),
            0 => String::new(),
            queued => format!("And {queued} more queued: `lanes ls --all`."),
        };
        match listing.rows.is_empty() {
            true => none,
            false => rows::table(listing) + &more,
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
            fields
                .retain(|name, _| !["turns", "jobs", "children", "notes"].contains(&name.as_str()));
        }
        task
    });
    tasks.collect()
}
