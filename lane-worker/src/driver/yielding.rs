//! An agent's processes give way to the person's: for the processor, for the disk, and when the
//! kernel must kill for memory. None of it needs a privilege, and what the system refuses is left out.

use std::collections::HashSet;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use lane_shared::tree::Process;
use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::stat::Mode;

/// About a tenth of a normal process's share, when both want the processor.
const NICE: i32 = 10;
const SCORE_FILE: &std::ffi::CStr = c"/proc/self/oom_score_adj";
/// In thousandths of the memory. All lanes have the same, so the largest of their processes goes
/// first. It is above what a browser gives its tabs, and always above the worker's own.
const SCORE: i32 = 500;
const LEAST_LEAD: i32 = 200;

/// Everything that the command starts inherits it.
#[allow(unsafe_code)]
pub fn apply(keeps_priority: bool, command: &mut Command) {
    let own = fs::read_to_string(&*SCORE_FILE.to_string_lossy()).unwrap_or_default();
    let score = (own.trim().parse().unwrap_or(0) + LEAST_LEAD).clamp(SCORE, 1000).to_string();
    let set = move || {
        if let Ok(file) = open(SCORE_FILE, OFlag::O_WRONLY, Mode::empty()) {
            let _ = nix::unistd::write(file, score.as_bytes());
        }
        if !keeps_priority {
            // SAFETY: it takes no pointers.
            unsafe { libc::nice(NICE) };
            yield_disk();
        }
        Ok(())
    };
    // SAFETY: the closure makes plain system calls and allocates nothing.
    unsafe { command.pre_exec(set) };
}

/// The lowest level of the ordinary class. The idle class could starve a lane for good.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn yield_disk() {
    const PROCESS: libc::c_long = 1;
    const ITSELF: libc::c_long = 0;
    const LAST_OF_BEST_EFFORT: libc::c_long = 2 << 13 | 7;
    // SAFETY: it takes no pointers.
    unsafe { libc::syscall(libc::SYS_ioprio_set, PROCESS, ITSELF, LAST_OF_BEST_EFFORT) };
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
fn yield_disk() {
    const DISK: libc::c_int = 0;
    const PROCESS: libc::c_int = 0;
    const UTILITY: libc::c_int = 4;
    unsafe extern "C" {
        safe fn setiopolicy_np(
            kind: libc::c_int,
            scope: libc::c_int,
            policy: libc::c_int,
        ) -> libc::c_int;
    }
    setiopolicy_np(DISK, PROCESS, UTILITY);
}

/// Where no cgroup shares out the processor, Linux shares it among process sessions, and a nice
/// value counts only within one. Each new session starts with a full share.
#[derive(Default)]
pub struct Sessions {
    lowered: HashSet<u32>,
}

impl Sessions {
    pub fn lower(&mut self, processes: &[Process]) {
        self.lowered.retain(|&session| processes.iter().any(|it| it.session == session));
        let others = processes.iter().filter(|process| process.session != std::process::id());
        for &Process { pid, session, .. } in others {
            if self.lowered.insert(session) {
                let written = fs::write(format!("/proc/{pid}/autogroup"), NICE.to_string());
                // The kernel takes ten of these a second.
                if written.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock) {
                    self.lowered.remove(&session);
                }
            }
        }
    }
}
