//! How a turn ended.

use lanes_core::{Cause, Outcome, State, Task, Turn, TurnKind};

/// What happened, and the next command. Empty for a turn that completed.
pub fn outcome(outcome: &Outcome, task: &Task, turn: &Turn) -> String {
    let name = task.name();
    let harness = &task.spec.harness;
    let send = format!("`lanes send {name} PROMPT`");
    let next = match outcome.cause {
        _ if outcome.state == State::Completed => return String::new(),
        _ if turn.kind == TurnKind::Setup => format!("`lanes resume {name}` runs it again"),
        _ if turn.kind == TurnKind::Check => format!("`lanes check {name}` runs it again"),
        _ if outcome.state == State::Cancelled => format!("Send it again with {send}"),
        Cause::LoadRefused | Cause::HistoryMissing => format!(
            "{send} tries to load it again; `lanes handoff {name} -a {harness}` starts afresh from its result"
        ),
        Cause::AuthRequired => format!("Once {harness} is logged in, try again with {send}"),
        Cause::StartupTimeout => format!(
            "If {harness} waits for a login, run it by itself and log in; then try again with {send}"
        ),
        Cause::StartupFailed => {
            format!("`lanes doctor` checks the set-up; then try again with {send}")
        }
        Cause::Unsupported => "Start again without it, with `lanes run`".to_owned(),
        _ => format!("Continue with {send}"),
    };
    format!("{}. {next}.", outcome.detail.trim_end().trim_end_matches('.'))
}
