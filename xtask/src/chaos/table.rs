//! The process table of the pid namespace that chaos runs in.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const CENSUS_GAP: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub words: Vec<String>,
}

impl Process {
    /// Nothing for one that has died, reaped or not.
    pub fn find(pid: u32) -> Option<Self> {
        let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        let words = line.split_terminator('\0').map(String::from).collect();
        (!line.is_empty()).then_some(Self { pid, words })
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid).as_ref() == Some(self)
    }

    pub fn signal(&self, signal: Signal) -> bool {
        kill(Pid::from_raw(self.pid.cast_signed()), signal).is_ok()
    }

    fn is(&self, program: &str) -> bool {
        self.words.first().is_some_and(|path| Path::new(path).ends_with(program))
    }

    fn runs(&self, program: &str, verb: &str) -> bool {
        self.is(program) && self.words.get(1).is_some_and(|first| first == verb)
    }

    /// The id of the lane that it is the worker of.
    pub fn lane(&self) -> Option<u64> {
        let folder = self.words.get(2).filter(|_| self.runs("lane-worker", "hold"))?;
        folder.rsplit('/').next()?.parse().ok()
    }

    /// A worker's adapter.
    pub fn agent(&self) -> Option<Self> {
        let is_agent =
            |other: &Self| other.runs("scripted-agent", "--dir") && other.words.len() == 3;
        let mut agents = all().into_iter().filter(is_agent);
        agents.find(|agent| agent.status("PPid:") == Some(self.pid.into()))
    }

    /// The most bytes that it has ever had resident.
    pub fn peak_memory(&self) -> Result<u64> {
        Ok(self.status("VmHWM:").with_context(|| format!("{self:?} is gone"))? << 10)
    }

    fn status(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        status.split_once(field)?.1.split_whitespace().next()?.parse().ok()
    }
}

/// Every live process but chaos itself and the namespace's first.
pub fn all() -> Vec<Process> {
    let files = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = files.filter_map(|file| file.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| pid != 1 && pid != std::process::id()).filter_map(Process::find).collect()
}

/// The scheduler, and any that is trying to become it.
pub fn schedulers() -> Vec<Process> {
    all().into_iter().filter(|process| process.is("lanes-scheduler")).collect()
}

/// By lane, since a worker has a double between its fork and the adapter's exec.
pub fn workers() -> BTreeMap<u64, Process> {
    all().into_iter().rev().filter_map(|process| Some((process.lane()?, process))).collect()
}

/// Counts the workers every few milliseconds.
pub struct Census {
    stop: mpsc::Sender<()>,
    counts: JoinHandle<Vec<usize>>,
}

impl Census {
    pub fn start() -> Self {
        let (stop, stopped) = mpsc::channel();
        let counts = thread::spawn(move || {
            let mut counts = Vec::new();
            while stopped.recv_timeout(CENSUS_GAP) == Err(RecvTimeoutError::Timeout) {
                // A scan takes time. Those that are still there after it all lived at one moment.
                counts.push(workers().values().filter(|worker| worker.is_alive()).count());
            }
            counts
        });
        Self { stop, counts }
    }

    pub fn finish(self) -> Vec<usize> {
        drop(self.stop);
        self.counts.join().expect("counting does not panic")
    }
}
