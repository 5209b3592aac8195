//! How a turn ended.

use lanes_core::{Cause, Excess, Outcome, State, Task, Turn, TurnKind};

/// What happened, and the next command. Empty for a turn that completed.
pub fn outcome(outcome: &Outcome, task: &Task, turn: &Turn) -> String {
    let name = task.name();
    let harness = &task.spec.harness;
    let send = format!("`lanes send {name} PROMPT`");
    let retry = format!("`lanes retry {name}`");
    let next = match outcome.cause {
        _ if outcome.state == State::Completed => return String::new(),
        _ if turn.kind == TurnKind::Setup => format!("`lanes resume {name}` runs it again"),
        _ if turn.kind == TurnKind::Check => format!("`lanes check {name}` runs it again"),
        _ if turn.continued_by.is_some() => {
            format!("Turn {} continues it", turn.continued_by.unwrap_or_default())
        }
        _ if outcome.state == State::Cancelled && turn.continues.is_some() => {
            format!("{retry} continues the work after all")
        }
        _ if outcome.state == State::Cancelled => format!("Send it again with {send}"),
        Cause::LoadRefused | Cause::HistoryMissing => format!(
            "{retry} tries to load it again; `lanes handoff {name} -a {harness}` starts afresh from its result"
        ),
        Cause::AuthRequired => format!("Once {harness} is logged in, try again with {retry}"),
        Cause::StartupTimeout => format!(
            "If {harness} waits for a login, run it by itself and log in; then try again with {retry}"
        ),
        Cause::StartupFailed => {
            format!("`lanes doctor` checks the set-up; then try again with {retry}")
        }
        Cause::Unsupported if !turn.options.is_empty() => format!("Send it again with {send}"),
        Cause::Unsupported => {
            format!(
                "Start again without it, with `lanes run`, or give {send} another --model or --mode"
            )
        }
        Cause::OverBudget => match task.excess() {
            Some(excess) => format!("{} goes on", higher_bound(name, excess)),
            None => "With a higher bound, `lanes retry` goes on".to_owned(),
        },
        Cause::OutOfMemory if task.limits.memory > 0 => {
            format!("`lanes retry {name} --memory SIZE` goes on with another bound")
        }
        _ if task.spec.runs_commands => format!("{retry} runs it again; {send} runs another"),
        _ => format!("{retry} continues it; {send} says something else"),
    };
    format!("{}. {next}.", outcome.detail.trim_end().trim_end_matches('.'))
}

/// The command that lets a task go on past its bound.
pub fn higher_bound(task: &str, excess: Excess) -> String {
    let flag = match excess {
        Excess::Cost { .. } => "--max-cost DOLLARS",
        Excess::Tokens { .. } => "--max-tokens COUNT",
        Excess::Unpriced => "--max-cost none",
    };
    format!("`lanes retry {task} {flag}`")
}
