//! The settings of one run, and how hard it is.

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use lanes_core::{Budget, HarnessLimit, Settings};
use lanes_proto::Timeout;
use lanes_proto::worker::Limits;
use lanes_setup::config::Config;

use super::pressure::{BOUND, RESERVES};
use super::{Fault, MINUTE, SECOND};

/// Each harness, with how many adapters it may have.
pub const HARNESSES: [(&str, usize); 4] = [("solo", 1), ("pair", 2), (SHELL, 64), (FORGETFUL, 2)];
/// The person's own.
pub const CHECKOUTS: [&str; 2] = ["/one", "/two"];
/// It acts without asking.
pub const SHELL: &str = "shell";
/// It cannot reload a session.
pub const FORGETFUL: &str = "forgetful";

#[derive(Debug)]
pub struct Setup {
    pub cap: usize,
    pub limits: Limits,
    pub stale: u64,
    pub backoff: u64,
    /// How long a day is, and the bound on its tokens.
    pub day: u64,
    pub daily_tokens: Option<u64>,
    /// How many tasks in a hundred have a bound of their own.
    pub budgets: u32,
    /// The longest that a message takes on a sound link.
    pub latency: u64,
    /// How long people and faults go on.
    pub storm: u64,
    pub faults: Vec<Fault>,
    /// How often in a hundred chances an agent misbehaves, and a message comes twice.
    pub unruly: u32,
    pub echo: u32,
    /// How many tasks in a hundred have a worktree, and a check.
    pub worktrees: u32,
    pub checks: u32,
    /// The machine's megabytes. With none, nothing is measured.
    pub memory: Option<u64>,
}

impl Setup {
    /// The product's default limits, with no faults.
    pub fn with_lanes(cap: usize) -> Self {
        let config = Config::parse(b"", Path::new("")).expect("an empty config is valid");
        let limits = config.limits(&config.harnesses[SHELL], &BTreeMap::new());
        Self {
            cap,
            limits,
            stale: config.timeout(Timeout::Stale),
            backoff: config.timeout(Timeout::Backoff),
            day: 24 * 60 * MINUTE,
            daily_tokens: None,
            budgets: 0,
            latency: 20,
            storm: 0,
            faults: Vec::new(),
            unruly: 0,
            echo: 0,
            worktrees: 0,
            checks: 0,
            memory: None,
        }
    }

    /// Each seed has only some of the faults, since with all of them little work gets far.
    pub(super) fn random(dice: &mut Rng) -> Self {
        let faults = Fault::ALL.into_iter().filter(|_| dice.u8(..5) < 2).collect();
        let mut one_of = |values: &[u64]| values[dice.usize(..values.len())];
        Self {
            cap: one_of(&[1, 2, 3, 4]) as usize,
            limits: Limits {
                startup: MINUTE,
                idle: MINUTE,
                tool: one_of(&[MINUTE, 2 * MINUTE]),
                hard: one_of(&[0, 0, MINUTE]),
                cancel: one_of(&[0, 10 * SECOND, 10 * SECOND]),
                warm: one_of(&[0, 5 * SECOND, 40 * SECOND, 40 * SECOND]),
                background: one_of(&[0, 20 * SECOND]),
                pulse: MINUTE,
                park: one_of(&[0, SECOND, 10 * SECOND]),
                memory: BOUND,
                keeps_priority: false,
            },
            stale: 30 * SECOND,
            backoff: one_of(&[100, 5 * SECOND]),
            day: 2 * MINUTE,
            daily_tokens: Some(one_of(&[0, 0, 0, 1000])).filter(|&bound| bound > 0),
            budgets: one_of(&[0, 40]) as u32,
            latency: one_of(&[5, 100, SECOND]),
            storm: one_of(&[30 * SECOND, MINUTE, 2 * MINUTE]),
            faults,
            unruly: one_of(&[0, 10, 25]) as u32,
            echo: one_of(&[0, 15]) as u32,
            worktrees: one_of(&[15, 80]) as u32,
            checks: one_of(&[0, 30, 80]) as u32,
            // The smallest never has room for a lane, even once the faults have stopped.
            memory: Some(one_of(&[0, 0, 0, 0, 0, 600, 1300, 8000])).filter(|&size| size > 0),
        }
    }

    pub(super) fn settings(&self) -> Settings {
        let harness_limits =
            HARNESSES.map(|(name, limit)| (name.to_owned(), HarnessLimit::Fixed(limit))).into();
        let daily = Budget { cost: None, tokens: self.daily_tokens };
        Settings {
            cap: self.cap,
            harness_limits,
            early_starters: ["pair", FORGETFUL].map(str::to_owned).into(),
            stale: self.stale,
            backoff: self.backoff,
            daily,
            reserves: RESERVES,
        }
    }
}
