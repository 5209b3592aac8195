//! Moving a baseline of format 1, the tree at `refs/lanes/ID`, out of the person's repository.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::store::{Baseline, Store};
use super::workspace::{Checkout, Workspace};
use super::{committed, trees};
use crate::command::{Git, resolve};
use crate::{disk, layout};

pub async fn import(state: &Path, git: &Git, root: &str, task: &str) -> Result<()> {
    if !disk::with(root, |root| Ok(layout::git_folder(root).is_some())).await? {
        return Ok(());
    }
    let reference = format!("refs/lanes/{task}");
    let tree = git.at(root, &resolve(&reference)).answer().await?;
    if tree.is_none() && Store::find(state, task).await?.is_none() {
        return Ok(());
    }
    let checkout = Checkout::open(git, root).await?;
    let store = Store::create(state, &checkout.store_name(), task).await?;
    let workspace = Workspace::open(&checkout, &store).await?;
    let moved = async {
        if let Some(tree) = tree {
            copy(&workspace, &tree).await?;
            git.at(root, &["update-ref", "-d", &reference, &tree]).run_to_end().await?;
        }
        if let Some(baseline @ Baseline { start: None, .. }) = store.baseline().await? {
            // What cannot be shown to be unused is left to `git gc`.
            let _ = delete_loose_objects(&workspace, &baseline).await;
        }
        Ok(())
    };
    let moved = moved.await;
    workspace.close().await?;
    moved
}

async fn copy(workspace: &Workspace, tree: &str) -> Result<()> {
    let head = workspace.resolve("HEAD").await?;
    let committed = workspace.tree_of(head.as_deref()).await?;
    committed::copy(workspace.checkout.clone(), workspace.store.clone(), committed.clone()).await?;
    trees::keep(workspace, &committed, tree).await?;
    workspace.store.save(&Baseline { tree: tree.to_owned(), committed, start: None }, &[]).await
}

/// Deletes those of the baseline's loose objects that nothing else in the repository holds.
async fn delete_loose_objects(workspace: &Workspace, baseline: &Baseline) -> Result<()> {
    let Checkout { git, root, repository, .. } = &workspace.checkout;
    let began = SystemTime::now();
    let own = trees::own_objects(workspace, &baseline.committed, &baseline.tree).await?;
    let loose = disk::with(repository, |repository| {
        Ok(own.into_iter().filter(|id| file_of(repository, id).exists()).collect())
    });
    let mut loose: Vec<String> = loose.await?;
    if loose.is_empty() {
        return Ok(());
    }
    // It counts every ref, reflog and index, in every worktree.
    let prune = || git.at(root, &["prune", "--dry-run", "--expire=now"]);
    let mut unreachable = prune().text().await?;
    // A commit that nothing holds, such as a dropped stash, can still be recovered.
    let lost: Vec<_> =
        unreachable.lines().filter_map(|line| line.strip_suffix(" commit")).collect();
    if !lost.is_empty() {
        unreachable = prune().args(lost).text().await?;
    }
    let unreachable: HashSet<_> = unreachable.split_whitespace().collect();
    loose.retain(|id| unreachable.contains(id.as_str()));
    disk::with(repository, move |repository| {
        for file in loose.iter().map(|id| file_of(repository, id)) {
            // Git touches an object that it comes to use again.
            if file.metadata()?.modified()? < began {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    })
    .await
}

fn file_of(repository: &Path, id: &str) -> PathBuf {
    repository.join("objects").join(&id[..2]).join(&id[2..])
}
