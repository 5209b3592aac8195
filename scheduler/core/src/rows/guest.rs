//! An agent that was started elsewhere and checked in.

use serde::{Deserialize, Serialize};

use crate::time::{Millis, Uptime};

/// How long a session is still listed once it has finished or gone stale.
pub const REMEMBERED: u64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guest {
    pub session: String,
    pub agent: String,
    /// The real path of its git checkout, or else of its directory.
    pub project: String,
    pub pid: u32,
    pub run: String,
    pub roles: Vec<String>,
    /// The session that started it.
    pub parent: String,
    /// It holds `project` as a running turn would.
    pub lease: bool,
    /// It lost its lease to a missed heartbeat, and has not taken it again.
    pub lapsed: bool,
    pub started: Millis,
    pub seen: Millis,
    /// The same moment, unless the machine has restarted since.
    pub seen_at_uptime: Option<Uptime>,
    /// It checked out, at `seen`.
    pub finished: bool,
}
