//! What a prompt came to.

use agent_client_protocol_schema::v1::{Error, StopReason};
use lanes_client::{text, wording};
use lanes_proto::Word;
use lanes_proto::v1::{Cause, State, Task, Turn};
use serde_json::json;

use crate::error;

/// Of a turn that has ended, or is held. Only one that completed is `end_turn`.
pub fn of_turn(task: &Task, turn: &Turn) -> Result<StopReason, Error> {
    match (turn.state(), turn.cause()) {
        (State::Completed, _) => Ok(StopReason::EndTurn),
        (_, Cause::User | Cause::Denied) => Ok(StopReason::Cancelled),
        (state, cause) => {
            let outcome = wording::outcome(&task.name, turn);
            let message = with_advice(outcome, wording::where_errors_are(&task.name, turn));
            let data = json!({ "turn": turn.seq, "state": state.word(), "cause": cause.word() });
            Err(error::failure(message).data(data))
        }
    }
}

/// Of a settled task whose turn completed: its last repair, and then its check.
pub fn of_work(task: &Task) -> Result<StopReason, Error> {
    let last = task.turns.iter().find(|turn| turn.seq == task.turn);
    let reason = last.map_or(Ok(StopReason::EndTurn), |turn| of_turn(task, turn))?;
    match task.check.as_ref().filter(|check| check.failed && reason == StopReason::EndTurn) {
        None => Ok(reason),
        Some(check) => {
            let verdict = text::sentence(&wording::check_outcome(check));
            let message = with_advice(verdict, wording::check_advice(&task.name, check));
            Err(error::failure(message).data(json!({ "check": "failed" })))
        }
    }
}

fn with_advice(words: String, advice: Option<String>) -> String {
    advice.into_iter().fold(words, |words, advice| format!("{words} {advice}"))
}
