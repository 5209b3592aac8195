//! The time, as the core takes it.

use std::time::{Duration, SystemTime};

use lanes_core::{Millis, Now, Uptime};
use nix::time::{ClockId, clock_gettime};

/// It stands still while the machine sleeps, and is the same for every process.
#[cfg(target_os = "linux")]
const AWAKE: ClockId = ClockId::CLOCK_MONOTONIC;
#[cfg(target_os = "macos")]
const AWAKE: ClockId = ClockId::from_raw(nix::libc::CLOCK_UPTIME_RAW);

pub fn now() -> Now {
    let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let uptime = clock_gettime(AWAKE).map(Duration::from).unwrap_or_default();
    Now { wall: Millis(wall.as_millis() as u64), uptime: Uptime(uptime.as_millis() as u64) }
}
