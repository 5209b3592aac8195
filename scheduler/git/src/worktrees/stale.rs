//! The locks that a killed git leaves on a task's own worktree and branch.
//!
//! An agent's git, or a check's, is killed with its lane, and Lanes' own with the scheduler. Nobody
//! is there at night to clear up.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use crate::{disk, layout};

/// An editor that has git built in holds a lock for far less.
const PATIENCE: Duration = Duration::from_secs(2);

/// Deletes those that stay as they are for a while, if no git is at work in the worktree.
pub async fn unlock(root: &Path, branch: &str) -> Result<()> {
    let branch = format!("refs/heads/{branch}.lock");
    disk::with(root, move |root| {
        let Some((own, repository)) = layout::folders(root) else { return Ok(()) };
        let stamp =
            |lock: &Path| fs::metadata(lock).ok().map(|it| (it.ino(), disk::changed_at(&it)));
        let files = disk::entries(&own)?.into_iter().map(|entry| entry.path());
        let locks = files.chain([repository.join(branch)]);
        let locks = locks.filter(|file| file.extension().is_some_and(|it| it == "lock"));
        let found: Vec<(_, PathBuf)> =
            locks.filter_map(|lock| Some((stamp(&lock)?, lock))).collect();
        if found.is_empty() {
            return Ok(());
        }
        sleep(PATIENCE);
        if lane_shared::tree::works_in("git", &root.canonicalize()?) {
            return Ok(());
        }
        for (_, lock) in found.iter().filter(|(was, lock)| stamp(lock) == Some(*was)) {
            disk::optional(fs::remove_file(lock))?;
        }
        Ok(())
    })
    .await
}
