//! What the machine has left, and what lanes were measured to take of it. Sizes are in bytes.

use std::collections::{BTreeMap, VecDeque};

use crate::time::Uptime;

/// By default, the part of each that is left free, and the most that this comes to.
const MEMORY_RESERVE: (u64, u64) = (10, 1 << 30);
const DISK_RESERVE: (u64, u64) = (20, 512 << 20);
/// How many of a harness's latest turns say what to expect of the next.
const REMEMBERED: usize = 8;

/// A reading of the machine. What the system does not tell is never short.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Room {
    pub memory: Option<Supply>,
    /// That of the state folder.
    pub disk: Option<Supply>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Supply {
    pub free: u64,
    pub total: u64,
}

/// What the config says that a new lane must leave free. With 0, nothing is ever short.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reserves {
    pub memory: Option<u64>,
    pub disk: Option<u64>,
}

/// Why a new lane does not fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortage {
    Memory {
        free: u64,
        reserve: u64,
        /// What the lane is expected to take, and what those that have just started have yet to.
        expected: u64,
        promised: u64,
    },
    Disk {
        free: u64,
        reserve: u64,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub room: Room,
    pub time: Uptime,
}

/// The peaks of each harness's latest turns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Appetites(BTreeMap<String, VecDeque<u64>>);

impl Reserves {
    pub fn of_memory(self, supply: Supply) -> u64 {
        self.memory.unwrap_or(supply.share(MEMORY_RESERVE))
    }

    pub fn of_disk(self, supply: Supply) -> u64 {
        self.disk.unwrap_or(supply.share(DISK_RESERVE))
    }
}

impl Supply {
    fn share(self, (parts, most): (u64, u64)) -> u64 {
        (self.total / parts).min(most)
    }
}

impl Appetites {
    pub fn learn(&mut self, harness: String, peak: u64) {
        let peaks = self.0.entry(harness).or_default();
        peaks.push_front(peak);
        peaks.truncate(REMEMBERED);
    }

    pub fn of(&self, harness: &str) -> Option<u64> {
        self.0.get(harness).map(|peaks| peaks.iter().sum::<u64>() / peaks.len() as u64)
    }
}
