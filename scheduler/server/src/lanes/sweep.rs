//! Knowing that a lane is dead, and making sure of it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use lane_shared::folder::{LaneFolder, TaskFolder};
use lane_shared::tree::Mark;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::time::sleep;

use lanes_core::{LaneId, World};
use lanes_setup::home::Home;

/// Pauses that double from a millisecond to a second.
pub(super) fn pauses() -> impl Iterator<Item = Duration> {
    (0..10)
        .map(|doublings| 1 << doublings)
        .chain(std::iter::repeat(1000))
        .map(Duration::from_millis)
}

/// A worker lives while its lock is held. Not being able to tell is not death.
pub(super) fn is_alive(folder: &LaneFolder) -> bool {
    match File::open(folder.lock()) {
        Ok(lock) => lock.try_lock_shared().is_err(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

/// Written once the worker has been started.
pub(super) fn recorded_pid(folder: &LaneFolder) -> Option<Pid> {
    fs::read_to_string(folder.lock()).ok()?.parse().ok().map(Pid::from_raw)
}

/// Kills everything that bears the lane's mark, and returns when nothing does.
pub(super) async fn sweep(folder: &LaneFolder, mark: Mark) {
    for pause in pauses() {
        if mark.kill() == 0 && !is_alive(folder) {
            break;
        }
        sleep(pause).await;
    }
    // A worker that this process started, before or after a restart, is its child.
    let Some(pid) = recorded_pid(folder) else { return };
    for pause in pauses().take(8) {
        if waitpid(pid, Some(WaitPidFlag::WNOHANG)) != Ok(WaitStatus::StillAlive) {
            break;
        }
        sleep(pause).await;
    }
}

/// Whether a folder holds only what a lane's does.
pub(super) fn is_ours(folder: &LaneFolder) -> bool {
    let sessions = TaskFolder(folder.0.clone()).sessions();
    let own =
        [folder.lock(), folder.journal(), folder.socket(), folder.salt(), folder.log(), sessions];
    // An older log, or a file that is being written, is called after one of those or is hidden.
    let is_own = |path: PathBuf| {
        let is_unfinished =
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".tmp"));
        !path.is_dir() && (is_unfinished || own.contains(&path) || path == folder.0.join("log.1"))
    };
    fs::read_dir(&folder.0)
        .is_ok_and(|mut files| files.all(|file| file.is_ok_and(|it| is_own(it.path()))))
}

/// Removes the folders of lanes that the database does not know, with anything that still runs.
pub async fn clear_strays(home: &Home, world: &World) -> Result<()> {
    for entry in fs::read_dir(home.lanes())? {
        let Some(id) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let folder = home.lane(id);
        if !world.lanes.contains_key(&LaneId(id)) && is_ours(&folder) {
            sweep(&folder, Mark::of(&folder)).await;
            let _ = fs::remove_dir_all(&folder.0);
        }
    }
    Ok(())
}
