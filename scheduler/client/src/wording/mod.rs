//! States and outcomes in words. All that these functions return is clean.

mod usage;
mod work;

use std::time::Duration;

use lanes_proto::Word;
use lanes_proto::v1::{Activity, Cause, State, Task, Turn, TurnResult, Verdict, WaitingFor};

pub use self::usage::*;
pub use self::work::*;
use crate::text::{self, count};

/// A wait that is over by then, such as for an idle lane to make room, is not worth a line.
pub const BRIEF_WAIT: Duration = Duration::from_millis(300);

pub const END_YOUR_TURN: &str = "End your turn; you will be woken when your children have settled.";
pub const REPORTED: &str = "Your parent gets this report when you have settled.";

/// `failed (idle_timeout)`, `running (quiet)`, `queued (lane)`.
fn qualified(state: State, cause: Cause, activity: Activity, waiting: WaitingFor) -> String {
    let qualifier = match state {
        State::Running if activity != Activity::Working => activity.word(),
        State::Queued => waiting.word(),
        State::WaitingForApproval if waiting == WaitingFor::Answer => "parked".to_owned(),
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
    let mut queued = task.queued;
    let mut held = task.held;
    // The turn that the state speaks of is not counted again.
    match task.state() {
        State::Queued | State::SettingUp if queued > 0 => queued -= 1,
        State::WaitingForApproval if task.waiting_for() == WaitingFor::Answer => {
            queued = queued.saturating_sub(1)
        }
        State::Queued => held = held.saturating_sub(1),
        _ => {}
    }
    for (number, word) in [(queued, "queued"), (held, "held")] {
        if number > 0 {
            state += &format!(" +{number} {word}");
        }
    }
    state
}

/// The command for what a task waits to be asked.
pub fn answering_command(task: &Task) -> String {
    let verb = if task.open_questions == task.approvals { "answer" } else { "approve" };
    format!("lanes {verb} {}", text::word(&task.name))
}

/// Why a turn waits or did not complete.
pub fn explanation(turn: &Turn) -> String {
    let why = if turn.state() == State::Queued { &turn.waiting_detail } else { &turn.message };
    text::clean(why.trim())
}

/// The end of the agent's standard error, if the turn failed and its message does not hold that.
pub fn last_errors(turn: &Turn) -> Option<String> {
    let errors = text::clean(&turn.stderr_tail).trim().to_owned();
    Some(errors).filter(|errors| !explanation(turn).contains(errors))
}

/// Where to find [`last_errors`], if there are any.
pub fn where_errors_are(task: &str, turn: &Turn) -> Option<String> {
    let command = log_command(task, turn);
    last_errors(turn).map(|_| format!("`{command}` has the agent's last errors."))
}

/// `fix: turn 2 failed (agent_error): …`
pub fn outcome(task: &str, turn: &Turn) -> String {
    let head = format!("{}: {}", text::inline(task), subject(turn));
    if let Some(status) = turn.exit_status.filter(|_| turn.is_job()) {
        return format!("{head} failed with exit status {status}");
    }
    let head = format!("{head} {}", turn_state(turn));
    match explanation(turn) {
        why if why.is_empty() => head,
        why => format!("{head}: {why}"),
    }
}

/// The final message, after the reports that only a parent is given.
pub fn result(result: &TurnResult) -> String {
    text::clean(&(reports(result) + &result.final_message))
}

/// Those that the final message does not repeat. They are not yet clean.
pub fn reports(result: &TurnResult) -> String {
    let reports = result
        .reports
        .iter()
        .filter(|&report| !lanes_proto::repeats(&result.final_message, report));
    reports.map(|report| format!("Report: {report}\n")).collect()
}

pub fn held(task: &Task) -> String {
    let name = text::word(&task.name);
    let held = count(task.held, "turn");
    match has_turn_to_retry(task) {
        true => format!(
            "{held} held: `lanes retry {name}` continues turn {0} first, `lanes resume {name}` skips turn {0}, and `lanes cancel {name}` drops what is held",
            task.turn
        ),
        false => format!(
            "{held} held: release with `lanes resume {name}` or drop with `lanes cancel {name}`"
        ),
    }
}

/// Whether the turn that a task's state speaks of has ended short of its work.
pub fn has_turn_to_retry(task: &Task) -> bool {
    task.state().is_final()
        && task.state() != State::Completed
        && task.cause() != Cause::SetupFailed
}

/// Of an interrupt that could not be stored.
pub fn stopping_unstored(storage_error: &str) -> String {
    let why = text::inline(storage_error);
    format!("The agent is being stopped, and Lanes records that once there is room: {why}")
}

/// `verified cross-session`.
pub fn verdict(verdict: Verdict) -> String {
    verdict.word().replacen('_', " ", 1).replace('_', "-")
}

/// `turn 2`, `turns 2, 3`.
pub fn turns(numbers: &[u32]) -> String {
    let list = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    format!("turn{} {list}", if numbers.len() == 1 { "" } else { "s" })
}
