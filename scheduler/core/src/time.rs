//! The two clocks. The wall clock says when something happened, and the uptime how long it has
//! been waited for, so that a suspend or a corrected clock ends nothing.

use std::ops::Add;

use prost_types::Timestamp;
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Millis(pub u64);

/// Milliseconds for which the machine has been awake since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uptime(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Now {
    pub wall: Millis,
    pub uptime: Uptime,
    /// The next one, in the person's time zone.
    pub midnight: Millis,
}

impl Add<u64> for Millis {
    type Output = Self;

    fn add(self, millis: u64) -> Self {
        Self(self.0.saturating_add(millis))
    }
}

impl Add<u64> for Uptime {
    type Output = Self;

    fn add(self, millis: u64) -> Self {
        Self(self.0.saturating_add(millis))
    }
}

impl From<Millis> for Timestamp {
    fn from(Millis(millis): Millis) -> Self {
        Self { seconds: (millis / 1000) as i64, nanos: (millis % 1000) as i32 * 1_000_000 }
    }
}

impl From<Timestamp> for Millis {
    fn from(time: Timestamp) -> Self {
        Self((time.seconds.max(0) as u64).saturating_mul(1000))
            + time.nanos.max(0) as u64 / 1_000_000
    }
}

/// A length of time as people write it.
pub fn spoken(millis: u64) -> humantime::FormattedDuration {
    humantime::format_duration(std::time::Duration::from_millis(millis))
}
