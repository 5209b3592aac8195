//! A task as the page lists it: where it belongs, and in which order.

use lanes_client::{states, text};
use lanes_proto::json::to_json;
use lanes_proto::v1::{Attention, LaneState, State, Task};
use lanes_setup::harness::SHELL;
use prost_types::Timestamp;
use serde_json::{Value, json};

use crate::lines::sparse;
use crate::markdown;

/// The task without its empty fields, and with its `group` and its `rank` in that, the lowest first.
pub fn row(task: &Task) -> Value {
    let (created, updated) = (millis(task.create_time), millis(task.update_time));
    let (group, rank) = match task.attention() {
        Attention::Approval | Attention::Held => ("needs", created),
        Attention::Failed | Attention::CheckFailed | Attention::NotLanded => ("failed", -updated),
        _ if task.state() == State::Queued => ("queued", task.ticket as i64),
        _ if !task.settled || task.lane_state() == LaneState::AfterTurn => ("working", -created),
        _ if states::is_to_land(task) => ("ready", created),
        _ => ("ended", -updated),
    };
    let mut row = sparse(to_json(task));
    row["group"] = json!(group);
    row["rank"] = json!(rank);
    row["title"] = json!(text::inline(&task.title));
    if task.harness != SHELL && !task.last_words.is_empty() {
        row["last_words"] = json!(markdown::words(&task.last_words));
    }
    row
}

pub fn rows(tasks: &[Task]) -> Vec<Value> {
    tasks.iter().map(row).collect()
}

pub fn millis(time: Option<Timestamp>) -> i64 {
    time.map_or(0, |time| time.seconds * 1000 + i64::from(time.nanos) / 1_000_000)
}
