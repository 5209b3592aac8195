//! States, outcomes and approvals in words. All that these functions return is clean.

use console::Style;
use lanes_proto::Word;
use lanes_proto::v1::{
    Activity, Approval, Cause, State, Task, ToolCall, Turn, TurnResult, WaitingFor,
};

use super::text::{self, count};

pub const END_YOUR_TURN: &str = "End your turn; you will be woken when your children have settled.";
pub const REPORTED: &str = "Your parent gets this report when you have settled.";

pub fn colour(state: State) -> Style {
    match state {
        State::Completed => Style::new().green(),
        State::Failed | State::SessionLost => Style::new().red(),
        State::WaitingForApproval => Style::new().yellow().bold(),
        State::Interrupted | State::Interrupting | State::Cancelled => Style::new().magenta(),
        State::Starting | State::Running | State::WaitingForChildren => Style::new().cyan(),
        State::Queued | State::Unspecified => Style::new(),
    }
}

/// `failed (idle_timeout)`, `running (quiet)`, `queued (lane)`.
fn qualified(state: State, cause: Cause, activity: Activity, waiting: WaitingFor) -> String {
    let qualifier = match state {
        State::Running if activity != Activity::Working => activity.word(),
        State::Queued => waiting.word(),
        state if state.is_final() => cause.word(),
        _ => String::new(),
    };
    if qualifier.is_empty() { state.word() } else { format!("{} ({qualifier})", state.word()) }
}

pub fn turn_state(turn: &Turn) -> String {
    qualified(turn.state(), turn.cause(), turn.activity(), turn.waiting_for())
}

pub fn task_state(task: &Task) -> String {
    let mut state = qualified(task.state(), task.cause(), task.activity(), task.waiting_for());
    let own = u32::from(task.state() == State::Queued);
    let (own_queued, own_held) = if task.queued > 0 { (own, 0) } else { (0, own) };
    let (queued, held) = (task.queued - own_queued, task.held.saturating_sub(own_held));
    for (number, word) in [(queued, "queued"), (held, "held")] {
        if number > 0 {
            state += &format!(" +{number} {word}");
        }
    }
    state
}

/// Why a turn waits or did not complete, with the end of its agent's standard error.
pub fn explanation(turn: &Turn) -> String {
    let why = if turn.state() == State::Queued { &turn.waiting_detail } else { &turn.message };
    let mut why = text::clean(why.trim());
    let stderr = text::clean(&turn.stderr_tail);
    if !stderr.trim().is_empty() && !why.contains(stderr.trim()) {
        why += &format!("\nThe agent's last errors:\n{}", text::indent(stderr.trim(), "  "));
    }
    why
}

/// `fix: turn 2 failed (agent_error): …`
pub fn outcome(task: &str, turn: &Turn) -> String {
    let head = format!("{}: turn {} {}", text::inline(task), turn.seq, turn_state(turn));
    match explanation(turn) {
        why if why.is_empty() => head,
        why => format!("{head}: {why}"),
    }
}

/// The final message, after the reports that only a parent is given.
pub fn result(result: &TurnResult) -> String {
    let reports = result
        .reports
        .iter()
        .filter(|&report| !lanes_proto::repeats(&result.final_message, report));
    let reports: String = reports.map(|report| format!("Report: {report}\n")).collect();
    text::clean(&(reports + &result.final_message))
}

pub fn held(task: &Task) -> String {
    let name = text::word(&task.name);
    let held = count(task.held, "turn");
    format!("{held} held: release with `lanes resume {name}` or drop with `lanes cancel {name}`")
}

/// `turn 2`, `turns 2, 3`.
pub fn turns(numbers: &[u32]) -> String {
    let list = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    format!("turn{} {list}", if numbers.len() == 1 { "" } else { "s" })
}

/// All that would run or change, with nothing hidden.
pub fn request(approval: &Approval) -> String {
    let unknown = ToolCall::default();
    let tool = approval.tool.as_ref().unwrap_or(&unknown);
    let mut lines = Vec::new();
    if tool.input != tool.title {
        lines.push(tool.input.clone());
    }
    let undiffed = tool.paths.iter().filter(|&path| tool.diffs.iter().all(|d| d.path != *path));
    lines.extend(undiffed.cloned());
    lines.extend(tool.diffs.iter().map(|diff| format!("{}\n{}", diff.path, diff.patch.trim_end())));
    lines.retain(|line| !line.is_empty());
    let kind = if tool.kind.is_empty() { String::new() } else { format!(" ({})", tool.kind) };
    let head = format!("{} asks for approval{kind}: {}", approval.task, tool.title);
    let body = text::indent(&lines.join("\n"), "    ");
    text::visible(format!("{}\n{body}", head.replace('\n', "\n    ")).trim_end_matches('\n'))
}

pub fn offers(approval: &Approval, kind: &str) -> bool {
    approval.options.iter().any(|option| option == kind)
}

/// The request, and the commands that answer it.
pub fn request_with_commands(approval: &Approval) -> String {
    let which = format!("{} {}", text::word(&approval.task), text::word(&approval.id));
    let only_always = offers(approval, "allow_always") && !offers(approval, "allow_once");
    let always = if only_always { " --always" } else { "" };
    format!(
        "{}\nTo allow it: lanes approve {which}{always}\nTo refuse:   lanes deny {which}",
        request(approval)
    )
}
