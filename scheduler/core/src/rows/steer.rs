//! Words for a turn that is running.

use serde::{Deserialize, Serialize};

use super::turn::RequestId;

/// A task keeps its latest, so that a request that is repeated finds the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    pub id: u32,
    pub request: Option<RequestId>,
    /// The turn that has the words, or is to get them.
    pub seq: u32,
    pub fate: Fate,
    /// These two are kept for as long as it could yet become a turn.
    pub title: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Unsent,
    /// It may have reached the agent.
    Sending,
    Taken,
    /// Its turn is parked, and it is to go in the prompt of the continuation.
    Carried,
    /// It is the prompt of its turn.
    Queued,
    /// Its turn ended while it was `Sending`.
    Unknown,
}

impl Steer {
    pub(crate) fn is_open(&self) -> bool {
        !self.text.is_empty()
    }
}
