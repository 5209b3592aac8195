//! The list of tasks: as it changes, and as it is searched.

use std::time::Duration;

use anyhow::Result;
use async_stream::{stream, try_stream};
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use lanes_client::stream::{self, Event, Outage};
use lanes_client::{Client, Connection, status_of, text};
use lanes_proto::Word;
use lanes_proto::json::to_json;
use lanes_proto::v1::{
    GetStatusRequest, ListTasksRequest, TaskFilter, WatchRequest, WatchResponse,
};
use lanes_setup::home::Home;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_stream::{Stream, StreamExt};

use crate::lines::{respond, sparse};
use crate::rows::{millis, row, rows};
use crate::views::connection;

/// How often the scheduler is asked for a sign of life, and how long it has to give one.
const PROBE: Duration = Duration::from_secs(4);
/// The pause before a scheduler that did not start is tried again.
const START_PAUSE: Duration = Duration::from_secs(2);
const PAGE: u32 = 100;

#[derive(Deserialize)]
pub struct Watch {
    /// Starts a scheduler if none runs.
    start: bool,
}

pub async fn watch(State(home): State<Home>, Json(Watch { start }): Json<Watch>) -> Response {
    respond(changes(home.clone(), start).merge(signs_of_life(home)))
}

fn changes(home: Home, start: bool) -> impl Stream<Item = Result<Value>> {
    try_stream! {
        if !start {
            // One that is just stopping would pass for one that has crashed.
            connection(&home).await?.call(Client::get_status, GetStatusRequest::default()).await?;
        }
        loop {
            let connection = Connection::new(home.clone());
            let request = WatchRequest { tasks: Vec::new(), last_words: true };
            let mut changes = stream::watch_with(&connection, request);
            let error = loop {
                let news = match changes.next().await {
                    Ok(Some(Event::Message(change))) => drawn(change),
                    Ok(Some(Event::Lost(Outage::Restart))) => json!({ "outage": "restart" }),
                    Ok(Some(Event::Lost(Outage::Crash)) | None) => json!({ "outage": "crash" }),
                    Err(error) => break error,
                };
                yield news;
            };
            if status_of(&error).is_some() {
                Err(error)?;
                return;
            }
            // Trying again keeps the reason true, and ends the outage once its cause is mended.
            yield json!({ "outage": "no_start", "why": text::visible(&format!("{error:#}")) });
            sleep(START_PAUSE).await;
        }
    }
}

fn drawn(mut change: WatchResponse) -> Value {
    let tasks = rows(&std::mem::take(&mut change.tasks));
    // These are all that a quiet list is sent, so they go without the names of their fields.
    let activities = Vec::from_iter(std::mem::take(&mut change.activities).iter().map(|it| {
        let activity = Some(it.activity().word()).filter(|_| it.activity != 0);
        let footprint = it.footprint.map(|it| (it.memory_bytes, it.cpu_percent));
        json!([it.id, activity, millis(it.last_activity_time), footprint, it.cost])
    }));
    let mut change = to_json(&change);
    change["tasks"] = json!(tasks);
    change["activities"] = json!(activities);
    sparse(change)
}

/// A scheduler that is frozen keeps its streams open, and so looks like one with no news.
fn signs_of_life(home: Home) -> impl Stream<Item = Result<Value>> {
    stream! {
        loop {
            let mut answer = Box::pin(async {
                let mut connection = Connection::if_running(&home).await?;
                connection.client().await.ok()?.get_status(GetStatusRequest::default()).await.ok()
            });
            if timeout(PROBE, &mut answer).await.is_err() {
                yield Ok(json!({ "frozen": true }));
                answer.await;
                yield Ok(json!({ "frozen": false }));
            }
            sleep(PROBE).await;
        }
    }
}

/// As `TaskFilter`. With nothing set it pages through all tasks.
#[derive(Deserialize)]
pub struct Search {
    words: String,
    state: String,
    directory: String,
    hours: i64,
    page_token: String,
}

pub async fn search(State(home): State<Home>, Json(search): Json<Search>) -> Response {
    respond(try_stream! {
        let Search { words, state, directory, hours, page_token } = search;
        let words = words.trim().to_owned();
        let mut connection = connection(&home).await?;
        let since = prost_types::Duration { seconds: hours.saturating_mul(3600), nanos: 0 };
        let states = Vec::from_iter((!state.is_empty()).then_some(state));
        let filter = TaskFilter { directory, states, since: (hours > 0).then_some(since), ..Default::default() };
        // The index has what was said, and no names.
        let by_name = filter == TaskFilter::default() && page_token.is_empty() && !words.is_empty();
        let named = if by_name { connection.task(&words).await.ok() } else { None };
        let filter = Some(TaskFilter { words, ..filter });
        let request = ListTasksRequest { page_size: PAGE, page_token, filter, last_words: true, ..Default::default() };
        let page = connection.call(Client::list_tasks, request).await?;
        let tasks: Vec<_> = named.iter().chain(&page.tasks).map(row).collect();
        yield json!({ "tasks": tasks, "next_page_token": page.next_page_token });
    })
}
