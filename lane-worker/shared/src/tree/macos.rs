//! The mark is an environment variable. With no subreaper and no pidfd this is best effort: an
//! orphan that has cleared its environment is not found.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use nix::libc;
use nix::sys::signal;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{MARK_VARIABLE, Mark, Process, Signal};

pub(super) fn mark(mark: Mark, command: &mut Command) {
    command.env(MARK_VARIABLE, mark.0.to_string());
}

pub(super) fn spawn(own: Mark, command: &mut Command) -> io::Result<Child> {
    mark(own, command);
    command.spawn()
}

/// It was born with it.
pub(super) fn take_up(_: Mark) -> io::Result<()> {
    Ok(())
}

pub(super) fn bears(mark: Mark, pid: u32) -> bool {
    members(mark).contains(&pid)
}

pub(super) fn members(mark: Mark) -> Vec<u32> {
    let system = look(ProcessesToUpdate::All);
    family(&system, Some(mark), None).map(|process| process.pid().as_u32()).collect()
}

pub(super) fn started(pid: u32) -> Option<u64> {
    inspect(pid, sysinfo::Process::start_time)
}

pub(super) fn signal_if(pid: u32, signal: Signal, still_ours: impl Fn() -> bool) {
    let signal = match signal {
        Signal::Term => signal::SIGTERM,
        Signal::Kill => signal::SIGKILL,
    };
    if still_ours() {
        // An error means that it is gone already, or is found again in the next round.
        let _ = signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal);
    }
}

/// macOS has no subreaper; [`descendants`] finds orphans by their mark.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// macOS does not tell a process that its parent has died.
pub fn bind_to_parent(_: &mut Command) {}

/// The live processes below this one, and the others that share its mark.
pub fn descendants() -> Vec<Process> {
    let me = Pid::from_u32(std::process::id());
    let mark = std::env::var(MARK_VARIABLE).ok().and_then(|mark| mark.parse().ok()).map(Mark);
    let system = look(ProcessesToUpdate::All);
    let others = family(&system, mark, Some(me)).filter(|process| process.pid() != me);
    others
        .map(|process| Process {
            pid: process.pid().as_u32(),
            parent: process.parent().map_or(0, Pid::as_u32),
            session: process.session_id().map_or(0, Pid::as_u32),
            name: process.name().to_string_lossy().into_owned(),
            age: Duration::from_secs(process.run_time()),
            resident: process.memory(),
            cpu_time: Duration::from_millis(process.accumulated_cpu_time()),
            is_dying: false,
            is_fork: false,
            started: process.start_time(),
        })
        .collect()
}

/// Resident size in bytes; 0 for a process that is gone.
pub fn memory(pid: u32) -> u64 {
    inspect(pid, sysinfo::Process::memory).unwrap_or(0)
}

/// What macOS charges a process with: its own pages, compressed or not, and no clean file's.
#[allow(unsafe_code)]
pub fn held_memory(pid: u32, _among_forks: bool) -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v2>::zeroed();
    // SAFETY: the call fills in the structure of the version named, and zeroes are valid in it.
    unsafe {
        let status =
            libc::proc_pid_rusage(pid as i32, libc::RUSAGE_INFO_V2, usage.as_mut_ptr().cast());
        (status == 0).then(|| usage.assume_init().ri_phys_footprint)
    }
}

/// User and system time; zero for a process that is gone.
pub fn cpu_time(pid: u32) -> Duration {
    Duration::from_millis(inspect(pid, sysinfo::Process::accumulated_cpu_time).unwrap_or(0))
}

/// The live processes that are, or descend from, `root` or a bearer of the mark.
fn family(
    system: &System,
    mark: Option<Mark>,
    root: Option<Pid>,
) -> impl Iterator<Item = &sysinfo::Process> {
    let pair = mark.map(|mark| format!("{MARK_VARIABLE}={}", mark.0));
    system.processes().values().filter(move |&process| {
        let pair = pair.as_deref().map(OsStr::new);
        let line = std::iter::successors(Some(process), |child| system.process(child.parent()?));
        process.status() != ProcessStatus::Zombie
            && line.take(system.processes().len()).any(|ancestor| {
                Some(ancestor.pid()) == root
                    || ancestor.environ().iter().any(|found| Some(found.as_os_str()) == pair)
            })
    })
}

fn inspect<T>(pid: u32, read: impl Fn(&sysinfo::Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    look(ProcessesToUpdate::Some(&[pid])).process(pid).map(read)
}

fn look(which: ProcessesToUpdate) -> System {
    let what =
        ProcessRefreshKind::nothing().with_memory().with_cpu().with_environ(UpdateKind::Always);
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, what);
    system
}

/// Whether any process of this name has its working directory at or below `folder`.
pub fn works_in(name: &str, folder: &Path) -> bool {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let mut named = system.processes_by_exact_name(name.as_ref());
    named.any(|process| process.cwd().is_some_and(|it| it.starts_with(folder)))
}
