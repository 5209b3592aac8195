//! The request headers that say where a turn came from.

use lanes_proto::headers::{COMMAND, TRACEPARENT};
use tonic::metadata::MetadataMap;

use lanes_core::{Millis, Origin, Submitter};

/// A header that makes no sense is left out.
pub fn read(headers: &MetadataMap) -> Origin {
    let header = |name| headers.get(name)?.to_str().ok();
    let command = header(COMMAND).and_then(|value| {
        let (pid, began) = value.split_once(' ')?;
        Some(Submitter { pid: pid.parse().ok()?, began: Millis(began.parse().ok()?) })
    });
    Origin { traceparent: header(TRACEPARENT).unwrap_or_default().to_owned(), command }
}
