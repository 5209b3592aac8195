//! The one copy of a repository's committed files that all its tasks share.
//!
//! Borrowing them would not do: `git gc` deletes what a rewritten history no longer holds.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::Path;

use anyhow::Result;

use super::store::Store;
use super::workspace::Checkout;
use crate::{disk, locks};

/// A copy leaves out what this many of the latest trees hold.
const COMPARED: usize = 4;
/// Small packs are joined once in this many copies.
const JOIN_EVERY: usize = 32;

/// Copies a tree, less what is there already. An empty file in `trees/` then says so.
pub async fn copy(checkout: Checkout, store: Store, tree: String) -> Result<()> {
    let _lock = locks::lock(&store.repository).await;
    let folder = store.committed();
    let held = disk::with(folder.join("trees"), newest_first).await?;
    let is_needed = tree != checkout.empty_tree() && disk::exists(&store.task).await?;
    if !is_needed || held.contains(&tree) {
        return Ok(());
    }
    let objects = folder.join("objects");
    let scratch = folder.join("scratch");
    disk::delete(&scratch).await?;
    checkout.make_bare(&folder, Vec::new()).await?;
    checkout
        .make_bare(&scratch, vec![checkout.repository.join("objects"), objects.clone()])
        .await?;

    let known = held.iter().take(COMPARED).map(|tree| format!("^{tree}"));
    // A partial clone lacks what it has never checked out, and that is not fetched.
    let pack = checkout.pack(&scratch, &objects).args(["--revs", "--missing=allow-any"]);
    let packed = pack.input_lines(known.chain([tree.clone()])).run().await;
    disk::delete(&scratch).await?;
    packed?;
    disk::with(folder.join("trees"), move |trees| {
        disk::make_private(trees)?;
        Ok(File::create(trees.join(tree)).map(drop)?)
    })
    .await?;

    if (held.len() + 1) % JOIN_EVERY == 0 {
        let join = ["repack", "-q", "-d", "-n", "--geometric=2", "--no-write-bitmap-index"];
        // If it fails, every object is still in its old pack.
        let _ = checkout.git.inside(&folder, &join).args(["--window=0"]).private().run().await;
    }
    Ok(())
}

/// Deletes a repository's folder, unless a task has come to use it.
pub async fn delete(repository: &Path) -> Result<()> {
    let _lock = locks::lock(repository).await;
    let no_tasks = |tasks: &Path| Ok(disk::optional(fs::remove_dir(tasks)).is_ok());
    if disk::with(repository.join("tasks"), no_tasks).await? {
        // First what says that the objects are there.
        disk::delete(repository.join("committed/trees")).await?;
        disk::delete(repository.join("committed")).await?;
        let _ = disk::with(repository, |folder| Ok(fs::remove_dir(folder)?)).await;
    }
    Ok(())
}

fn newest_first(trees: &Path) -> Result<Vec<String>> {
    let mut entries = disk::entries(trees)?;
    entries.sort_by_cached_key(|entry| {
        Reverse(entry.metadata().and_then(|file| file.modified()).ok())
    });
    Ok(entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
}
