//! The tree of a checkout's files as they are now: `HEAD`, edited by what `git status` reports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::files::{FILE_LIMIT, Files, is_unfit};
use super::store::Baseline;
use super::trees::{self, Change, Edits};
use super::unrecorded::{covers, is_touched_since};
use super::workspace::Workspace;
use crate::disk;
use crate::status::{self, SUBMODULE, Status};

/// How many of the files that a patch leaves out are named.
const NAMED: usize = 5;

pub struct Snapshot {
    pub tree: String,
    pub head: Option<String>,
    /// The tree of `head`.
    pub committed: String,
    pub ignored: Vec<PathBuf>,
    /// As in [`Files`].
    pub left_out: BTreeSet<PathBuf>,
    /// The untracked files that it was told to pass over.
    passed_over: Vec<PathBuf>,
}

/// Two trees that differ in just what a task's diff holds.
pub struct Comparison {
    pub before: String,
    pub after: String,
    pub remarks: Vec<String>,
}

/// Untracked files that `pass_over` covers are not read, and nor is anything in the state folder.
pub async fn snapshot(
    workspace: &Workspace,
    state: &Path,
    pass_over: Arc<BTreeSet<PathBuf>>,
) -> Result<Snapshot> {
    let root = &workspace.checkout.root;
    let (status, index) = tokio::try_join!(
        workspace.git(Status::COMMAND).args(["--ignore-submodules=dirty"]).bytes(),
        workspace.git(status::LIST_INDEX).bytes(),
    )?;
    let state = within(root, state);
    let sorted = disk::with(root, move |root| {
        let mut status = Status::parse(&status)?;
        let mut tracked = status::overlooked(root, &index)?;
        tracked.append(&mut status.changed);
        tracked.retain(|file| !covers(&state, &file.path));
        // Git does not say that a folder is ignored if it has the name of a tracked file.
        let deleted = tracked.iter().filter(|file| file.entry.is_none());
        let replaced = deleted.filter(|file| is_folder(&root.join(&file.path)));
        status.ignored.extend(replaced.map(|file| file.path.join("")));
        status.ignored.retain(|path| !covers(&state, path));
        let untracked = status.untracked.drain(..).filter(|path| !covers(&state, path));
        let (passed_over, untracked): (Vec<_>, _) =
            untracked.partition(|path| covers(&pass_over, path));
        Ok((Files::sort(root, tracked, untracked)?, passed_over, status))
    });
    let (files, passed_over, Status { head, ignored, .. }) = sorted.await?;
    let (committed, edits) =
        tokio::try_join!(workspace.tree_of(head.as_deref()), files.read(workspace))?;
    let tree = trees::edit(workspace, &committed, &edits).await?;
    Ok(Snapshot { tree, head, committed, ignored, left_out: files.left_out, passed_over })
}

/// Compares the checkout with the tree `before`. What either side does not hold is no change.
pub async fn compare(
    workspace: &Workspace,
    state: &Path,
    baseline: &Baseline,
    before: String,
) -> Result<Comparison> {
    let root = &workspace.checkout.root;
    let unrecorded = Arc::new(workspace.store.unrecorded().await?);
    let now = snapshot(workspace, state, unrecorded.clone()).await?;
    let changes = trees::changes(workspace, &before, &now.tree).await?;

    // A file of the baseline stays in the comparison, whatever has since come to hide it from git.
    let hidden = now.ignored.iter().chain(&now.passed_over).chain(&now.left_out).cloned().collect();
    let is_hidden = |change: &&Change| change.after.is_none() && covers(&hidden, &change.path);
    let seemingly_deleted =
        changes.iter().filter(is_hidden).map(|change| change.path.clone()).collect();
    let files = disk::with(root, |root| Files::sort(root, Vec::new(), seemingly_deleted)).await?;
    let mut edits: Edits = files.read(workspace).await?;

    let state = within(root, state);
    let mut left_out = &now.left_out | &files.left_out;
    let mut not_new = now.passed_over;
    not_new.retain(|path| !edits.contains_key(path));
    for Change { path, before, after } in changes {
        let is_new_file = before.is_none() && after.is_some_and(|entry| entry.mode != SUBMODULE);
        if is_new_file && covers(&unrecorded, &path) {
            not_new.push(path.clone());
            edits.insert(path, None);
        } else if covers(&state, &path) || left_out.contains(&path) {
            edits.insert(path, before);
        }
    }
    let after = trees::edit(workspace, &now.tree, &edits).await?;

    let since = baseline.start.as_ref().map(|start| start.time);
    let remarks = disk::with(root, move |root| {
        left_out.extend(not_new.extract_if(.., |path| is_unfit(root, path)));
        not_new.retain(|path| since.is_some_and(|since| is_touched_since(&root.join(path), since)));
        let unfit = format!(
            "Untracked files over {} MiB, unreadable files and nested repositories are left out",
            FILE_LIMIT >> 20
        );
        let unknown = "Changed, but left out because they were ignored or unrecorded at the start";
        let remarks = [naming(&unfit, left_out), naming(unknown, not_new.into_iter().collect())];
        Ok(remarks.into_iter().flatten().collect())
    });
    Ok(Comparison { before, after, remarks: remarks.await? })
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The state folder's path in the checkout, if it is there.
fn within(root: &Path, state: &Path) -> BTreeSet<PathBuf> {
    state.strip_prefix(root).into_iter().map(Path::to_owned).collect()
}

fn naming(what: &str, paths: BTreeSet<PathBuf>) -> Option<String> {
    let mut names: Vec<_> = paths.iter().take(NAMED).map(|path| path.to_string_lossy()).collect();
    if paths.len() > NAMED {
        names.push(format!("and {} more", paths.len() - NAMED).into());
    }
    (!paths.is_empty()).then(|| format!("{what}: {}.", names.join(", ")))
}
