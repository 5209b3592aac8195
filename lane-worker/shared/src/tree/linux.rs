//! The mark is the soft `RLIMIT_LOCKS`: Linux has not enforced that limit since 2.4, every
//! descendant inherits it, and unlike a variable it survives `env -i`.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, io, ptr};

use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::SIGINT;
use nix::time::{ClockId, clock_gettime};
use procfs::FromRead;
use procfs::process::{Stat, StatFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit};

use super::{Mark, Process, Signal};
use crate::cgroup::field;

#[allow(unsafe_code)]
pub(super) fn mark(mark: Mark, command: &mut Command) {
    let set = move || set_mark(mark, None);
    // SAFETY: the closure makes two plain system calls and allocates nothing.
    unsafe { command.pre_exec(set) };
}

pub(super) fn spawn(mark: Mark, command: &mut Command) -> io::Result<Child> {
    let child = command.spawn()?;
    // It may have exited, or have marked itself.
    let _ = set_mark(mark, Some(Pid::from_child(&child)));
    Ok(child)
}

pub(super) fn take_up(mark: Mark) -> io::Result<()> {
    set_mark(mark, None)
}

fn set_mark(mark: Mark, pid: Option<Pid>) -> io::Result<()> {
    let limit = Rlimit { current: Some(mark.0), ..process::getrlimit(Resource::Locks) };
    Ok(process::prlimit(pid, Resource::Locks, limit).map(drop)?)
}

#[allow(unsafe_code)]
pub(super) fn bears(mark: Mark, pid: u32) -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit, `prlimit` only writes the old one to `limit`.
    let status = unsafe { libc::prlimit(pid as i32, libc::RLIMIT_LOCKS, ptr::null(), &mut limit) };
    status == 0 && limit.rlim_cur == mark.0 && started(pid).is_some()
}

pub(super) fn members(mark: Mark) -> Vec<u32> {
    numbered("/proc").filter(|&pid| bears(mark, pid)).collect()
}

pub(super) fn started(pid: u32) -> Option<u64> {
    stat(pid).filter(is_alive).map(|stat| stat.starttime)
}

/// The check runs with the pidfd open, so the signal cannot reach a stranger that took the pid.
pub(super) fn signal_if(pid: u32, signal: Signal, still_ours: impl Fn() -> bool) {
    let Some(pid) = Pid::from_raw(pid as i32) else { return };
    let signal = match signal {
        Signal::Term => process::Signal::TERM,
        Signal::Kill => process::Signal::KILL,
    };
    // An error means that it is gone already, or is found again in the next round.
    let _ = match process::pidfd_open(pid, PidfdFlags::empty()) {
        Ok(pidfd) if still_ours() => process::pidfd_send_signal(pidfd, signal),
        // Some sandboxes have no pidfds.
        Err(Errno::NOSYS | Errno::PERM) if still_ours() => process::kill_process(pid, signal),
        _ => Ok(()),
    };
}

/// Makes this process the parent of every orphan below it.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// Makes the command get SIGINT when the thread that starts it dies.
#[allow(unsafe_code)]
pub fn bind_to_parent(command: &mut Command) {
    // SAFETY: the closure makes one plain system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(SIGINT)?)) };
}

/// The live processes below this one.
pub fn descendants() -> Vec<Process> {
    let me = std::process::id();
    // Reading every process is many times slower, but not all kernels list children.
    let everyone: Option<Vec<Stat>> = (!Path::new(&format!("/proc/{me}/task/{me}/children"))
        .exists())
    .then(|| numbered("/proc").filter_map(stat).collect());
    let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME).map(Duration::from).unwrap_or_default();
    let mut found = Vec::new();
    let mut parents = vec![me];
    while let Some(parent) = parents.pop() {
        let stats = everyone.clone().unwrap_or_else(|| children(parent));
        for stat in stats.into_iter().filter(|stat| stat.ppid == parent as i32 && is_alive(stat)) {
            parents.push(stat.pid as u32);
            found.push(Process {
                pid: stat.pid as u32,
                parent,
                session: stat.session as u32,
                age: uptime.saturating_sub(ticks(stat.starttime)),
                resident: stat.rss * procfs::page_size(),
                cpu_time: ticks(
                    stat.utime + stat.stime + (stat.cutime + stat.cstime).max(0) as u64,
                ),
                is_dying: stat.flags & StatFlags::PF_SIGNALED.bits() != 0
                    || stat.signal >> (libc::SIGKILL - 1) & 1 == 1,
                is_fork: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
                started: stat.starttime,
                name: stat.comm,
            });
        }
    }
    found
}

/// Whether any process of this name has its working directory at or below `folder`.
pub fn works_in(name: &str, folder: &Path) -> bool {
    let is_there = |pid: &u32| {
        fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|it| it.starts_with(folder))
    };
    numbered("/proc").filter(is_there).filter_map(stat).any(|stat| stat.comm == name)
}

fn children(pid: u32) -> Vec<Stat> {
    let list = |thread| fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok();
    let lists: String = numbered(&format!("/proc/{pid}/task")).filter_map(list).collect();
    lists.split_whitespace().filter_map(|child| stat(child.parse().ok()?)).collect()
}

/// Proportional set size in bytes; 0 for a process that is gone.
pub fn memory(pid: u32) -> u64 {
    field(&rollup(pid), "Pss:").unwrap_or(0) << 10
}

/// The same with what is swapped out, and without the files that the kernel could drop. If pages
/// may be shared they are counted, which takes milliseconds for each gigabyte and can be refused.
pub fn held_memory(pid: u32, among_forks: bool) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    if !among_forks && field(&status, "RssShmem:") == Some(0) {
        return Some((field(&status, "RssAnon:")? + field(&status, "VmSwap:").unwrap_or(0)) << 10);
    }
    let rollup = rollup(pid);
    let [files, swapped] = ["Pss_File:", "SwapPss:"].map(|key| field(&rollup, key).unwrap_or(0));
    Some((field(&rollup, "Pss:")?.saturating_sub(files) + swapped) << 10)
}

fn rollup(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default()
}

/// User and system time; zero for a process that is gone.
pub fn cpu_time(pid: u32) -> Duration {
    stat(pid).map(|stat| ticks(stat.utime + stat.stime)).unwrap_or_default()
}

fn stat(pid: u32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// A process whose first thread has exited shows as a zombie while the others run on.
fn is_alive(stat: &Stat) -> bool {
    !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1
}

fn ticks(count: u64) -> Duration {
    Duration::from_millis(count * 1000 / procfs::ticks_per_second())
}

fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.file_name().to_str()?.parse().ok())
}
