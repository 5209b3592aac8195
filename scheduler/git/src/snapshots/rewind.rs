//! What an undo does to the branch and the index of a task's own worktree.

use std::path::PathBuf;

use anyhow::Result;

use super::log::{Event, Kind};
use super::workspace::{Checkout, Workspace};
use crate::command::{CURRENT_BRANCH, resolve};
use crate::disk;
use crate::status::Change;
use crate::worktrees::{Refs, kept};

const STAY: &str = "so the undo is an uncommitted edit on top of them";

/// Where `HEAD` is and where it is to be once `events` are reversed, and what to say of it.
pub async fn plan(
    workspace: &Workspace,
    events: &[Event],
    own_branch: Option<&str>,
) -> Result<([Option<String>; 2], Vec<String>)> {
    let checkout = &workspace.checkout;
    let head = workspace.resolve("HEAD").await?;
    let has_commits = events.iter().any(|event| event.heads[0] != event.heads[1]);
    let stay = |why: &str| {
        let remarks = Vec::from_iter(has_commits.then(|| format!("{why}, {STAY}.")));
        Ok(([head.clone(), head.clone()], remarks))
    };
    let Some(branch) = own_branch else {
        return stay("Commits stay in a checkout that Lanes did not make");
    };
    if !stands_on(checkout, branch).await? {
        return stay(&format!("Commits stay while the worktree is not at rest on {branch}"));
    }
    // Going back past others' commits would turn their changes into the task's edits.
    let mut goal = &head;
    let mut moves: Vec<_> =
        events.iter().filter(|event| event.heads[0] != event.heads[1]).collect();
    while let Some(event) = moves.pop_if(|event| {
        event.heads[1] == *goal && !matches!(event.kind, Kind::Step { took_commits: true, .. })
    }) {
        goal = &event.heads[0];
    }
    let mut remarks = Vec::new();
    if !moves.is_empty() {
        remarks.push(format!("Commits stay that lie below or among those of others, {STAY}."));
    }
    let (Some(from), Some(mut to)) = (head.clone(), goal.clone()) else {
        return stay("There is no commit to go back to");
    };
    if from != to {
        let Checkout { git, repository, .. } = checkout;
        let walk = || {
            git.inside(
                repository,
                &["rev-list", "--first-parent", &from, &format!("^{to}"), "--stdin"],
            )
        };
        let holders = Refs::read(git, repository).await?.holders(&[branch.to_owned()]);
        let (all, unheld) = tokio::try_join!(walk().text(), walk().input_lines(holders).text())?;
        if let Some(published) = all.lines().nth(unheld.lines().count()) {
            remarks.push(format!("Commits up to {published:.7} are on another branch, a tag or a remote, and stay, {STAY}."));
            to = published.to_owned();
        }
    }
    if from != to {
        remarks.push(format!("The branch {branch} is moved from {from:.7} to {to:.7}."));
    }
    Ok(([head, Some(to)], remarks))
}

/// Moves the branch, and makes the index agree with it in the files that it or the undo changes.
pub async fn apply(
    workspace: &Workspace,
    branch: &str,
    heads: &[Option<String>; 2],
    mut paths: Vec<PathBuf>,
) -> Result<()> {
    let checkout @ Checkout { git, root, .. } = &workspace.checkout;
    let [Some(from), Some(to)] = heads else { return Ok(()) };
    if !stands_on(checkout, branch).await? {
        return Ok(());
    }
    crate::worktrees::stale::unlock(root, branch).await?;
    if from != to {
        if git.at(root, &resolve("HEAD")).answer().await?.as_ref() == Some(from) {
            kept::keep(git, root, branch, from).run_to_end().await?;
            git.at(root, &["update-ref", "-m", "lanes: undo", "HEAD", to, from])
                .run_to_end()
                .await?;
        }
        paths.extend(
            Change::between(git, root, from, to).await?.into_iter().map(|change| change.path),
        );
    }
    if paths.is_empty() {
        return Ok(());
    }
    // Git reads files as it refreshes the index, and Git LFS keeps what it reads.
    let reset = git.at(root, &["reset", "--quiet"]).lfs_storage(&workspace.scratch.join("lfs"));
    reset.paths(paths).run_to_end().await
}

async fn stands_on(checkout: &Checkout, branch: &str) -> Result<bool> {
    let current = checkout.git.at(&checkout.root, CURRENT_BRANCH).answer().await?;
    let is_merging = disk::exists(checkout.git_folder.join("MERGE_HEAD")).await?;
    Ok(!is_merging && current == Some(format!("refs/heads/{branch}")))
}
