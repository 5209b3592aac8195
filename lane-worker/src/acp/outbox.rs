//! Messages on their way to the agent's stdin.

use std::collections::VecDeque;

use serde_json::Value;

/// An agent with this much unread has stopped reading, and one more reply would not help it.
const UNREAD_REPLIES: usize = 4 << 20;

#[derive(Default)]
pub struct Outbox {
    bytes: VecDeque<u8>,
    /// What replies have added since the outbox was last empty.
    replies: usize,
}

/// One message as a line.
pub fn encode(message: Value) -> Vec<u8> {
    let mut frame = serde_json::Map::from_iter([("jsonrpc".to_owned(), "2.0".into())]);
    if let Value::Object(fields) = message {
        frame.extend(fields);
    }
    let mut line = Value::Object(frame).to_string().into_bytes();
    line.push(b'\n');
    line
}

impl Outbox {
    pub(super) fn send(&mut self, message: Value) {
        self.bytes.extend(encode(message));
    }

    /// For answers of which the agent can cause any number.
    pub(super) fn reply(&mut self, message: Value) {
        if self.replies.min(self.bytes.len()) < UNREAD_REPLIES {
            let line = encode(message);
            self.replies += line.len();
            self.bytes.extend(line);
        }
    }

    /// The next bytes to write; empty when there are none.
    pub fn front(&self) -> &[u8] {
        self.bytes.as_slices().0
    }

    pub fn consume(&mut self, count: usize) {
        self.bytes.drain(..count);
        if self.bytes.is_empty() {
            *self = Self::default();
        }
    }
}
