//! Bringing a worktree's work onto a branch: commit, rebase, and then move the branch.
//!
//! The rebase is worked out among git's objects and never runs in the worktree, so there is none to be
//! left half done, and no setting of `git rebase` has a say in it.

mod commit;
mod conflict;
mod fork;
mod forward;
mod hooks;
mod merge;
mod replay;
mod salvage;
mod staging;
mod target;
mod unfinished;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::replay::{Rebased, Work};
pub use self::target::{advance, check_target};
use crate::command::{Git, is_ancestor};
use crate::worktrees::notes::Shift;
use crate::worktrees::shift::{enter, rebase_reason, shift};
use crate::worktrees::site::Site;
use crate::worktrees::{Tree, kept, lineage, remove_landed, unsaved_beyond};
use crate::{Snapshots, disk};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub tree: Tree,
    /// All that work in the worktree, with the one that lands first.
    pub tasks: Vec<String>,
    /// A local branch.
    pub into: String,
    /// For the commit of what is uncommitted.
    pub message: String,
    pub copied: Vec<String>,
    /// A conflict is to be left in the files, for the agent to settle.
    pub may_repair: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prepared {
    /// The worktree is at `commit`, which descends from the target's `onto`.
    Ready {
        commit: String,
        onto: String,
        /// As in [`crate::Look::tree`].
        tree: String,
        /// The real path of the checkout that stands on the target.
        checkout: Option<String>,
    },
    /// The target has had the work since `commit`. The worktree is at `head`.
    Merged {
        head: String,
        commit: String,
    },
    /// The worktree has no work.
    Empty,
    Conflict {
        files: Vec<String>,
    },
    /// A hook refused, or the work holds something that no commit can. An agent may be able to mend it.
    Rejected {
        output: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advanced {
    Moved,
    /// The target is no longer where the work was rebased on.
    Outdated,
}

/// Commits what is uncommitted, and rebases the branch on the target.
pub async fn prepare(git: &Git, snapshots: &Snapshots, request: &Request) -> Result<Prepared> {
    let Request { tree, tasks, into, message, copied, may_repair } = request;
    merge::check_version(git, Path::new(&tree.path)).await?;
    let mut site = enter(git, tree).await?;
    check_target(git, tree, into).await?;
    site.notes.copied.extend(copied.iter().map(PathBuf::from));
    site.save().await?;
    if let Some(stop) = commit::commit_all(&mut site, message).await? {
        return Ok(stop);
    }

    let head = site.head().await?;
    let onto = target::tip(git, &site.repository, into).await?;
    if is_ancestor(git, &site.repository, &head, &onto).await? {
        let mut is_empty = true;
        for task in tasks {
            is_empty &= snapshots.look(git, &tree.path, task).await?.totals.files == 0;
        }
        return if is_empty {
            Ok(Prepared::Empty)
        } else {
            merged(&site, head.clone(), head).await
        };
    }
    let mut work = Work::read(&site, into, &head, &onto).await?;
    if let Some(output) = commit::stray_repositories(&site, &work.fork, &work.tree).await? {
        return Ok(Prepared::Rejected { output });
    }
    let (commit, files, outcome) = match work.rebase(&site).await? {
        Rebased::Empty => return Ok(Prepared::Empty),
        Rebased::Merged(commit) => return merged(&site, head, commit).await,
        Rebased::Commit(commit) => (commit.clone(), site.tree_of(&commit).await?, None),
        Rebased::Conflict(merge) if !may_repair => {
            return Ok(conflict::report(merge.conflicts.keys()));
        }
        Rebased::Conflict(merge) => {
            let (files, paths) = conflict::lay_out(&mut site, merge).await?;
            site.notes.message = Some(work.message());
            (onto.clone(), files, Some(conflict::report(paths)))
        }
    };
    if commit != head {
        let hook = site.git(&["hook", "run", "--ignore-missing", "pre-rebase", "--", into]);
        let hook = hooks::enable(git, tree, &site.root, hook).await?;
        let asked = site.hold.run_interruptibly(hook).await?;
        if !asked.succeeded {
            return Ok(Prepared::Rejected {
                output: format!("The pre-rebase hook refused.\n{}", asked.output),
            });
        }
        site.hold.run(kept::keep(git, &site.root, &tree.branch, &head)).await?;
        site.notes.rebased_on.insert(into.clone(), onto.clone());
        let (heads, trees) = ([head, commit.clone()], [work.tree, files]);
        let reason = rebase_reason(&onto, work.leaves.as_deref());
        shift(&mut site, Shift { heads, trees, reason }).await?;
    }
    if let Some(conflict) = outcome {
        return Ok(conflict);
    }
    let checkout = target::checkout_on(git, tree, &site.repository, into).await?;
    let checkout = checkout.map(|path| path.to_string_lossy().into_owned());
    let task = tasks.first().context("no task is named")?;
    let tree = snapshots.identity(git, &tree.path, task).await?;
    Ok(Prepared::Ready { commit, onto, tree, checkout })
}

async fn merged(site: &Site, head: String, commit: String) -> Result<Prepared> {
    lineage::announce_landing(&site.tree, &site.repository, &commit).await?;
    Ok(Prepared::Merged { head, commit })
}

/// Tidies up after a [`prepare`] that was dropped. What it had committed or rebased stays so.
pub async fn abort(git: &Git, tree: &Tree) -> Result<()> {
    if disk::has_git(&tree.path).await? {
        enter(git, tree).await?;
    }
    Ok(())
}

/// Closes the snapshots of `tasks` and removes the worktree and its branch, if all that these have is the
/// commit `head`, which has landed. The worktree's name stays reserved until it is removed or made again.
/// Returns remarks on the files in it that did not land.
pub async fn release(
    git: &Git,
    snapshots: &Snapshots,
    tree: &Tree,
    head: &str,
    tasks: &[String],
) -> Result<Vec<String>> {
    let released = async {
        let task = tasks.first().context("no task is named")?;
        let folder = snapshots.salvage_folder(git, &tree.path, task, head).await?;
        let Some(folder) = folder else {
            return remove_landed(git, tree, head).await.map(|()| Vec::new());
        };
        if disk::has_git(&tree.path).await? {
            let site = enter(git, tree).await?;
            let now = site.head().await?;
            ensure!(now == head, "it has moved on to {now:.7}, from the {head:.7} that landed");
            if let Some(work) = unsaved_beyond(git, tree, &[], Some(head)).await? {
                bail!("it has {work}");
            }
            salvage::save(&site, &folder).await?;
            for task in tasks {
                snapshots.close(git, &tree.path, task).await?;
            }
        }
        let remarks = salvage::remarks(&folder).await?;
        remove_landed(git, tree, head).await?;
        Ok(remarks)
    };
    released
        .await
        .with_context(|| format!("the worktree {} and the branch {} stay", tree.path, tree.branch))
}
