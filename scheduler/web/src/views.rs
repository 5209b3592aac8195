//! What the page draws, made with the client library. `page/api.js` has the types of the replies.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use async_stream::try_stream;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use lanes_client::approval::{READING_TIME, Request};
use lanes_client::stream::{self, Event, Outage};
use lanes_client::{Connection, text};
use lanes_proto::json::to_json;
use lanes_proto::v1::{Environment, ListApprovalsRequest, TaskRequest};
use lanes_setup::config::Config;
use lanes_setup::home::Home;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::lines::{NOT_RUNNING, respond, sparse};

#[derive(Deserialize)]
pub struct Watch {
    /// Starts a scheduler if none runs.
    start: bool,
}

#[derive(Deserialize)]
pub struct OfTask {
    #[serde(default)]
    task: String,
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
    }))
}

pub async fn board(State(home): State<Home>, Json(Watch { start }): Json<Watch>) -> Response {
    respond(try_stream! {
        let connection = if start { Connection::new(home) } else { connection(&home).await? };
        let mut changes = stream::watch(&connection, Vec::new());
        while let Some(event) = changes.next().await? {
            yield match event {
                Event::Message(change) => sparse(to_json(&change)),
                Event::Lost(Outage::Restart) => json!({ "outage": "restart" }),
                Event::Lost(Outage::Crash) => json!({ "outage": "crash" }),
            };
        }
    })
}

pub async fn approvals(State(home): State<Home>, Json(OfTask { task }): Json<OfTask>) -> Response {
    respond(try_stream! {
        let mut connection = connection(&home).await?;
        let listed = connection.client().await?.list_approvals(ListApprovalsRequest { task }).await?;
        let requests: Vec<_> = listed.into_inner().approvals.iter().map(Request::new).collect();
        yield json!({ "requests": requests, "reading_ms": READING_TIME.as_millis() });
    })
}

pub async fn changes(State(home): State<Home>, Json(OfTask { task }): Json<OfTask>) -> Response {
    respond(try_stream! {
        let mut connection = connection(&home).await?;
        let request = TaskRequest { task, environment: Some(Environment::current()), ..Default::default() };
        let mut diff = connection.client().await?.get_diff(request).await?.into_inner();
        diff.patch = text::visible_patch(&diff);
        diff.raw_patch.clear();
        diff.remarks = diff.remarks.iter().map(|remark| text::visible(remark)).collect();
        yield to_json(&diff);
    })
}
