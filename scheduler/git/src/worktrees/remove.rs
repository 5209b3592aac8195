//! Deleting a worktree and its branch.

use std::fs;
use std::path::Path;
use std::slice;

use anyhow::{Result, bail};

use super::Tree;
use super::registry::Registry;
use super::unsaved::{unheld, unsaved};
use crate::command::Git;
use crate::{disk, locks};

/// Without `force`, fails and changes nothing if there is unsaved work. A branch that another checkout
/// stands on stays.
pub async fn remove(git: &Git, tree: &Tree, force: bool) -> Result<()> {
    let path = Path::new(&tree.path);
    let _lock = locks::lock(path).await;
    let registry = Registry::read(tree).await?;
    if !force && let Some(work) = unsaved(git, tree, &[]).await? {
        bail!("it has {work}");
    }
    // Moved aside in one step, since a folder that is half deleted would look edited.
    let aside = path.with_extension("removed");
    if disk::exists(path).await? {
        disk::delete(&aside).await?;
        let to = aside.clone();
        disk::with(path, move |path| Ok(fs::rename(path, to)?)).await?;
    }
    if let Some(registry) = registry {
        // A repository too damaged to say keeps its branch.
        let branch_goes = registry.branch_goes(git, tree).await.unwrap_or(false);
        let _lock = locks::lock(&registry.repository).await;
        registry.erase().await?;
        if branch_goes {
            delete_branch(git, &registry.repository, tree, force).await?;
        }
    }
    disk::delete(aside).await
}

async fn delete_branch(git: &Git, repository: &Path, tree: &Tree, force: bool) -> Result<()> {
    let own = slice::from_ref(&tree.branch);
    if force || unheld(git, repository, vec![tree.reference()], own).await?.is_none() {
        // Git refuses if the branch is being rebased or bisected elsewhere, and then it stays.
        let delete = git.inside(repository, &["branch", "--delete", "--force", &tree.branch]);
        let _ = delete.run_to_end().await;
    }
    Ok(())
}
