//! Starts a worker.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use lane_shared::folder::LaneFolder;
use lane_shared::tree::Mark;
use lane_shared::unused::NO_HOARDING;
use lanes_setup::programs;
use nix::unistd::{AccessFlags, access};

/// The worker is born holding its lock and its socket, so there is no moment at which it lives
/// and looks dead, or cannot be called.
pub fn spawn(folder: &LaneFolder) -> Result<Mark> {
    let (mark, mut lock, listener) =
        prepare(folder).with_context(|| format!("cannot set up {}", folder.0.display()))?;
    let program = programs::worker();
    let mut command = Command::new(&program);
    command.arg("hold").arg(&folder.0).current_dir("/").env_remove("NOTIFY_SOCKET");
    command.envs(env::var_os(NO_HOARDING.0).is_none().then_some(NO_HOARDING));
    command.stdin(lock.try_clone()?).stdout(OwnedFd::from(listener)).stderr(Stdio::null());
    let worker = mark.spawn(&mut command).with_context(|| cannot_start(&program))?;
    // A full disk that refuses it costs no more than a zombie, and a further try for the turn.
    let _ = write!(lock, "{}", worker.id());
    Ok(mark)
}

fn prepare(folder: &LaneFolder) -> std::io::Result<(Mark, File, UnixListener)> {
    fs::create_dir(&folder.0)?;
    let mark = Mark::create(folder)?;
    let lock = File::create(folder.lock())?;
    lock.try_lock()?;
    File::create(folder.journal())?;
    // A missing journal must prove that no prompt was sent, even after a power cut.
    for level in folder.0.ancestors().take(2) {
        File::open(level)?.sync_all()?;
    }
    Ok((mark, lock, UnixListener::bind(folder.socket())?))
}

fn cannot_start(program: &Path) -> String {
    format!("cannot start {}, which is installed beside `lanes`", program.display())
}

/// Says so, if the worker's program is not there to be run.
pub fn missing_program() -> Option<String> {
    let program = programs::worker();
    let error = access(&program, AccessFlags::X_OK).err()?;
    Some(format!("{}: {}", cannot_start(&program), error.desc()))
}
