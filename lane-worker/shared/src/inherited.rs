//! What a process gets from its parent without either of them meaning it.

use std::fs;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::libc;
use nix::sys::signal::SigSet;

/// No system has a higher signal number.
const LAST_SIGNAL: i32 = 64;

/// Closes each descriptor, beyond the standard three, that this process was started with.
/// Call it before any other thread starts.
#[allow(unsafe_code)]
pub fn close_descriptors() {
    let listed = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = listed.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > libc::STDERR_FILENO) {
        // SAFETY: Rust opens everything close-on-exec, so nothing here owns one without that flag.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
}

/// Makes the command start with no signal ignored or blocked.
#[allow(unsafe_code)]
pub fn reset_signals(command: &mut Command) {
    let reset = || {
        for signal in 1..=LAST_SIGNAL {
            // SAFETY: it installs no handler. A number that is no signal is refused.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: the closure makes plain system calls and allocates nothing.
    unsafe { command.pre_exec(reset) };
}
