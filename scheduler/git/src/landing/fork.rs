//! Where a task's own work begins in the history of its branch.

use anyhow::{Context, Result};

use crate::command::{is_ancestor, resolve};
use crate::disk;
use crate::worktrees::lineage::{self, Delivery};
use crate::worktrees::site::Site;

pub struct Fork {
    /// The commits whose history is not the task's work, the target's among them.
    pub upstream: Vec<String>,
    /// The last of that history that the branch has.
    pub commit: String,
    /// The target lacks it, so the rebase takes commits out from under the work.
    pub is_off_target: bool,
}

impl Fork {
    pub async fn find(site: &Site, into: &str, head: &str, onto: &str) -> Result<Self> {
        let mut upstream = vec![onto.to_owned()];
        let foundation = lineage::foundation(&site.tree, &site.notes);
        for name in foundation.iter().filter(|name| !onto.starts_with(*name)) {
            upstream.extend(site.git(&resolve(&format!("{name}^{{commit}}"))).answer().await?);
        }
        upstream.extend(taken_since(site, into, head, &upstream).await?);

        let unrelated = || {
            let branch = &site.tree.branch;
            format!(
                "{branch} and {into} have no history in common; name another branch with --into"
            )
        };
        let bases = site.git(&["merge-base", "--all", head]).args(&upstream).answer().await?;
        let bases: Vec<_> = bases.with_context(unrelated)?.lines().map(str::to_owned).collect();
        // From one that the target has, the changes of one that it lacks would pass for the task's.
        for commit in &bases {
            if !is_ancestor(&site.git, &site.repository, commit, onto).await? {
                return Ok(Self { upstream, commit: commit.clone(), is_off_target: true });
            }
        }
        let commit = bases.into_iter().next().with_context(unrelated)?;
        Ok(Self { upstream, commit, is_off_target: false })
    }
}

/// The last work that a borrower has brought to the target, if the branch still goes on from it. Its
/// `lent` commit may lie beside the branch, holding what was uncommitted.
pub async fn delivered(
    site: &Site,
    fork: &str,
    head: &str,
    onto: &str,
) -> Result<Option<Delivery>> {
    let Site { git, repository, git_folder, .. } = site;
    for delivery in disk::with(git_folder, lineage::deliveries).await?.into_iter().rev() {
        let Delivery { lent, landed } = &delivery;
        // Git fails if it has pruned one, which then does not count.
        let parent = format!("{lent}^");
        if lent != fork
            && is_ancestor(git, repository, landed, onto).await.unwrap_or(false)
            && is_ancestor(git, repository, fork, lent).await.unwrap_or(false)
            && is_ancestor(git, repository, &parent, head).await.unwrap_or(false)
        {
            return Ok(Some(delivery));
        }
    }
    Ok(None)
}

/// The newest commit that the agent has merged or rebased on from the branch that it started on, unless
/// that branch has taken the task's own commits.
async fn taken_since(
    site: &Site,
    into: &str,
    head: &str,
    upstream: &[String],
) -> Result<Option<String>> {
    let (Some(branch), _) = site.tree.start() else { return Ok(None) };
    if branch == into || !site.notes.loans.is_empty() {
        return Ok(None);
    }
    let Some(tip) = site.git(&resolve(&format!("refs/heads/{branch}"))).answer().await? else {
        return Ok(None);
    };
    let Some(shared) = site.git(&["merge-base", head, &tip]).answer().await? else {
        return Ok(None);
    };
    let gained =
        site.git(&["rev-list", &shared, "--not"]).args(upstream).args(["--"]).text().await?;
    let made = ["rev-list", "--walk-reflogs", "--grep-reflog=^commit", "HEAD", "--"];
    let made = site.git(&made).text().await?;
    let has_own = shared == head || made.lines().any(|commit| gained.contains(commit));
    Ok((!has_own).then_some(shared))
}
