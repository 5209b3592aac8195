//! The request headers that say where a turn came from.

use tonic::Request;
use tonic::metadata::MetadataMap;

use crate::model::{Command, Millis, Origin};

const TRACEPARENT: &str = "traceparent";
/// A `lanes` command's process id and the time it began, which make its span.
const COMMAND: &str = "lanes-command";
/// Twice the length of today's trace context.
const TRACEPARENT_BYTES: usize = 110;

/// The request of this command, which may itself be part of a trace.
pub fn attach<T>(message: T, began: Millis) -> Request<T> {
    let mut request = Request::new(message);
    let command = format!("{} {}", std::process::id(), began.0);
    let headers =
        [(COMMAND, Some(command)), (TRACEPARENT, super::settings::variable("TRACEPARENT"))];
    for (name, value) in headers {
        if let Some(value) = value.filter(|value| value.len() <= TRACEPARENT_BYTES)
            && let Ok(value) = value.parse()
        {
            request.metadata_mut().insert(name, value);
        }
    }
    request
}

/// A header that makes no sense is left out.
pub fn read(headers: &MetadataMap) -> Origin {
    let header = |name| headers.get(name)?.to_str().ok();
    let command = header(COMMAND).and_then(|value| {
        let (pid, began) = value.split_once(' ')?;
        Some(Command { pid: pid.parse().ok()?, began: Millis(began.parse().ok()?) })
    });
    Origin { traceparent: header(TRACEPARENT).unwrap_or_default().to_owned(), command }
}
