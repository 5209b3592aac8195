//! A lane's processes: finding, measuring and ending them, even after their worker is gone.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, SystemTime};

pub use os::{adopt_orphans, bind_to_parent, cpu_time, descendants, held_memory, memory, works_in};
use xxhash_rust::xxh3::xxh3_64;

use crate::folder::{LaneFolder, append_to};

/// Carries the mark on macOS, so whoever clears an environment passes it on.
pub const MARK_VARIABLE: &str = "LANES_MARK";

/// What every process of one lane inherits, and no other process has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark(u64);

impl Mark {
    /// Gives a new lane's folder a mark that no other folder at that path has had, or will have.
    /// Here and below, the folder's path must be canonical.
    pub fn create(folder: &LaneFolder) -> io::Result<Self> {
        let salt = RandomState::new().hash_one(SystemTime::now()).to_le_bytes();
        append_to(&folder.salt())?.write_all(&salt)?;
        Self::read(folder)
    }

    /// Read it once and keep it: another lane's folder may come to stand at the same path.
    pub fn read(folder: &LaneFolder) -> io::Result<Self> {
        match fs::read(folder.salt()) {
            Ok(salt) => Ok(Self::salted(folder, &salt)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::salted(folder, &[])),
            Err(error) => Err(error),
        }
    }

    /// As [`Self::read`], for an onlooker. A salt that cannot be read counts as none.
    pub fn of(folder: &LaneFolder) -> Self {
        Self::read(folder).unwrap_or_else(|_| Self::salted(folder, &[]))
    }

    /// The path counts too, so that a copy of a state folder does not share the original's marks.
    fn salted(folder: &LaneFolder, salt: &[u8]) -> Self {
        let hash = xxh3_64(&[folder.0.as_os_str().as_bytes(), salt].concat());
        // Far above any real limit, and below "unlimited".
        Self(hash >> 2 | 1 << 61)
    }

    /// Makes the command start marked, in a process session of its own.
    pub fn apply(self, command: &mut Command) {
        os::mark(self, command);
        in_own_session(command);
    }

    /// Starts a worker, which calls [`Self::take_up`] first. Unlike [`Self::apply`] it needs no
    /// `fork`, whose cost grows with the memory of the process that calls it.
    pub fn spawn(self, command: &mut Command) -> io::Result<Child> {
        os::spawn(self, command)
    }

    /// Gives this process a process session, and the mark in case its parent did not live to.
    pub fn take_up(self) -> io::Result<()> {
        // It fails only for a process that has one already.
        let _ = nix::unistd::setsid();
        os::take_up(self)
    }

    /// The live processes that bear it, the worker included.
    pub fn members(self) -> Vec<u32> {
        os::members(self)
    }

    pub fn contains(self, pid: u32) -> bool {
        os::bears(self, pid)
    }

    /// One round of SIGKILL. Returns how many members it found; repeat until that is 0.
    pub fn kill(self) -> usize {
        let members = self.members();
        for &pid in &members {
            os::signal_if(pid, Signal::Kill, || self.contains(pid));
        }
        members.len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Term,
    Kill,
}

/// A live process below this one.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    pub name: String,
    pub age: Duration,
    /// In bytes, with all that it shares.
    pub resident: u64,
    /// With that of the children that it has waited for.
    pub cpu_time: Duration,
    /// It has been killed, and is still giving its memory back.
    pub is_dying: bool,
    /// It has started no program of its own, and so may share pages with its parent.
    pub is_fork: bool,
    /// Tells it from a later process with the same pid.
    started: u64,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        os::signal_if(self.pid, signal, || os::started(self.pid) == Some(self.started));
    }
}

pub fn is_alive(pid: u32) -> bool {
    os::started(pid).is_some()
}

/// Makes the command start with no terminal, out of reach of signals meant for its parent's group.
#[allow(unsafe_code)]
pub fn in_own_session(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
}
