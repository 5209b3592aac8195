//! What a repository has on record about a task's worktree and its branch.
//!
//! It is read from the disk, because git lists no worktree that is half made or damaged.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Tree;
use crate::command::{Git, resolve};
use crate::{disk, layout};

/// One folder of `.git/worktrees`.
pub struct Record {
    pub folder: PathBuf,
    pub checkout: Option<PathBuf>,
    /// The reason for a `git worktree lock`.
    pub lock: Option<String>,
}

pub fn records(repository: &Path) -> Result<Vec<Record>> {
    let record = |folder: PathBuf| {
        let dot_git = layout::pointer(&folder.join("gitdir"), "");
        let lock = fs::read(folder.join("locked")).ok();
        Record {
            checkout: dot_git.and_then(|file| Some(file.parent()?.to_owned())),
            lock: lock.map(|reason| String::from_utf8_lossy(&reason).trim().to_owned()),
            folder,
        }
    };
    Ok(disk::entries(&repository.join("worktrees"))?
        .iter()
        .map(|entry| record(entry.path()))
        .collect())
}

pub struct Registry {
    pub repository: PathBuf,
    pub own: Option<Record>,
    /// Of the worktrees that were made inside this one.
    pub nested: Vec<Record>,
}

impl Registry {
    /// `None` if the repository is gone.
    pub async fn read(tree: &Tree) -> Result<Option<Self>> {
        let tree = tree.clone();
        disk::with(tree.path.clone(), move |path| {
            // The checkout that it was made from may itself have been a worktree, and be gone.
            let own = layout::repository(&tree.path).filter(|found| !found.starts_with(path));
            let Some(repository) = own.or_else(|| layout::repository(&tree.origin)) else {
                return Ok(None);
            };
            let mut registry = Self { own: None, nested: Vec::new(), repository };
            for record in records(&registry.repository)? {
                match &record.checkout {
                    Some(checkout) if checkout == path => registry.own = Some(record),
                    Some(checkout) if checkout.starts_with(path) => registry.nested.push(record),
                    _ if record.lock == Some(tree.mark()) => registry.own = Some(record),
                    _ => {}
                }
            }
            Ok(Some(registry))
        })
        .await
    }

    pub fn all(&self) -> impl Iterator<Item = &Record> {
        self.nested.iter().chain(&self.own)
    }

    pub async fn tip(&self, git: &Git, tree: &Tree) -> Result<Option<String>> {
        git.inside(&self.repository, &resolve(&tree.reference())).answer().await
    }

    /// The first entry in the reflog of the branch, which must exist.
    pub async fn branch_origin(&self, git: &Git, tree: &Tree) -> Result<String> {
        let args = ["log", "--walk-reflogs", "--no-show-signature", "--format=%gs"];
        let log =
            git.inside(&self.repository, &args).args([&tree.reference(), "--"]).text().await?;
        Ok(log.lines().last().unwrap_or_default().to_owned())
    }

    /// Whether the branch, which must exist, is the worktree's. With no worktree on record, a branch of
    /// that name may be somebody else's.
    pub async fn owns_branch(&self, git: &Git, tree: &Tree) -> Result<bool> {
        if self.own.is_some() {
            return Ok(true);
        }
        let origin = self.branch_origin(git, tree).await?;
        Ok(origin.starts_with(&tree.mark_start()) || origin.ends_with(tree.start().1))
    }

    /// Whether a checkout outside the worktree stands on its branch, which then outlives it.
    pub async fn is_branch_in_use(&self, git: &Git, tree: &Tree) -> Result<bool> {
        let list =
            git.inside(&self.repository, &["worktree", "list", "--porcelain"]).text().await?;
        let on_branch = format!("branch {}", tree.reference());
        let stands_on_it = |entry: &str| {
            let path = entry.lines().next().and_then(|line| line.strip_prefix("worktree "));
            let is_elsewhere = path.is_some_and(|path| !Path::new(path).starts_with(&tree.path));
            is_elsewhere && entry.lines().any(|line| line == on_branch)
        };
        Ok(list.split("\n\n").any(stands_on_it))
    }

    /// Takes the worktree, and those inside it, off the record.
    pub async fn erase(&self) -> Result<()> {
        for record in self.all() {
            // This goes first, so that a record that is half deleted names no checkout.
            disk::unlink(record.folder.join("gitdir")).await?;
            disk::delete(&record.folder).await?;
        }
        Ok(())
    }
}
