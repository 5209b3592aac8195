//! Agents that were started elsewhere and checked in.

use serde::{Deserialize, Serialize};

use super::Millis;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guest {
    pub session: String,
    pub agent: String,
    /// The real path of its git checkout, or else of its directory.
    pub project: String,
    /// It holds `project` as a running turn would.
    pub lease: bool,
    pub seen: Millis,
}
