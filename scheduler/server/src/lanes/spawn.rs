//! Starts a worker.

use std::fs::{self, File};
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use lane_shared::folder::LaneFolder;
use lane_shared::tree::Mark;

use lanes_setup::programs;

/// The worker is born holding its lock and its socket, so there is no moment at which it lives
/// and looks dead, or cannot be called.
pub fn spawn(folder: &LaneFolder) -> Result<()> {
    let (mut lock, listener) = match prepare(folder) {
        // The lane ends with no worker, and its turn waits in the queue for room.
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
            tracing::warn!(%error, "no room for a lane");
            return Ok(());
        }
        prepared => prepared.with_context(|| format!("cannot set up {}", folder.0.display()))?,
    };
    let program = programs::worker();
    let mut command = Command::new(&program);
    command.arg("hold").arg(&folder.0).current_dir("/").env_remove("NOTIFY_SOCKET");
    command.stdin(lock.try_clone()?).stdout(OwnedFd::from(listener)).stderr(Stdio::null());
    Mark::of(folder).apply(&mut command);
    let worker = command.spawn().with_context(|| {
        format!("cannot start {}, which is installed beside `lanes`", program.display())
    })?;
    // A full disk that refuses it costs no more than a zombie, and a further try for the turn.
    let _ = write!(lock, "{}", worker.id());
    Ok(())
}

fn prepare(folder: &LaneFolder) -> std::io::Result<(File, UnixListener)> {
    fs::create_dir(&folder.0)?;
    let lock = File::create(folder.lock())?;
    lock.try_lock()?;
    File::create(folder.journal())?;
    // A missing journal must prove that no prompt was sent, even after a power cut.
    for level in folder.0.ancestors().take(2) {
        File::open(level)?.sync_all()?;
    }
    Ok((lock, UnixListener::bind(folder.socket())?))
}
