//! Getting all of a worktree's work into commits on the task's branch, as the person would.

use std::collections::BTreeSet;
use std::slice;

use anyhow::{Result, ensure};

use super::staging::{refusal, stage_all};
use super::{Prepared, hooks, target, unfinished};
use crate::command::{CURRENT_BRANCH, records, resolve};
use crate::status::{Change, SUBMODULE};
use crate::worktrees::Refs;
use crate::worktrees::site::Site;
use crate::{disk, names};

/// A hook that formats files leaves more to commit, whether it then refuses or not.
const ATTEMPTS: usize = 3;

/// Says what stands in the way, if anything does.
pub async fn commit_all(site: &mut Site, message: &str) -> Result<Option<Prepared>> {
    if let Some(stop) = unfinished::finish(site).await? {
        return Ok(Some(stop));
    }
    return_to_branch(site).await?;
    let message = site.notes.message.clone().unwrap_or(message.to_owned());
    let mut refused: Option<(String, String)> = None;
    for attempt in 0..=ATTEMPTS {
        if let Some(stop) = stage_all(site).await? {
            return Ok(Some(stop));
        }
        let staged = site.staged_tree().await?;
        let is_merging = disk::exists(site.git_folder.join("MERGE_HEAD")).await?;
        if staged == site.tree_of(&site.head().await?).await? && !is_merging {
            break;
        }
        if let Some((_, output)) =
            refused.take_if(|(tree, _)| *tree == staged || attempt == ATTEMPTS)
        {
            return Ok(Some(Prepared::Rejected { output }));
        }
        if attempt == ATTEMPTS {
            let output = "A commit hook changes files each time that it runs.".to_owned();
            return Ok(Some(Prepared::Rejected { output }));
        }
        refused = commit(site, &message).await?.map(|output| (staged, output));
    }
    site.notes.message = None;
    site.save().await?;

    // All that can be left is what git does not stage.
    let (status, extras) = site.status().await?;
    let left: Vec<_> = status.paths().filter(|path| !extras.contains(*path)).collect();
    let output = format!(
        "Edits within a submodule cannot land: {}. Commit and push them there, or take them back.",
        names::some_of(&left)
    );
    Ok((!left.is_empty()).then_some(Prepared::Rejected { output }))
}

/// Returns what a hook printed if it refused.
async fn commit(site: &Site, message: &str) -> Result<Option<String>> {
    ensure!(!message.trim().is_empty(), "the commit has no message; give one with -m");
    let file = site.scratch_file("message").await?;
    site.hold.finish(disk::save(file.clone(), message.into())).await?;
    let command = site.git(&["commit", "--quiet", "--cleanup=whitespace", "--file"]).args([file]);
    let command = hooks::enable(&site.git, &site.tree, &site.root, command).await?;
    let outcome = site.hold.run_interruptibly(command.env("LANGUAGE", "en")).await?;
    if !outcome.succeeded {
        // No agent can mend these, so they are errors and not refusals.
        for who in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            site.git(&["var", who]).run().await?;
        }
    }
    let is_gits_own = outcome.output.ends_with("fatal: failed to write commit object");
    ensure!(
        outcome.succeeded || !is_gits_own,
        "git cannot write or sign a commit in {}: {}",
        site.tree.path,
        outcome.output
    );
    Ok((!outcome.succeeded).then_some(outcome.output))
}

/// What lands is what the worktree stands on, since that is what the diff shows and the check sees.
async fn return_to_branch(site: &Site) -> Result<()> {
    let Site { git, tree, repository, hold, .. } = site;
    let own = tree.reference();
    if site.git(CURRENT_BRANCH).answer().await?.as_ref() == Some(&own) {
        return Ok(());
    }
    let other = target::checkout_on(git, tree, repository, &tree.branch).await?;
    if let Some(other) = other {
        anyhow::bail!(
            "{} is checked out in {}; switch to another branch there",
            tree.branch,
            other.display()
        );
    }
    let head = site.head().await?;
    let tip = site.git(&resolve(&own)).answer().await?;
    if let Some(tip) = &tip {
        let left = vec![tip.clone(), format!("^{head}")];
        let refs = Refs::read(git, repository).await?;
        if refs.unheld(left, slice::from_ref(&tree.branch)).await?.is_some() {
            // They are not landing, and must outlive the task's branch.
            hold.run(site.git(&["update-ref", &format!("{own}-left-{tip:.7}"), tip])).await?;
        }
    }
    hold.run(site.git(&["update-ref", "-m", "lanes: land", &own, &head, &tip.unwrap_or_default()]))
        .await?;
    hold.run(site.git(&["symbolic-ref", "HEAD", &own])).await
}

/// Repositories that were committed without being made submodules. A clone would get empty folders.
pub async fn stray_repositories(site: &Site, before: &str, after: &str) -> Result<Option<String>> {
    let changes = Change::between(&site.git, &site.root, before, after).await?;
    let added = changes
        .into_iter()
        .filter(|change| change.after.as_ref().is_some_and(|entry| entry.mode == SUBMODULE));
    let mut added: BTreeSet<_> = added.map(|change| change.path).collect();
    if !added.is_empty() {
        let list =
            ["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
        let listed = site.git(&list).expect(&[0, 1]).await?.stdout;
        for path in
            records(&listed).filter_map(|record| record.splitn(2, |&byte| byte == b'\n').nth(1))
        {
            added.remove(&disk::path(path));
        }
    }
    Ok(refusal(added))
}
