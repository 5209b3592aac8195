//! Replies as JSON lines.
//!
//! Every reply is a stream, since a single answer is a stream of one. A line is a message, or empty
//! as a sign of life; the last line is `{"status": {"code", "message", "reason"}}`.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use lanes_client::{reason, status_of, text};
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at};
use tokio_stream::{Stream, StreamExt};
use tonic::Status;

/// A dead tunnel looks like a quiet stream, so a quiet stream sends an empty line this often.
const PULSE: Duration = Duration::from_secs(20);

pub const NOT_RUNNING: &str = "the scheduler is not running";

/// An error that holds no status says that the scheduler is out of reach.
pub fn respond(messages: impl Stream<Item = Result<Value>> + Send + 'static) -> Response {
    let lines = async_stream::stream! {
        let mut messages = pin!(messages);
        let status = loop {
            match messages.next().await {
                Some(Ok(message)) => yield format!("{message}\n"),
                Some(Err(error)) => break status(&error),
                None => break Status::ok(""),
            }
        };
        yield last_line(&status);
    };
    let lines = lines.timeout_repeating(interval_at(Instant::now() + PULSE, PULSE));
    let lines = lines.map(|line| Ok::<_, Infallible>(line.unwrap_or_else(|_| "\n".into())));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

/// Leaves out a message's empty fields, which would outweigh a small change.
pub fn sparse(mut message: Value) -> Value {
    let empty = [Value::Null, json!(false), json!(0), json!(""), json!([])];
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|_, value| !empty.contains(value));
    }
    message
}

fn status(error: &anyhow::Error) -> Status {
    let status = status_of(error).or_else(|| error.downcast_ref());
    status.cloned().unwrap_or_else(|| Status::unavailable(format!("{error:#}")))
}

fn last_line(status: &Status) -> String {
    let status = json!({
        "code": format!("{:?}", status.code()),
        "message": text::visible(status.message()),
        "reason": reason(status).unwrap_or_default(),
    });
    format!("{}\n", json!({ "status": status }))
}
