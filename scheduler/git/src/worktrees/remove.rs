//! Deleting a worktree and its branch.

use std::fs;
use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, bail};

use super::registry::Registry;
use super::unsaved::{unheld, unsaved, unsaved_beyond};
use super::{Tree, kept, released};
use crate::command::Git;
use crate::{disk, layout, locks};

/// Ends the name of a worktree that is being deleted. No other's has a dot.
const ASIDE: &str = "removed";

/// Without `force`, fails and changes nothing if there is unsaved work. A branch that another checkout
/// stands on stays. The files of a large worktree are out of the way on return, and are deleted behind it.
pub async fn remove(git: &Git, tree: &Tree, force: bool) -> Result<()> {
    locks::holding(&tree.path, async {
        if !force && let Some(work) = unsaved(git, tree, &[]).await? {
            bail!("it has {work}");
        }
        if !released::is_released(tree).await? {
            delete(git, tree, if force { Spare::Nothing } else { Spare::AllBut(None) }).await?;
        }
        released::forget(tree).await
    })
    .await
}

/// Like [`remove`], with the history of the commit `landed` counted as saved.
pub async fn remove_landed(git: &Git, tree: &Tree, landed: &str) -> Result<()> {
    locks::holding(&tree.path, async {
        if released::is_released(tree).await? {
            return Ok(());
        }
        if let Some(work) = unsaved_beyond(git, tree, &[], Some(landed)).await? {
            bail!("it has {work}");
        }
        released::begin(tree).await?;
        delete(git, tree, Spare::AllBut(Some(landed))).await?;
        released::end(tree).await
    })
    .await
}

/// Which commits keep the branch, if only it holds them.
enum Spare<'a> {
    Nothing,
    AllBut(Option<&'a str>),
}

async fn delete(git: &Git, tree: &Tree, spare: Spare<'_>) -> Result<()> {
    let path = Path::new(&tree.path);
    let registry = Registry::read(tree).await?;
    // Moved aside in one step, since a folder that is half deleted would look edited.
    let aside = path.with_extension(ASIDE);
    let is_large = disk::with(path, |path| Ok(layout::is_large(path))).await?;
    if disk::exists(path).await? {
        discard(aside.clone()).await?;
        let to = aside.clone();
        disk::with(path, move |path| Ok(fs::rename(path, to)?)).await?;
    }
    if let Some(registry) = registry {
        // A repository too damaged to say keeps its branch.
        let branch_goes = registry.branch_goes(git, tree).await.unwrap_or(false);
        let _lock = locks::lock(&registry.repository).await;
        registry.erase().await?;
        if branch_goes {
            delete_branch(git, &registry.repository, tree, spare).await?;
        }
        // Those that stay take up room, and no more.
        let _ = kept::forget(git, &registry.repository, &tree.branch).await;
    }
    disk::with(path, |path| Ok(disk::sync_name(path)?)).await?;
    if !is_large {
        return discard(aside).await;
    }
    tokio::spawn(discard_unattended(aside));
    Ok(())
}

/// Deletes what an earlier scheduler had moved aside in the folder of worktrees, and did not finish.
pub async fn finish_removals(folder: PathBuf) {
    let entries = disk::with(folder, |folder| Ok(disk::entries(folder)?)).await;
    for path in entries.into_iter().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == ASIDE) {
            discard_unattended(path).await;
        }
    }
}

async fn discard(aside: PathBuf) -> Result<()> {
    let _lock = locks::lock(&aside).await;
    disk::delete_large(&aside).await
}

async fn discard_unattended(aside: PathBuf) {
    if let Err(error) = discard(aside).await {
        tracing::warn!(
            error = format!("{error:#}"),
            "a removed worktree stays until the next start"
        );
    }
}

async fn delete_branch(git: &Git, repository: &Path, tree: &Tree, spare: Spare<'_>) -> Result<()> {
    let mut spared = None;
    if let Spare::AllBut(landed) = spare {
        let tips = landed.map(|commit| format!("^{commit}")).into_iter().chain([tree.reference()]);
        spared = unheld(git, repository, tips.collect(), slice::from_ref(&tree.branch)).await?;
    }
    if spared.is_none() {
        // Git refuses if the branch is being rebased or bisected elsewhere, and then it stays.
        let delete = git.inside(repository, &["branch", "--delete", "--force", &tree.branch]);
        let _ = delete.run_to_end().await;
    }
    Ok(())
}
