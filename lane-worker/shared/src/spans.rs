//! The file in which a worker leaves a turn's spans for the scheduler.

use std::fs;

use lanes_proto::v1::State;
use lanes_proto::worker::Span;
use prost::Message;

use crate::folder::TaskFolder;

pub const FILE: &str = "spans";

/// Whether a turn that ends so counts as an error in its trace.
pub fn is_failure(state: State) -> bool {
    matches!(state, State::Failed | State::SessionLost)
}

/// Reads and deletes what workers recorded for a turn that has ended.
pub fn take(task: &TaskFolder, seq: u32) -> Vec<Span> {
    let path = task.turn(seq).join(FILE);
    let bytes = fs::read(&path).unwrap_or_default();
    let _ = fs::remove_file(path);
    let mut rest = &bytes[..];
    // A power cut can leave zeros, which decode as empty spans.
    let next = || Span::decode_length_delimited(&mut rest).ok().filter(|span| span.pid != 0);
    std::iter::from_fn(next).collect()
}
