//! `show`.

use anyhow::Result;
use clap::Args;
use console::style;
use lanes_client::commands::with_commands;
use lanes_client::{Client, states, text, wording};
use lanes_proto::v1::{
    Checkout, GetTaskRequest, LaneState, Note, Policy, Questions, State, Task, Turn, TurnKind,
    Usage,
};
use lanes_proto::{PORTS_OF_A_TASK, Word, size};

use super::args::TaskArg;
use super::context::Context;
use super::exit::Exit;
use super::output;
use super::table::{Cell, Table};

/// Enough for a full queue and some history.
const TURNS_SHOWN: u32 = 30;

/// Show a task: its state and why, what needs you, and its turns
#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    task: TaskArg,
}

impl Show {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = GetTaskRequest {
            task: self.task.task,
            turn_limit: TURNS_SHOWN,
            before_turn: 0,
            look_afresh: true,
        };
        let mut task = cx.scheduler.call(Client::get_task, request).await?;
        if cx.json {
            cx.scheduler.add_earlier_turns(&mut task, 1).await?;
        }
        cx.opened_task(&task).await;
        let relatives = if cx.json { Vec::new() } else { relatives(cx, &task).await };
        let below = if cx.json { Vec::new() } else { descendants(cx, &task).await };
        cx.print(&task, |task| {
            let sections =
                [present(task), facts(task, relatives), turns(task), children(&below), notes(task)];
            let sections = sections.iter().map(|section| section.trim_end());
            sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
        });
        Ok(Exit::Done)
    }
}

/// Linked tasks by name, or by id where one is gone.
async fn relatives(cx: &mut Context, task: &Task) -> Vec<(&'static str, String)> {
    let links =
        [("Parent", &task.parent), ("Handed from", &task.handoff_from), ("Fork of", &task.fork_of)]
            .into_iter();
    let links = links.chain(task.after.iter().map(|id| ("After", id)));
    let links = links.chain(task.handoff_to.iter().map(|id| ("Handed to", id)));
    let mut named = Vec::new();
    for (label, id) in links.filter(|(_, id)| !id.is_empty()) {
        named.push((
            label,
            cx.scheduler.task(id).await.map_or_else(|_| id.clone(), |task| task.name),
        ));
    }
    named
}

/// Each task below this one, with its depth, in the order of a tree.
async fn descendants(cx: &mut Context, task: &Task) -> Vec<(usize, Task)> {
    let mut ahead: Vec<_> = task.children.iter().rev().map(|child| (0, child.clone())).collect();
    let mut tree = Vec::new();
    while let Some((depth, child)) = ahead.pop() {
        if child.delegate {
            let children =
                cx.scheduler.task(&child.id).await.map(|task| task.children).unwrap_or_default();
            ahead.extend(children.into_iter().rev().map(|child| (depth + 1, child)));
        }
        tree.push((depth, child));
    }
    tree
}

/// The state, why, and what to do next.
fn present(task: &Task) -> String {
    let name = text::word(&task.name);
    let state = output::task_colour(task).apply_to(wording::standing(task));
    let mut lines = Vec::new();
    if let Some(failure) = wording::setup_failure(task) {
        lines.push(failure);
        if task.jobs.last().is_some_and(|job| job.state() == State::Failed) {
            lines.push(format!("`lanes log {name} --setup` has its output."));
        }
    } else if let Some(job) = task.jobs.last().filter(|job| !job.state().is_final()) {
        lines.push(wording::explanation(job));
        lines.extend(progress(job));
    } else if let Some(turn) = task.turns.iter().find(|turn| turn.seq == task.turn) {
        lines.push(wording::explanation(turn));
        lines.extend(wording::where_errors_are(&task.name, turn));
        lines.extend(progress(turn));
    }
    lines.extend(work(task));
    let approvals = task.turns.iter().flat_map(|turn| &turn.approvals);
    lines.extend(approvals.map(with_commands));
    if task.held > 0 {
        lines.push(wording::held(task));
    }
    lines.push(match task.state() {
        _ if task.lane_state() == LaneState::AfterTurn => {
            format!("The agent goes on after its turn; `lanes interrupt {name}` stops it.")
        }
        State::Starting | State::Running | State::SettingUp | State::Checking | State::Landing => {
            format!("`lanes attach {name}` follows it; `lanes interrupt {name}` stops it.")
        }
        State::WaitingForChildren => "It is woken when its children have settled.".into(),
        State::Completed if Exit::of_work(task) != Exit::Done => String::new(),
        State::Completed if states::is_to_land(task) => {
            format!("`lanes diff {name}` shows its work; `lanes land {name}` lands it.")
        }
        State::Completed => {
            format!("`lanes result {name}` prints its answer; `lanes send {name}` goes on.")
        }
        _ => String::new(),
    });
    lines.retain(|line| !line.is_empty());
    let details = text::indent(&lines.join("\n"), "  ");
    format!("{}: {state}\n{details}", style(text::inline(&task.name)).bold())
}

/// Its landing, or else the verdict on a task that has completed.
fn work(task: &Task) -> Vec<String> {
    let name = text::word(&task.name);
    match (&task.landing, &task.check) {
        (Some(landing), _) => {
            let mut lines = vec![text::sentence(&wording::landing(landing))];
            if landing.check_failed {
                lines.push(format!("`lanes log {name} --check` has the check's output."));
            }
            lines
        }
        (None, Some(check)) if task.settled && task.state() == State::Completed => {
            let outcome = text::sentence(&wording::check_outcome(check));
            [outcome].into_iter().chain(wording::check_advice(&task.name, check)).collect()
        }
        _ => Vec::new(),
    }
}

fn progress(turn: &Turn) -> Vec<String> {
    let mut lines = Vec::new();
    if !turn.state().is_final() && turn.last_activity_time.is_some() {
        lines.push(format!("Last activity {}.", text::ago(turn.last_activity_time)));
    }
    lines.extend(turn.open_tools.iter().map(|tool| {
        format!("Tool open for {}: {}", text::age(tool.start_time), text::inline(&tool.title))
    }));
    if let (State::Queued, Some(expiry)) = (turn.state(), turn.expire_time) {
        let left = text::between(Some(std::time::SystemTime::now().into()), Some(expiry));
        lines.push(format!("It is cancelled unless it starts within {left}."));
    }
    lines
}

fn facts(task: &Task, relatives: Vec<(&'static str, String)>) -> String {
    let options = task.options.iter().map(|(key, value)| format!("{key}={value}"));
    let checkout = match (&task.worktree, task.checkout()) {
        (Some(tree), _) if tree.released => {
            format!("given up on landing; the next turn makes a new worktree of {}", tree.origin)
        }
        (Some(tree), _) => format!("branch {} of {}, from {}", tree.branch, tree.origin, tree.base),
        (None, Checkout::Exclusive) => "exclusive: a running turn holds it".into(),
        (None, checkout) => checkout.word(),
    };
    let current = task.turns.iter().find(|turn| turn.seq == task.turn);
    let exit_status = current.and_then(|turn| turn.exit_status);
    let lane = match task.lane {
        0 if task.closed => "none; the task is closed".into(),
        0 => String::new(),
        lane => format!("{lane}, {}", task.lane_state().word()),
    };
    let memory = match (task.footprint, task.max_memory_bytes) {
        (Some(footprint), bound) => wording::memory(footprint.memory_bytes, bound),
        (None, 0) => String::new(),
        (None, bound) => format!("at most {}", size(bound)),
    };
    let verdict = task.check.as_ref().map(|check| {
        let repairs = format!("{} of {}", check.repairs_used, text::count(check.repairs, "repair"));
        format!("{}; {repairs} used", wording::check_state(check))
    });
    let ports = match task.port {
        0 => String::new(),
        first => format!("{first} to {}, from LANES_PORT", first + u32::from(PORTS_OF_A_TASK) - 1),
    };
    let used = |usage: &Option<Usage>| usage.as_ref().map(wording::usage).unwrap_or_default();
    let has_spending_children = task.tree_usage != task.usage;
    let facts = [
        ("Id", task.id.clone()),
        ("Harness", task.harness.clone()),
        ("Options", options.collect::<Vec<_>>().join(" ")),
        ("Directory", task.directory.clone()),
        ("Checkout", checkout),
        ("Changes", task.changes.as_ref().map(wording::changed_files).unwrap_or_default()),
        ("Set-up", task.setup.clone()),
        ("Check", task.check.as_ref().map(|check| check.command.clone()).unwrap_or_default()),
        ("Verdict", verdict.unwrap_or_default()),
        ("Used", used(&task.usage)),
        ("Its tree", if has_spending_children { used(&task.tree_usage) } else { String::new() }),
        ("Budget", wording::budget(&task.budget.unwrap_or_default())),
        ("Ports", ports),
        ("Session", task.session_id.clone()),
        ("Lane", lane),
        ("Memory", memory),
        ("CPU", task.footprint.map(|it| format!("{}%", it.cpu_percent)).unwrap_or_default()),
        ("Approvals", policy(task)),
        (
            "Questions",
            if task.questions() == Questions::Skip { "each is declined" } else { "" }.into(),
        ),
        ("Delegates", if task.delegate { "it may start children" } else { "" }.into()),
        ("Exit status", exit_status.map(|status| status.to_string()).unwrap_or_default()),
        ("Created", text::ago(task.create_time)),
    ];
    let facts = facts.into_iter().chain(relatives).filter(|(_, value)| !value.is_empty());
    let line = |(label, value): (_, String)| {
        format!("{:<13}{}\n", style(label).dim(), text::inline(&value))
    };
    facts.map(line).collect()
}

/// The policy that the task was given, and what comes of it.
fn policy(task: &Task) -> String {
    let meaning = match task.approve() {
        Policy::All if task.never_asks => {
            "every request is allowed, and as a rule this agent never asks"
        }
        _ if task.never_asks => "as a rule this agent never asks; it acts on its own",
        Policy::Unspecified => "what the agent chooses to ask about waits for you",
        Policy::Ask => "every request waits for you",
        Policy::Reads => "reads and searches are allowed; the rest waits for you",
        Policy::All => "every request is allowed",
        Policy::None => "every request is denied",
    };
    match task.approve() {
        Policy::Unspecified => meaning.into(),
        policy => format!("{meaning} (--approve {})", policy.word()),
    }
}

fn turns(task: &Task) -> String {
    let mut table = Table::new(["TURN", "STATE", "STARTED", "TOOK", "PEAK", "PROMPT"]);
    for turn in &task.turns {
        table.row([
            turn.seq.into(),
            Cell::styled(wording::turn_state(turn), output::colour(turn.state())),
            text::ago(turn.start_time).into(),
            text::between(turn.start_time, turn.end_time).into(),
            Some(turn.peak_memory_bytes)
                .filter(|&peak| peak > 0)
                .map(size)
                .unwrap_or_default()
                .into(),
            match turn.kind() {
                TurnKind::Digest => "(digest of its children)".into(),
                _ => (&turn.title).into(),
            },
        ]);
    }
    match task.turns.first() {
        Some(first) if first.seq > 1 => format!("{table}--json also gives the earlier turns."),
        _ => table.or(""),
    }
}

fn children(tree: &[(usize, Task)]) -> String {
    let mut table = Table::new(["CHILD", "STATE", "HARNESS", "ABOUT"]);
    for (depth, child) in tree {
        let name = "  ".repeat(*depth) + &child.name;
        let state = Cell::styled(wording::standing(child), output::task_colour(child));
        table.row([name.into(), state, (&child.harness).into(), (&child.title).into()]);
    }
    table.or("")
}

fn notes(task: &Task) -> String {
    let said_above = wording::setup_failure(task);
    let is_new = |note: &&Note| Some(text::clean(note.text.trim())) != said_above;
    let notes = task.notes.iter().filter(is_new).map(|note| {
        let kind = if note.report { "Report" } else { "Note" };
        let head = style(format!("{kind}, {}:", text::ago(note.time))).dim();
        format!("{head} {}\n", text::clean(note.text.trim()).replace('\n', "\n  "))
    });
    notes.collect()
}
