//! Deleting a worktree and its branch.

use std::fs;
use std::path::{Path, PathBuf};
use std::slice;
use std::time::Duration;

use anyhow::{Result, bail};

use super::registry::Registry;
use super::unsaved::{unsaved, unsaved_beyond};
use super::{Refs, Tree, kept, released};
use crate::command::Git;
use crate::{disk, layout, locks, status};

/// Ends the name of a worktree that is being deleted. No other's has a dot.
const ASIDE: &str = "removed";
/// How long the files of a large worktree lie aside, so that deleting them does not slow the answer.
const HEAD_START: Duration = Duration::from_millis(30);

/// What a removal does about unsaved work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// It fails and changes nothing if there is any.
    Examine,
    /// [`unsaved`] has just found none, with nothing at work in the worktree.
    Examined,
    Discard,
}

/// A branch that another checkout stands on stays. The files of a large worktree are out of the way on
/// return, and are deleted behind it.
pub async fn remove(git: &Git, tree: &Tree, care: Care) -> Result<()> {
    locks::holding(&tree.path, async {
        if care == Care::Examine
            && let Some(work) = unsaved(git, tree, &[]).await?
        {
            bail!("it has {work}");
        }
        if !released::is_released(tree).await? {
            let spare = if care == Care::Discard { Spare::Nothing } else { Spare::AllBut(None) };
            delete(git, tree, spare).await?;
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
    status::forget(path);
    if let Some(registry) = registry {
        let _lock = locks::lock(&registry.repository).await;
        let (erased, refs) = tokio::join!(registry.erase(), Refs::read(git, &registry.repository));
        erased?;
        // A repository too damaged to say keeps its branch.
        if let Ok(refs) = refs {
            delete_branch(git, &registry, &refs, tree, spare).await?;
            // Those that stay take up room, and no more.
            let _ = kept::forget(git, &registry.repository, &refs, &tree.branch).await;
        }
    }
    disk::with(path, |path| Ok(disk::sync_name(path)?)).await?;
    if !is_large {
        return discard(aside).await;
    }
    tokio::spawn(async {
        tokio::time::sleep(HEAD_START).await;
        discard_unattended(aside).await;
    });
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

async fn delete_branch(
    git: &Git,
    registry: &Registry,
    refs: &Refs,
    tree: &Tree,
    spare: Spare<'_>,
) -> Result<()> {
    let Some(tip) = refs.tip(&tree.reference()) else { return Ok(()) };
    let mut goes = registry.owns_branch(git, tree).await.unwrap_or(false);
    let own = slice::from_ref(&tree.branch);
    if let Spare::AllBut(landed) = spare
        && goes
    {
        let tips = landed.map(|commit| format!("^{commit}")).into_iter().chain([tip]);
        goes = refs.unheld(tips.collect(), own).await?.is_none();
    }
    if goes {
        // Git refuses if another checkout stands on it, or is rebasing or bisecting it.
        let delete = ["branch", "--delete", "--force", &tree.branch];
        let _ = git.inside(&registry.repository, &delete).run_to_end().await;
    }
    Ok(())
}
