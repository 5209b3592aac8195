//! The time, as the core takes it.

use std::time::{Duration, SystemTime};

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use lanes_core::{Millis, Now, Uptime};
use nix::time::{ClockId, clock_gettime};

/// It stands still while the machine sleeps, and is the same for every process.
#[cfg(target_os = "linux")]
const AWAKE: ClockId = ClockId::CLOCK_MONOTONIC;
#[cfg(target_os = "macos")]
const AWAKE: ClockId = ClockId::from_raw(nix::libc::CLOCK_UPTIME_RAW);

/// How often the wall clock is looked at where no timer follows it.
const GLANCE: Duration = Duration::from_secs(60);

pub fn now() -> Now {
    let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let uptime = clock_gettime(AWAKE).map(Duration::from).unwrap_or_default();
    let wall = Millis(wall.as_millis() as u64);
    let midnight = day_start(wall, 1);
    Now { wall, uptime: Uptime(uptime.as_millis() as u64), midnight }
}

/// When the day of `time` began, or the one so many days later, in the local time zone.
pub fn day_start(time: Millis, days: i64) -> Millis {
    let start = || {
        let local =
            Timestamp::from_millisecond(time.0 as i64)?.to_zoned_datetime(TimeZone::system());
        local.checked_add(days.days())?.start_of_day()
    };
    start().map_or(time, |start| Millis(start.timestamp().as_millisecond() as u64))
}

pub async fn until_uptime(time: Uptime) {
    tokio::time::sleep(Duration::from_millis(time.0.saturating_sub(now().uptime.0))).await;
}

/// Resolves once the wall clock has passed `time`, even if the machine slept meanwhile.
pub async fn until_wall(time: Millis) {
    #[cfg(target_os = "linux")]
    let _ = timer(time).await;
    while let Some(left @ 1..) = time.0.checked_sub(now().wall.0) {
        tokio::time::sleep(GLANCE.min(Duration::from_millis(left))).await;
    }
}

#[cfg(target_os = "linux")]
async fn timer(time: Millis) -> std::io::Result<()> {
    use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
    use std::os::fd::AsFd;
    use tokio::net::unix::pipe::Receiver;

    let timer = TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_CLOEXEC)?;
    let at = Expiration::OneShot(Duration::from_millis(time.0).into());
    timer.set(at, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
    Receiver::from_owned_fd_unchecked(timer.as_fd().try_clone_to_owned()?)?.readable().await
}
