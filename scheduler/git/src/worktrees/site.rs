//! A task's worktree, held for one call that changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::sync::Mutex;

use super::Tree;
use super::notes::{self, Notes};
use crate::command::{Command, Git};
use crate::hold::Hold;
use crate::status::{self, Status};
use crate::{disk, layout};

pub struct Site {
    pub git: Git,
    pub tree: Tree,
    pub root: PathBuf,
    pub git_folder: PathBuf,
    pub repository: PathBuf,
    pub hold: Hold,
    pub notes: Notes,
    /// Those of the commits that git has been asked about during this call.
    trees: Mutex<BTreeMap<String, String>>,
}

impl Site {
    /// Waits for what an earlier call left running.
    pub(super) async fn open(git: &Git, tree: &Tree) -> Result<Self> {
        let root = PathBuf::from(&tree.path);
        let folders = disk::with(&root, |root| {
            layout::folders(root).context("the task's worktree is gone or damaged")
        });
        let (git_folder, repository) = folders.await?;
        let hold = Hold::take(&git_folder).await?;
        let notes = disk::with(&root, Notes::of_checkout).await?;
        let site = Self {
            git: git.clone(),
            tree: tree.clone(),
            root,
            git_folder,
            repository,
            hold,
            notes,
            trees: Mutex::default(),
        };
        // What an earlier call left here is of no use.
        site.hold.finish(disk::delete(site.scratch())).await?;

        super::stale::unlock(&site.root, &tree.branch).await?;
        Ok(site)
    }

    pub fn git(&self, args: &[&str]) -> Command {
        self.git.at(&self.root, args)
    }

    pub async fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.notes)?;
        self.hold.finish(disk::save(self.git_folder.join(notes::FILE), json)).await
    }

    /// Its tree, which is mostly wanted next, comes with the same git.
    pub async fn head(&self) -> Result<String> {
        let ask =
            ["rev-list", "--no-walk", "--ignore-missing", "--no-commit-header", "--format=%H %T"];
        let ids = self.git(&ask).args(["HEAD", "--"]).text().await?;
        let Tree { path, branch, .. } = &self.tree;
        let unborn = || format!("{path} is on a branch with no commit; check out {branch} there");
        let (commit, tree) = ids.split_once(' ').with_context(unborn)?;
        self.trees.lock().await.insert(commit.to_owned(), tree.to_owned());
        Ok(commit.to_owned())
    }

    /// Takes a commit's id.
    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        let mut trees = self.trees.lock().await;
        if let Some(tree) = trees.get(commit) {
            return Ok(tree.clone());
        }
        let tree =
            self.git(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text().await?;
        trees.insert(commit.to_owned(), tree.clone());
        Ok(tree)
    }

    /// Git locks the index for this, and would leave the lock if it were killed with the caller.
    pub async fn staged_tree(&self) -> Result<String> {
        self.hold.finish(self.git(&["write-tree"]).text()).await
    }

    /// With its [`Notes::extras`].
    pub async fn status(&self) -> Result<(Status, BTreeSet<PathBuf>)> {
        status_of(&self.git, &self.root, self.notes.copied.clone()).await
    }

    /// A path for a file that is needed only during this call.
    pub async fn scratch_file(&self, name: &str) -> Result<PathBuf> {
        let file = self.scratch().join(name);
        let old = file.clone();
        let cleared = disk::with(self.scratch(), |folder| {
            disk::make_private(folder)?;
            Ok(disk::optional(fs::remove_file(old)).map(drop)?)
        });
        self.hold.finish(cleared).await?;
        Ok(file)
    }

    fn scratch(&self) -> PathBuf {
        self.git_folder.join("lanes-scratch")
    }
}

/// Any checkout's status, with its [`Notes::extras`] if `copied` is counted among its copies.
pub async fn status_of(
    git: &Git,
    root: &Path,
    copied: BTreeSet<PathBuf>,
) -> Result<(Status, BTreeSet<PathBuf>)> {
    let status = status::read(git, root).await?;
    disk::with(root, move |root| {
        let mut notes = Notes::of_checkout(root)?;
        notes.copied.extend(copied);
        let extras = notes.extras(root, &status);
        Ok((status, extras))
    })
    .await
}
