//! One task, with its turns and jobs in the order in which they ran or will run.

use std::mem::take;

use async_stream::try_stream;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use lanes_client::{Client, text};
use lanes_proto::json::to_json;
use lanes_proto::v1::GetTaskRequest;
use lanes_setup::home::Home;
use serde::Deserialize;
use serde_json::json;

use crate::lines::respond;
use crate::rows::{millis, row, rows};
use crate::views::connection;

/// The turns of a first look.
const FIRST_TURNS: u32 = 30;

#[derive(Deserialize)]
pub struct Open {
    task: String,
    /// The lowest turn number that the page shows, or 0 at first.
    from: u32,
    look_afresh: bool,
}

pub async fn task(State(home): State<Home>, Json(open): Json<Open>) -> Response {
    respond(try_stream! {
        let Open { task, from, look_afresh } = open;
        let mut connection = connection(&home).await?;
        let request = GetTaskRequest { task, turn_limit: FIRST_TURNS, before_turn: 0, look_afresh };
        let mut task = connection.call(Client::get_task, request).await?;
        let wanted = task.queue.iter().copied().chain([from, task.turn]).filter(|&seq| seq > 0);
        let from = wanted.fold(task.turns.first().map_or(1, |turn| turn.seq), u32::min);
        connection.add_earlier_turns(&mut task, from).await?;

        let mut turns = take(&mut task.turns);
        let began = turns.first().filter(|_| from > 1).map_or(0, |turn| millis(turn.create_time));
        turns.extend(take(&mut task.jobs).into_iter().filter(|job| millis(job.create_time) >= began));
        turns.sort_by_key(|turn| match turn.start_time.or(turn.end_time) {
            Some(time) => (false, millis(Some(time))),
            // A job that waits is in no queue, and goes first.
            None => (true, task.queue.iter().position(|&seq| seq == turn.seq).map_or(-1, |at| at as i64)),
        });
        for turn in &mut turns {
            turn.title = text::inline(&turn.title);
        }
        task.notes.iter_mut().for_each(|note| note.text = text::clean(&note.text));
        let children = rows(&take(&mut task.children));
        let turns: Vec<_> = turns.iter().map(to_json).collect();
        yield json!({ "task": row(&task), "turns": turns, "children": children, "from": from });
    })
}
