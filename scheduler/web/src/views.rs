//! The smaller things that the page draws. `page/api.js` has the types of all replies.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use async_stream::try_stream;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use lanes_client::approval::{READING_TIME, Request};
use lanes_client::{Client, Connection, text};
use lanes_proto::json::to_json;
use lanes_proto::v1::{
    GetProjectRequest, GetStatusRequest, GetTimelineRequest, GetUsageRequest, Grouping,
    ListPresenceRequest, Task,
};
use lanes_setup::config::Config;
use lanes_setup::home::Home;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::lines::{NOT_RUNNING, respond};
use crate::rows::millis;

/// How far back the overview looks.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_SPANS: u32 = 1000;

#[derive(Deserialize)]
pub struct About {
    #[serde(default)]
    task: String,
    #[serde(default)]
    directory: String,
}

pub async fn connection(home: &Home) -> Result<Connection> {
    Connection::if_running(home).await.context(NOT_RUNNING)
}

/// `directory` is where the page offers to start a task.
pub fn places(home: &Home, directory: PathBuf) -> Json<Value> {
    let harnesses = Config::load(&home.config).map(|config| config.harnesses).unwrap_or_default();
    let plain = harnesses.values().filter(|harness| harness.runs_commands);
    Json(json!({
        "directory": directory.to_string_lossy(),
        "home": env::home_dir().unwrap_or_default().to_string_lossy(),
        "plain_harnesses": plain.map(|harness| &harness.name).collect::<Vec<_>>(),
        "empty_task": to_json(&Task::default()),
    }))
}

pub async fn approvals(State(home): State<Home>, Json(about): Json<About>) -> Response {
    respond(try_stream! {
        let listed = connection(&home).await?.approvals(&about.task).await?;
        let requests: Vec<_> = listed.iter().map(Request::new).collect();
        yield json!({ "requests": requests, "reading_ms": READING_TIME.as_millis() });
    })
}

/// A `.lanes.toml`, and what a person accepts with it, with nothing hidden.
pub async fn project(State(home): State<Home>, Json(about): Json<About>) -> Response {
    respond(try_stream! {
        let request = GetProjectRequest { directory: about.directory, task: about.task };
        let project = connection(&home).await?.call(Client::get_project, request).await?;
        let (path, commands) = (text::visible_line(&project.path), text::commands(&project));
        yield json!({ "project": to_json(&project), "path": path, "commands": commands });
    })
}

pub async fn overview(State(home): State<Home>) -> Response {
    respond(try_stream! {
        let mut connection = connection(&home).await?;
        let status = connection.call(Client::get_status, GetStatusRequest::default()).await?;
        let request = GetUsageRequest { since: DAY.try_into().ok(), by: Grouping::Harness.into() };
        let usage = connection.call(Client::get_usage, request).await?;
        let present = connection.call(Client::list_presence, ListPresenceRequest::default()).await?;
        let guests = present.sessions.iter().filter(|session| session.task.is_empty());

        let request = GetTimelineRequest { limit: MOST_SPANS };
        let mut spans = connection.call(Client::get_timeline, request).await?.spans;
        // The day before the last start, so that a night's work is still there after a weekend.
        let first = spans.last().map_or(0, |last| millis(last.start_time)) - DAY.as_millis() as i64;
        spans.retain(|span| span.end_time.is_none() || millis(span.end_time) >= first);
        yield json!({
            "scheduler": to_json(&status),
            "usage": to_json(&usage),
            "guests": guests.map(to_json).collect::<Vec<_>>(),
            "spans": spans.iter().map(to_json).collect::<Vec<_>>(),
            "has_earlier_spans": spans.len() == MOST_SPANS as usize,
        });
    })
}
