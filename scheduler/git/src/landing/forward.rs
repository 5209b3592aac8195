//! Fast-forwarding the person's checkout, around their uncommitted files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::hooks;
use crate::command::{CURRENT_BRANCH, Git};
use crate::hold::Hold;
use crate::status::{self, Change, SUBMODULE};
use crate::worktrees::Tree;
use crate::{disk, layout, names, power_cut};

/// In the checkout's git folder, it names the commit whose files may not all be on the disk yet.
const UNDER_WAY: &str = "lanes-forwarding";

pub async fn fast_forward(
    git: &Git,
    tree: &Tree,
    hold: &Hold,
    root: &Path,
    into: &str,
    [onto, commit]: [&str; 2],
) -> Result<()> {
    let changes = Change::between(git, root, onto, commit).await?;
    let (in_the_way, to_write) = in_the_way(git, root, changes).await?;
    ensure!(
        in_the_way.is_empty(),
        "your uncommitted files in {} are in the way: {}; commit, stash or move them, and land again",
        root.display(),
        names::some_of(&in_the_way)
    );
    let args = [
        "merge",
        "--quiet",
        "--ff-only",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--no-stat",
        commit,
    ];
    let mut command = hooks::enable(git, tree, root, git.at(root, &args)).await?;
    command = command.set(&format!("branch.{into}.mergeOptions"), "");
    // Its hooks would inherit the variable, and be misled in any other folder.
    if layout::is_found_unaided(git, root).await {
        command = command.without("GIT_WORK_TREE");
    }
    let current = git.at(root, CURRENT_BRANCH).answer().await?;
    ensure!(
        current == Some(format!("refs/heads/{into}")),
        "{} has just left {into}; land again",
        root.display()
    );
    let note = note(root).await?;
    disk::save(&note, commit.into()).await?;
    let merged = hold.run_regardless(command).await?;
    let written = Vec::from_iter(to_write.iter().map(|change| change.path.clone()));
    if !merged.succeeded && git.at(root, &["rev-parse", "HEAD"]).text().await? == onto {
        // Git's error is the one to tell.
        let _ =
            hold.finish(take_back(git.clone(), root.to_owned(), commit.to_owned(), to_write)).await;
    }
    conclude(root, note, written).await?;
    merged.require(&format!("cannot fast-forward {into} in {}", root.display()))
}

/// After a power cut in a fast-forward, makes the files agree with wherever the branch is.
pub async fn resume(git: &Git, hold: &Hold, root: &Path, [onto, commit]: [&str; 2]) -> Result<()> {
    let note = note(root).await?;
    let noted = disk::with(&note, |note| Ok(disk::optional(fs::read(note))?)).await?;
    if noted.as_deref() != Some(commit.as_bytes()) {
        return Ok(());
    }
    power_cut::rewrite_lost_files(git, root).await?;
    let mut changes = Change::between(git, root, onto, commit).await?;
    changes.retain(|change| !change.involves(SUBMODULE));
    let written = changes.iter().map(|change| change.path.clone()).collect();
    if git.at(root, &["rev-parse", "HEAD"]).text().await? == onto {
        hold.finish(take_back(git.clone(), root.to_owned(), commit.to_owned(), changes)).await?;
    }
    conclude(root, note, written).await
}

async fn note(root: &Path) -> Result<PathBuf> {
    let folder = disk::with(root, |root| layout::git_folder(root).context("there is no checkout"));
    Ok(folder.await?.join(UNDER_WAY))
}

async fn conclude(root: &Path, note: PathBuf, written: Vec<PathBuf>) -> Result<()> {
    disk::with(root, |root| {
        disk::sync(root, written)?;
        Ok(fs::remove_file(note)?)
    })
    .await
}

/// Puts back the files that a failed fast-forward had got to. Git leaves them as they are.
async fn take_back(git: Git, root: PathBuf, commit: String, changes: Vec<Change>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let unwritten = status::unwritten(&git, &root, &commit, &folder.path().join("index")).await?;
    let mut reached = changes;
    reached.retain(|Change { path, before, after }| match root.join(path).symlink_metadata() {
        Ok(found) if !found.is_dir() => after.is_some() && !unwritten.contains(path),
        _ => before.is_some(),
    });
    if reached.is_empty() {
        return Ok(());
    }
    git.at(&root, &["reset", "--quiet"])
        .paths(reached.iter().map(|change| &change.path))
        .run()
        .await?;
    let (new, old): (Vec<_>, Vec<_>) =
        reached.into_iter().partition(|change| change.before.is_none());
    disk::with(&root, move |root| {
        new.iter().try_for_each(|change| disk::delete_file(root, &change.path))
    })
    .await?;
    let old = disk::path_list(old.iter().map(|change| &change.path));
    git.at(&root, &["checkout-index", "--force", "--index", "-z", "--stdin"]).input(old).run().await
}

/// The person's files that `changes` would overwrite or bring back; and the changes that they have not
/// already staged themselves.
async fn in_the_way(
    git: &Git,
    root: &Path,
    changes: Vec<Change>,
) -> Result<(BTreeSet<PathBuf>, Vec<Change>)> {
    let status = status::read(git, root).await?;
    disk::with(root, move |root| {
        let edited: BTreeMap<_, _> =
            status.changed.iter().map(|file| (&file.path, &file.entry)).collect();
        let going: BTreeSet<_> = changes
            .iter()
            .filter(|change| change.after.is_none())
            .map(|change| &change.path)
            .collect();
        let mut found = BTreeSet::new();
        for change in
            changes.iter().filter(|change| change.before.is_none() || !change.involves(SUBMODULE))
        {
            let Change { path, before, after } = change;
            match edited.get(path) {
                Some(&staged) if staged == after => {}
                Some(_) => _ = found.insert(path.clone()),
                None if before.is_none() => {
                    let files = disk::in_the_way(root, path)?;
                    found.extend(files.into_iter().filter(|file| !going.contains(file)));
                }
                None => {}
            }
        }
        let is_due =
            |change: &&Change| !edited.contains_key(&change.path) && !change.involves(SUBMODULE);
        Ok((found, changes.iter().filter(is_due).cloned().collect()))
    })
    .await
}
