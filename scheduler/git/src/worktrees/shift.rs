//! Moving a worktree's files, index and branch together. The move is noted first, so that a call that
//! comes after a crash can finish it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Tree;
use super::notes::Shift;
use super::site::Site;
use crate::command::Git;
use crate::status::{self, Change};
use crate::{disk, names};

/// With a commit, the reflog's message for a rebase. A diff goes by it to leave the target's work out.
pub const REBASED_ONTO: &str = "lanes: rebased onto ";
/// With a commit, follows that if the work stood on one that the target lacks.
pub const LEAVING: &str = ", leaving ";

pub fn rebase_reason(onto: &str, left: Option<&str>) -> String {
    let left = left.map(|commit| format!("{LEAVING}{commit}")).unwrap_or_default();
    format!("{REBASED_ONTO}{onto}{left}")
}

/// Saves the site's notes with the move, so that both happen or neither does.
pub async fn shift(site: &mut Site, shift: Shift) -> Result<()> {
    let changed: BTreeSet<_> =
        changes(site, &shift).await?.into_iter().map(|change| change.path).collect();
    let (status, extras) = site.status().await?;
    let edited: Vec<_> =
        status.paths().filter(|path| changed.contains(*path) && !extras.contains(*path)).collect();
    ensure!(
        edited.is_empty(),
        "something is changing {} in {}; stop it, and try again",
        names::some_of(edited),
        site.tree.path
    );
    site.notes.shift = Some(shift.clone());
    site.save().await?;
    finish(site, &shift, &changed, BTreeSet::new()).await
}

/// Opens a worktree, and finishes a move that an earlier call left half done.
pub async fn enter(git: &Git, tree: &Tree) -> Result<Site> {
    let mut site = Site::open(git, tree).await?;
    resume(&mut site).await?;
    Ok(site)
}

async fn resume(site: &mut Site) -> Result<()> {
    let Some(shift) = site.notes.shift.clone() else { return Ok(()) };
    if site.head().await? != shift.heads[0] {
        site.notes.shift = None;
        return site.save().await;
    }
    // Git takes a file that it had already written for somebody's edit.
    let index = site.scratch_file("index").await?;
    let unwritten = status::unwritten(&site.git, &site.root, &shift.trees[1], &index).await?;
    let changes = changes(site, &shift).await?;
    let written = changes.iter().filter(|it| it.after.is_some() && !unwritten.contains(&it.path));
    let written = written.map(|change| change.path.clone()).collect();
    finish(site, &shift, &changes.into_iter().map(|change| change.path).collect(), written).await
}

async fn changes(site: &Site, shift: &Shift) -> Result<Vec<Change>> {
    Change::between(&site.git, &site.root, &shift.trees[0], &shift.trees[1]).await
}

/// `spare` files may be deleted, since the move writes them again.
async fn finish(
    site: &mut Site,
    shift: &Shift,
    changed: &BTreeSet<PathBuf>,
    mut spare: BTreeSet<PathBuf>,
) -> Result<()> {
    let Shift { heads: [old, new], trees: [from, to], reason } = shift;
    let staged = site.staged_tree().await?;
    if staged != *to {
        if staged != *from {
            site.hold.run(site.git(&["read-tree", "--reset", from])).await?;
        }
        // What set-up left gives way to the target's own version.
        let (_, extras) = site.status().await?;
        spare.extend(extras.intersection(changed).cloned());
        let cleared = disk::with(site.root.clone(), move |root| {
            let files = spare.iter().filter(|path| disk::obstacle(root, path).is_none());
            for file in
                files.map(|path| root.join(path)).filter(|file| file.is_symlink() || file.is_file())
            {
                fs::remove_file(file)?;
            }
            Ok(())
        });
        site.hold.finish(cleared).await?;
        site.hold.run(site.git(&["update-index", "-q", "--refresh"])).await?;
        let moved =
            site.hold.run_regardless(site.git(&["read-tree", "-m", "-u", from, to])).await?;
        moved.require(&format!(
            "cannot update the files in {}; mend what git names, and try again",
            site.tree.path
        ))?;
    }
    site.hold.run(site.git(&["update-ref", "-m", reason, "HEAD", new, old])).await?;
    // The target's own version is no litter, even if it reads the same.
    site.notes.litter.retain(|path| !changed.contains(path));
    site.notes.shift = None;
    site.save().await
}
