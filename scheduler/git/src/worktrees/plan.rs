//! Choosing a worktree's folder, branch and first commit.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Tree, registry, released};
use crate::command::{Git, resolve};
use crate::{disk, layout, status};

#[derive(Clone, Debug)]
pub struct Plan {
    pub tree: Tree,
    /// The commit that the branch starts at.
    pub start: String,
    /// The local branch that `start` was taken from, if it was.
    pub start_branch: Option<String>,
    /// It will take a while to make. Its checkout has not been searched for edits.
    pub is_large: bool,
    /// The checkout has uncommitted edits, which the worktree will not.
    pub leaves_edits: bool,
}

/// A commit for a worktree to start at.
pub(super) struct Start {
    pub commit: String,
    pub branch: Option<String>,
    /// For [`Tree::base`].
    pub base: String,
}

impl Start {
    /// `None` if the revision names no commit.
    pub async fn find(git: &Git, checkout: &str, revision: &str) -> Result<Option<Self>> {
        if revision.starts_with(['-', '^']) {
            return Ok(None);
        }
        // A tag of the same name would otherwise win over the branch.
        let local = format!("refs/heads/{revision}");
        let show = git.at(checkout, &["show-ref", "--verify", "--quiet", &local]);
        let is_local = revision != "HEAD" && show.answer().await?.is_some();
        let revision = if is_local { &local } else { revision };
        let Some(object) = git.at(checkout, &resolve(revision)).answer().await? else {
            return Ok(None);
        };
        // It follows a tag, and prints nothing for a file or a tree.
        let ids = ["rev-list", "--no-walk", "--no-commit-header", "--format=%H %h", &object, "--"];
        let (ids, name) = tokio::try_join!(
            git.at(checkout, &ids).text(),
            git.at(checkout, &["rev-parse", "--symbolic-full-name", revision]).text(),
        )?;
        let Some((commit, short)) = ids.split_once(' ') else { return Ok(None) };
        let branch = name.strip_prefix("refs/heads/").map(str::to_owned);
        Ok(Some(Self::new(commit.to_owned(), short, branch)))
    }

    pub fn new(commit: String, short: &str, branch: Option<String>) -> Self {
        let base = branch.as_ref().map_or(short.into(), |branch| format!("{branch} at {short}"));
        Self { commit, branch, base }
    }

    pub async fn require(git: &Git, checkout: &str, revision: &str) -> Result<Self> {
        Self::find(git, checkout, revision).await?.with_context(|| {
            format!("{revision} names no commit in {checkout}; give a branch, a tag or a commit")
        })
    }
}

/// Reserves a name by making its empty folder in `folder`. The worktree is to start at `revision`, or
/// else at the checkout's `HEAD`. `None` if that names no commit.
pub async fn plan(
    git: &Git,
    checkout: &str,
    folder: &Path,
    name: &str,
    revision: Option<&str>,
) -> Result<Option<Plan>> {
    let (start, branches, is_large) = tokio::try_join!(
        Start::find(git, checkout, revision.unwrap_or("HEAD")),
        git.at(checkout, &["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]).text(),
        disk::with(checkout, |checkout| Ok(layout::is_large(checkout))),
    )?;
    let Some(Start { commit: start, branch: start_branch, base }) = start else { return Ok(None) };
    let leaves_edits = !is_large && !status::read(git, Path::new(checkout)).await?.is_clean();
    // Some file systems do not tell `Lanes` from `lanes`.
    let branches = branches.to_lowercase();
    // Git cannot have both a branch `lanes` and branches under `lanes/`.
    let prefix = if branches.lines().any(|branch| branch == "lanes") { "lanes-" } else { "lanes/" };
    // Dots are all that a task's name may hold and a branch's may not.
    let name = name.replace('.', "-");
    let origin = checkout.to_owned();
    let tree = disk::with(folder, move |folder| {
        disk::make_private(folder)?;
        let repository = layout::repository(&origin).context("the repository is gone")?;
        let records = registry::records(&repository)?;
        let mut number = 0;
        loop {
            number += 1;
            let label = if number == 1 { name.clone() } else { format!("{name}-{number}") };
            let path = folder.join(&label);
            let branch = format!("{prefix}{label}");
            let lowered = branch.to_lowercase();
            let is_taken = branches.lines().any(|other| Path::new(other).starts_with(&lowered))
                || released::sign(&path).exists()
                || records.iter().any(|record| record.checkout.as_ref() == Some(&path));
            if !is_taken && reserve(&path)? {
                return Ok(Tree {
                    path: path.to_string_lossy().into_owned(),
                    branch,
                    base,
                    origin,
                });
            }
        }
    });
    Ok(Some(Plan { tree: tree.await?, start, start_branch, is_large, leaves_edits }))
}

fn reserve(path: &Path) -> Result<bool> {
    match fs::create_dir(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error.into()),
    }
}
