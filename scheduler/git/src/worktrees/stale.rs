//! The lock that a killed git leaves on the index of a task's own worktree.
//!
//! An agent's git, or a check's, is killed with its lane, and nobody is there at night to clear up.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use crate::disk;

/// An editor that has git built in holds the lock for far less.
const PATIENCE: Duration = Duration::from_secs(2);

/// Deletes it if it stays as it is for a while, and no git is at work in the worktree.
pub async fn unlock_index(root: &Path, git_folder: &Path) -> Result<()> {
    let lock = git_folder.join("index.lock");
    disk::with(root, move |root| {
        let stamp = || fs::metadata(&lock).ok().map(|it| (it.ino(), disk::changed_at(&it)));
        let Some(found) = stamp() else { return Ok(()) };
        sleep(PATIENCE);
        if !lane_shared::tree::works_in("git", &root.canonicalize()?) && stamp() == Some(found) {
            disk::optional(fs::remove_file(&lock))?;
        }
        Ok(())
    })
    .await
}
