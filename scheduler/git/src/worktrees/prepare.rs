//! Getting a worktree ready, just before its set-up or its first prompt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::lineage;
use super::notes::{Loan, Notes, Shift};
use super::plan::Start;
use super::shift::{enter, shift};
use super::site::{Site, status_of};
use super::stage::stage;
use super::{Refs, Tree, copy, create, fresh};
use crate::command::{CURRENT_BRANCH, Git};
use crate::{disk, layout, names};

/// What a worktree is to start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    /// The commit that it was planned at.
    AsItIs,
    Revision(String),
    /// A checkout's `HEAD`, and its uncommitted work less the `copied` files as a commit with `message`.
    Work {
        root: String,
        /// If the checkout is a worktree of Lanes'.
        tree: Option<Tree>,
        message: String,
        copied: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prepared {
    /// The new [`Tree::base`], if the worktree was moved.
    pub base: Option<String>,
    /// Files and folders, relative to the worktree.
    pub copied: Vec<String>,
    pub remarks: Vec<String>,
}

/// Makes the worktree if it is not there, moves it to `base` if nothing has happened in it, and copies
/// the ignored files that `copy` names from its origin.
pub async fn prepare(git: &Git, tree: &Tree, base: &Base, copy: &[String]) -> Result<Prepared> {
    let mut start = tree.start().1.to_owned();
    if let Base::Revision(revision) = base
        && !disk::has_git(&tree.path).await?
    {
        start = Start::require(git, &tree.origin, revision).await?.commit;
    }
    create(git, tree, &start).await?;
    let mut site = enter(git, tree).await?;
    let mut remarks = Vec::new();
    if !site.notes.is_prepared {
        // If it cannot, git is only slower.
        let _ = fresh::vouch_for(&site.root).await;
        if *base != Base::AsItIs && site.notes.base.is_none() {
            let head = site.head().await?;
            if is_untouched(&site, &head).await? {
                move_to(&mut site, head, base).await?;
            } else {
                remarks.push(format!(
                    "{} stays where it was made, since somebody has worked in it.",
                    tree.path
                ));
            }
        }
        site.notes.is_prepared = true;
        site.notes.prepared_at = Some(SystemTime::now());
        site.save().await?;
    }
    let copied = copy::copy(&mut site, copy, &mut remarks).await?;
    Ok(Prepared { base: site.notes.base, copied: names::strings(copied), remarks })
}

async fn is_untouched(site: &Site, head: &str) -> Result<bool> {
    let Site { git, tree, repository, .. } = site;
    let (current, (status, _)) =
        tokio::try_join!(site.git(CURRENT_BRANCH).answer(), site.status())?;
    if !status.is_clean() || current != Some(tree.reference()) {
        return Ok(false);
    }
    let own = slice::from_ref(&tree.branch);
    Ok(head.starts_with(tree.start().1)
        || Refs::read(git, repository).await?.unheld(vec![head.to_owned()], own).await?.is_none())
}

async fn move_to(site: &mut Site, head: String, base: &Base) -> Result<()> {
    let start = match base {
        Base::AsItIs => return Ok(()),
        Base::Revision(revision) => {
            // Its origin may have been a worktree, and be gone.
            let has_origin = disk::has_git(&site.tree.origin).await?;
            let checkout = if has_origin { &site.tree.origin } else { &site.tree.path };
            let start = Start::require(&site.git, checkout, revision).await?;
            site.notes.foundation = Some(vec![start.commit.clone()]);
            start
        }
        Base::Work { root, tree, message, copied } => {
            let start = commit_work(site, root, message, copied).await;
            let start = start.with_context(|| format!("cannot start from the work in {root}"))?;
            if let Some(lender) = tree {
                let notes = disk::with(root, Notes::of_checkout).await?;
                site.notes.foundation = Some(lineage::foundation(lender, &notes));
                let loan = Loan::new(lender, &notes, &start.commit);
                site.notes.loans = [notes.loans, vec![loan]].concat();
            }
            start
        }
    };
    site.notes.base = Some(start.base);
    let trees = [site.tree_of(&head).await?, site.tree_of(&start.commit).await?];
    let reason = format!("reset: moving to {}", start.commit);
    shift(site, Shift { heads: [head, start.commit], trees, reason }).await
}

/// Commits by way of a copy of the other checkout's index, so that nothing changes there.
async fn commit_work(
    site: &mut Site,
    root: &str,
    message: &str,
    copied: &[String],
) -> Result<Start> {
    let git = &site.git;
    let index = site.scratch_file("index").await?;
    let (copy, hold) = (index.clone(), site.hold.clone());
    let notes = disk::with(root, move |root| {
        let _hold = hold;
        let folder = layout::git_folder(root).context("there is no checkout")?;
        disk::copy_index(&folder.join("index"), &copy)?;
        Notes::of_checkout(root)
    });
    let mut secret: BTreeSet<_> = copied.iter().map(PathBuf::from).collect();
    secret.extend(notes.await?.copied);
    let start = Start::require(git, root, "HEAD").await?;
    let (status, extras) = status_of(git, Path::new(root), secret.clone()).await?;
    stage(git, Path::new(root), &index, &site.hold, &status, &extras).await?;
    let on_index = |args: &[&str]| git.at(root, args).env("GIT_INDEX_FILE", &index);
    if !secret.is_empty() {
        on_index(&["rm", "-qrf", "--cached", "--ignore-unmatch"]).paths(&secret).run().await?;
    }
    let tree = on_index(&["write-tree"]).text().await?;
    // If the other task committed them, they are in this branch's history too.
    site.notes.copied.extend(secret);
    site.notes.foundation = Some(vec![start.commit.clone()]);
    if tree == site.tree_of(&start.commit).await? {
        return Ok(start);
    }
    let commit = site.git(&["commit-tree", &tree, "-p", &start.commit]);
    let commit = commit.input(format!("{}\n", message.trim_end())).text().await?;
    let short = site.git(&["rev-parse", "--short", &commit]).text().await?;
    Ok(Start::new(commit, &short, start.branch))
}
