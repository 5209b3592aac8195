//! The main loop's sense of time: its clock, and how it spares the processor and memory.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How late the loop may be before the rest counts as a freeze.
const SLACK: Duration = Duration::from_millis(50);

/// Stands still while the worker is frozen or the machine asleep.
pub struct Clock {
    time: Duration,
    last: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { time: Duration::ZERO, last: Instant::now() }
    }

    pub fn now(&self) -> u64 {
        self.time.as_millis() as u64
    }

    /// Adds the time since the last call, but little more than the sleep that was `planned`.
    pub fn advance(&mut self, planned: Duration) {
        let now = Instant::now();
        self.time += (now - self.last).min(planned + SLACK);
        self.last = now;
    }

    /// The Unix time in milliseconds at which it would have read 0 had it never stopped.
    pub fn epoch(&self) -> u64 {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        (wall.as_millis() as u64).saturating_sub(self.now())
    }
}

const SMALL_READ: usize = 16 << 10;
/// This many reads in this many milliseconds are a flood.
const BURST_READS: u32 = 8;
const BURST_TIME: u64 = 10;
const GATHER: Duration = Duration::from_micros(500);
const MANY_BYTES: usize = 1 << 20;
const CALM_TIME: u64 = 1000;

/// Watches how the agent writes.
#[derive(Default)]
pub struct Traffic {
    window: u64,
    reads: u32,
    bytes: usize,
    /// When an idle lane wakes once after its last traffic.
    pub calm_at: Option<u64>,
}

impl Traffic {
    /// Lets a flood of small writes gather, since waking for each costs more than parsing it.
    pub fn pace(&mut self, now: u64, bytes: usize) {
        if now >= self.window + BURST_TIME {
            self.window = now;
            self.reads = 0;
        }
        self.reads += 1;
        self.count(now, bytes);
        if self.reads > BURST_READS && bytes < SMALL_READ {
            // A timer would not do: the runtime would still wake for every write.
            std::thread::sleep(GATHER);
        }
    }

    pub fn count(&mut self, now: u64, bytes: usize) {
        self.bytes += bytes;
        self.calm_at = Some(now + CALM_TIME);
    }

    /// Does so after large messages, and whenever only its clock has woken an idle lane.
    pub fn give_back_memory(&mut self, now: u64, rests: bool) {
        self.calm_at.take_if(|time| *time <= now);
        if rests || self.bytes >= MANY_BYTES {
            self.bytes = 0;
            lane_shared::unused::give_back();
        }
    }
}
