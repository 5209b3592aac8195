//! What became of a task's work, in words: its set-up, its check, its changes and its landing.

use lanes_proto::Word;
use lanes_proto::v1::{
    Cause, Changes, Check, CheckState, Landing, LandingState, State, Task, Turn, TurnKind,
};

use super::task_state;
use crate::text::{self, count};

/// `turn 2`, `turn 3 (repair)`, `the check`. A job's number means nothing to a person.
pub fn subject(turn: &Turn) -> String {
    match turn.kind() {
        TurnKind::Setup => "the set-up".into(),
        TurnKind::Check => "the check".into(),
        TurnKind::Repair => format!("turn {} (repair)", turn.seq),
        TurnKind::Continuation => format!("turn {} (continuation)", turn.seq),
        _ => format!("turn {}", turn.seq),
    }
}

/// The command that prints this turn or job.
pub fn log_command(task: &str, turn: &Turn) -> String {
    let which = match turn.kind() {
        TurnKind::Setup => "--setup".into(),
        TurnKind::Check => "--check".into(),
        _ => format!("--turn {}", turn.seq),
    };
    format!("lanes log {} {which}", text::word(task))
}

/// `passed`, `stale`, `failed (stale)`: an edit does not make a failure good.
pub fn check_state(check: &Check) -> String {
    match check.state() {
        CheckState::Stale if check.failed && !never_ran(check) => "failed (stale)".into(),
        CheckState::Stale if check.failed => "called off".into(),
        state => state.word(),
    }
}

/// `+10 -2`.
pub fn changes(changes: &Changes) -> String {
    format!("+{} -{}", changes.added, changes.removed)
}

/// `3 files, +10 -2`.
pub fn changed_files(all: &Changes) -> String {
    match all.files {
        0 => "no changes".into(),
        files => format!("{}, {}", count(files, "file"), changes(all)),
    }
}

/// The state, and what came of the work: `completed, check failed`, `landed`.
pub fn standing(task: &Task) -> String {
    let state = task_state(task);
    match (task.landing.as_ref().map(Landing::state), &task.check) {
        _ if !task.settled => state,
        (Some(LandingState::Landed), _) => "landed".into(),
        (Some(LandingState::Failed), _) => format!("{state}, not landed"),
        (_, Some(check)) if task.state() == State::Completed => match check.state() {
            CheckState::Pending => format!("{state}, not checked"),
            _ => format!("{state}, check {}", check_state(check)),
        },
        _ => state,
    }
}

/// `the check failed after 2 repairs: …`
pub fn check_outcome(check: &Check) -> String {
    let after = match check.repairs_used {
        0 => String::new(),
        repairs => format!(" after {}", count(repairs, "repair")),
    };
    let last = match check.failed {
        true => with_reason(format!("the check failed{after}"), &check.message),
        false => format!("the check passed{after}"),
    };
    match check.state() {
        CheckState::Running => "the check is under way".into(),
        _ if never_ran(check) => with_reason("the check gave no verdict".into(), &check.message),
        CheckState::Passed | CheckState::Failed => last,
        CheckState::Stale if check.failed => format!("{last} (stale)"),
        CheckState::Stale => format!("{last}, but the files have changed since"),
        CheckState::Pending | CheckState::Unspecified => "the check has given no verdict".into(),
    }
}

/// It was called off, or could get no lane.
fn never_ran(check: &Check) -> bool {
    check.failed && check.job == 0
}

/// What a person can do about a settled task's check, unless it passed.
pub fn check_advice(task: &str, check: &Check) -> Option<String> {
    let name = text::word(task);
    match check.state() {
        CheckState::Passed | CheckState::Running => None,
        CheckState::Failed if !never_ran(check) => Some(format!(
            "`lanes log {name} --check` has its output; `lanes send {name} PROMPT` goes on."
        )),
        _ => Some(format!("`lanes check {name}` runs it.")),
    }
}

/// `landed on main as 1a2b3c4d`, `did not land on main: …`
pub fn landing(landing: &Landing) -> String {
    /// Enough to be unique in any but the largest repositories.
    const SHORT_COMMIT: usize = 10;
    let into = text::inline(&landing.into);
    let commit: String = text::inline(&landing.commit).chars().take(SHORT_COMMIT).collect();
    match landing.state() {
        LandingState::Landed if landing.by_hand => {
            format!("{into} holds its work already, at {commit}")
        }
        LandingState::Landed => format!("landed on {into} as {commit}"),
        LandingState::Failed => with_reason(format!("did not land on {into}"), &landing.message),
        LandingState::UnderWay => with_reason(format!("landing on {into}"), &landing.message),
        _ => with_reason(format!("waits to land on {into}"), &landing.message),
    }
}

/// Why no prompt was sent, if that is how the task stands. Lanes leaves the reason as a note.
pub fn setup_failure(task: &Task) -> Option<String> {
    let note = task.notes.iter().rfind(|note| !note.report)?;
    (task.cause() == Cause::SetupFailed).then(|| text::clean(note.text.trim()))
}

fn with_reason(head: String, reason: &str) -> String {
    match text::clean(reason.trim().trim_end_matches('.')) {
        reason if reason.is_empty() => head,
        reason => format!("{head}: {reason}"),
    }
}
