//! How a process ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;

/// The [`number`] of a process that SIGKILL ended, or of a shell that passes that on.
pub const KILLED: i32 = 128 + Signal::SIGKILL as i32;

/// As the rest of a sentence.
pub fn ending(status: ExitStatus) -> String {
    let signal = status.signal().and_then(|number| Signal::try_from(number).ok());
    match (status.code(), signal) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was killed by {signal}"),
        (None, None) => format!("ended with {status}"),
    }
}

/// As a shell's `$?`.
pub fn number(status: ExitStatus) -> Option<i32> {
    status.code().or(status.signal().map(|signal| 128 + signal))
}
