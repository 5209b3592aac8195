//! `ls`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use console::{Style, Term, truncate_str};
use lanes_proto::json::to_json;
use lanes_proto::v1::{LaneState, ListTasksRequest, State, Task, WatchRequest, WatchResponse};
use tokio::time::sleep;

use super::context::{Context, detachable};
use super::exit::Exit;
use super::table::{Cell, Table};
use super::{output, text, wording};
use lanes_client::Client;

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
        let page_size = if self.all { 1000 } else { limit as u32 + 10 };
        let mut request = ListTasksRequest { page_size, page_token: String::new() };
        let mut tasks = HashMap::new();
        loop {
            let page = cx.call(Client::list_tasks, request).await?;
            tasks.extend(page.tasks.into_iter().map(|task| (task.id.clone(), task)));
            let has_enough = tasks.values().filter(|task| task.settled).count() > limit;
            if page.next_page_token.is_empty() || has_enough {
                break;
            }
            request = ListTasksRequest {
                page_size: page_size.max(200),
                page_token: page.next_page_token,
            };
        }
        let listing = Listing::new(&tasks, limit);
        if cx.json {
            output::json(&listing.json())
        } else {
            output::line(listing.table())
        }
        Ok(Exit::Done)
    }
}

async fn watch(cx: &mut Context, limit: usize) -> Result<Exit> {
    let terminal = Term::stdout();
    let redraws = terminal.is_term() && !cx.json;
    let mut tasks = HashMap::new();
    loop {
        let mut changes = cx.call(Client::watch, WatchRequest::default()).await?;
        let ended = loop {
            tokio::select! {
                message = changes.message() => match message {
                    Ok(Some(change)) => apply(&mut tasks, change),
                    ended => break ended.err(),
                },
                () = sleep(Duration::from_secs(1)), if redraws => {}
            }
            let listing = Listing::new(&tasks, limit);
            match (cx.json, redraws) {
                (true, _) => output::json(&listing.json()),
                (_, true) => redraw(&terminal, &listing.table()),
                _ => output::write(&format!("{}\n\n", listing.table().trim_end())),
            }
        };
        cx.recover(ended).await?;
    }
}

fn apply(tasks: &mut HashMap<String, Task>, change: WatchResponse) {
    if change.snapshot {
        tasks.clear();
    }
    tasks.extend(change.tasks.into_iter().map(|task| (task.id.clone(), task)));
    for activity in change.activities {
        if let Some(task) = tasks.get_mut(&activity.id) {
            task.activity = activity.activity;
            task.last_activity_time = activity.last_activity_time;
        }
    }
    for id in &change.removed {
        tasks.remove(id);
    }
}

/// Draws over the last frame, which flickers less than clearing it first.
fn redraw(terminal: &Term, table: &str) {
    let (rows, columns) = terminal.size();
    let lines = table.lines().take(usize::from(rows).saturating_sub(1));
    let lines = lines.map(|line| format!("\x1b[K{}\n", truncate_str(line, columns.into(), "…")));
    output::write(&format!("\x1b[H{}\x1b[J", lines.collect::<String>()));
}

/// The tasks to show, in order, each with its depth in its tree.
struct Listing<'a> {
    rows: Vec<(usize, &'a Task)>,
    has_more: bool,
}

impl<'a> Listing<'a> {
    fn new(all: &'a HashMap<String, Task>, settled_limit: usize) -> Self {
        let mut tasks: Vec<_> = all.values().collect();
        tasks.sort_by_key(|&task| {
            // Work in progress keeps its place while it changes.
            let time = if task.settled { task.update_time } else { task.create_time };
            (urgency(task), Reverse(time.map(|time| (time.seconds, time.nanos))), &task.id)
        });
        let mut settled = 0;
        tasks.retain(|task| {
            settled += usize::from(task.settled);
            !task.settled || settled <= settled_limit
        });

        let shown: HashSet<_> = tasks.iter().map(|task| &task.id).collect();
        let parent =
            |task: &Task| all.get(&task.parent).filter(|parent| shown.contains(&parent.id));
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for &task in &tasks {
            children.entry(&task.parent).or_default().push(task);
        }
        // A tree stands where its most urgent task would.
        let (mut rows, mut placed) = (Vec::new(), HashSet::new());
        for &task in &tasks {
            let root =
                std::iter::successors(Some(task), |&task| parent(task)).last().unwrap_or(task);
            let mut stack = Vec::from_iter(placed.insert(&root.id).then_some((0, root)));
            while let Some((depth, task)) = stack.pop() {
                rows.push((depth, task));
                let below = children.get(&task.id).into_iter().flatten().rev();
                stack.extend(below.map(|&child| (depth + 1, child)));
            }
        }
        Self { rows, has_more: settled > settled_limit }
    }

    fn json(&self) -> serde_json::Value {
        let tasks = self.rows.iter().map(|&(_, task)| {
            let mut task = to_json(task);
            if let Some(fields) = task.as_object_mut() {
                fields.retain(|name, _| !["turns", "children", "notes"].contains(&name.as_str()));
            }
            task
        });
        tasks.collect()
    }

    fn table(&self) -> String {
        let mut table = Table::new(["TASK", "STATE", "HARNESS", "TURN", "ACTIVE", "ABOUT"]);
        for &(depth, task) in &self.rows {
            let branch = if depth == 0 { String::new() } else { "  ".repeat(depth - 1) + "└ " };
            let times = [task.last_activity_time, task.update_time].into_iter().flatten();
            table.row([
                format!("{branch}{}", task.name).into(),
                Cell::styled(wording::task_state(task), wording::colour(task.state())),
                (&task.harness).into(),
                task.turn.into(),
                text::ago(times.max_by_key(|time| time.seconds)).into(),
                about(task),
            ]);
        }
        let more = if self.has_more { "There are older tasks: `lanes ls --all`." } else { "" };
        table.or("No tasks yet. `lanes run 'PROMPT'` starts one.") + more
    }
}

fn urgency(task: &Task) -> u8 {
    match task {
        Task { approvals: 1.., .. } => 0,
        Task { held: 1.., .. } => 1,
        Task { settled: false, .. } => 2,
        _ => 3,
    }
}

/// What the person must do or is waiting for, or else what the task is about.
fn about(task: &Task) -> Cell {
    let name = text::word(&task.name);
    let needs_you = |text| Cell::styled(text, Style::new().yellow());
    match task.lane_state() {
        _ if task.approvals > 0 => needs_you(format!("lanes approve {name}")),
        _ if task.held > 0 => needs_you(format!("lanes resume {name}, or cancel")),
        _ if task.state() == State::Queued => (&task.waiting_detail).into(),
        LaneState::AfterTurn => format!("(still working) {}", task.title).into(),
        LaneState::Background => format!("(left a process running) {}", task.title).into(),
        _ => (&task.title).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_rises_with_the_child_that_needs_a_person() {
        let task = |id: &str, parent: &str, settled, approvals| {
            let task = Task { id: id.into(), parent: parent.into(), ..Task::default() };
            (task.id.clone(), Task { settled, approvals, ..task })
        };
        let tasks = HashMap::from([
            task("a-done", "", true, 0),
            task("b-done", "", true, 0),
            task("busy", "", false, 0),
            task("parent", "", false, 0),
            task("calm", "parent", false, 0),
            task("needy", "parent", false, 1),
        ]);
        let listing = Listing::new(&tasks, 1);
        let rows: Vec<_> = listing.rows.iter().map(|(depth, task)| (*depth, &*task.id)).collect();
        assert_eq!(rows, [(0, "parent"), (1, "needy"), (1, "calm"), (0, "busy"), (0, "a-done")]);
        assert!(listing.has_more);
    }
}
