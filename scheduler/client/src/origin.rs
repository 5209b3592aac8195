//! The request headers that say where a turn came from.

use std::time::{SystemTime, UNIX_EPOCH};

use lanes_proto::headers::{COMMAND, TRACEPARENT};
use tonic::Request;

/// Twice the length of today's trace context.
const TRACEPARENT_BYTES: usize = 110;

/// The request of this command, which may itself be part of a trace.
pub fn attach<T>(message: T, began: SystemTime) -> Request<T> {
    let mut request = Request::new(message);
    let began = began.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    let command = format!("{} {began}", std::process::id());
    let headers = [
        (COMMAND, Some(command)),
        (TRACEPARENT, std::env::var("TRACEPARENT").ok().map(|value| value.trim().to_owned())),
    ];
    for (name, value) in headers {
        if let Some(value) = value.filter(|value| value.len() <= TRACEPARENT_BYTES)
            && let Ok(value) = value.parse()
        {
            request.metadata_mut().insert(name, value);
        }
    }
    request
}
