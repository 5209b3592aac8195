//! Putting a checkout's uncommitted work into an index, without the files that are no part of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::command::Git;
use crate::disk;
use crate::hold::Hold;
use crate::status::Status;

/// Fills `index`, which is the checkout's own or a copy of it. Untracked repositories are passed over.
pub async fn stage(
    git: &Git,
    root: &Path,
    index: &Path,
    hold: &Hold,
    status: &Status,
    extras: &BTreeSet<PathBuf>,
) -> Result<()> {
    let command = |args: &[&str]| git.at(root, args).env("GIT_INDEX_FILE", index);
    // A diff holds the edits that git is told to overlook, and a check has seen them.
    let overlooked = status.overlooked(root)?;
    if !overlooked.is_empty() {
        let paths = disk::path_list(overlooked.iter().map(|file| &file.path));
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            hold.run(command(&["update-index", flag, "-z", "--stdin"]).input(paths.clone()))
                .await?;
        }
    }
    if !status.changed.is_empty() || !overlooked.is_empty() {
        hold.run(command(&["add", "--update"])).await?;
    }
    let new =
        status.untracked.iter().filter(|path| !extras.contains(*path) && !is_repository(path));
    let new = disk::path_list(new);
    if !new.is_empty() {
        hold.run(
            command(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
                .input(new),
        )
        .await?;
    }
    let tracked = status.changed.iter().map(|file| &file.path);
    let unwanted: Vec<_> = tracked.filter(|path| extras.contains(*path)).collect();
    if !unwanted.is_empty() {
        hold.run(command(&["reset", "--quiet"]).paths(unwanted)).await?;
    }
    Ok(())
}

/// Among untracked paths, git ends only that of a repository with a slash.
pub fn is_repository(untracked: &Path) -> bool {
    untracked.as_os_str().as_encoded_bytes().ends_with(b"/")
}
