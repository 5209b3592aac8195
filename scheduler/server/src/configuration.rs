//! The config as it was last read, and what the core needs of it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use lanes_core::{Budget, HarnessLimit, Reserves, Settings};
use lanes_proto::Timeout;
use lanes_setup::config::Config;
use lanes_setup::harness::Harness;

#[derive(Clone)]
pub struct Configuration {
    path: PathBuf,
    current: Arc<Mutex<Parsed>>,
}

struct Parsed {
    bytes: Vec<u8>,
    config: Arc<Config>,
}

impl Configuration {
    pub fn load(path: PathBuf) -> Result<Self> {
        let bytes = Config::read(&path)?;
        let config = Arc::new(Config::parse(&bytes, &path)?);
        Ok(Self { path, current: Arc::new(Mutex::new(Parsed { bytes, config })) })
    }

    pub fn get(&self) -> Arc<Config> {
        self.parsed().config.clone()
    }

    /// Takes up the file as it is now, and says whether it has changed. If it is bad, the last good
    /// one stays.
    pub fn reload(&self) -> Result<bool> {
        let bytes = Config::read(&self.path)?;
        if bytes == self.parsed().bytes {
            return Ok(false);
        }
        let config = Arc::new(Config::parse(&bytes, &self.path)?);
        *self.parsed() = Parsed { bytes, config };
        Ok(true)
    }

    pub fn settings(&self) -> Settings {
        let config = self.get();
        let limit = |harness: &Harness| match harness.max_concurrent() {
            None if !harness.runs_commands => HarnessLimit::Presumed(harness.limit(None)),
            _ => HarnessLimit::Fixed(harness.limit(None)),
        };
        let limits = config.harnesses.iter().map(|(name, harness)| (name.clone(), limit(harness)));
        let early = config.harnesses.iter().filter(|(_, it)| it.reads_at_start.is_some());
        Settings {
            cap: config.lanes,
            harness_limits: limits.collect(),
            early_starters: early.map(|(name, _)| name.clone()).collect(),
            stale: config.timeout(Timeout::Stale),
            backoff: config.timeout(Timeout::Backoff),
            daily: Budget::default().changed_by(config.daily_budget),
            reserves: Reserves { memory: config.min_free_memory, disk: config.min_free_disk },
        }
    }

    fn parsed(&self) -> MutexGuard<'_, Parsed> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
