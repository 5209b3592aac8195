//! Making a task's worktree, and removing it without losing work.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use lanes_proto::v1::Worktree;

use crate::old::{git, overlooked};

/// The commit that a name stands for, abbreviated.
pub async fn commit(root: &str, name: &str) -> Result<Option<String>> {
    git(root, &["rev-parse", "--quiet", "--verify", "--short", name]).answer().await
}

/// How many files differ from `HEAD` or are untracked. An untracked folder counts as one.
pub async fn uncommitted(root: &str) -> Result<usize> {
    let args = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
    Ok(git(root, &args).text().await?.lines().count())
}

/// Makes a worktree in `folder`, on a new branch from `start`. Both are called after `name`.
pub async fn add(origin: &str, start: &str, folder: &Path, name: &str) -> Result<Worktree> {
    let base = match git(origin, &["symbolic-ref", "--quiet", "--short", "HEAD"]).answer().await? {
        Some(branch) => format!("{branch} at {start}"),
        None => start.to_owned(),
    };
    // Dots are all that a task's name may hold and a branch's may not.
    let name = name.replace('.', "-");
    let (mut label, mut number) = (name.clone(), 1);
    while folder.join(&label).exists()
        || commit(origin, &format!("refs/heads/lanes/{label}")).await?.is_some()
    {
        number += 1;
        label = format!("{name}-{number}");
    }
    let path = folder.join(&label).to_string_lossy().into_owned();
    let tree = Worktree { path, branch: format!("lanes/{label}"), base, origin: origin.to_owned() };
    git(origin, &["branch", "--no-track", &tree.branch, start]).bytes().await?;
    let added = git(origin, &["worktree", "add", "--quiet", &tree.path, &tree.branch]);
    if let Err(error) = added.bytes().await {
        let _ = remove(&tree, true).await;
        return Err(error);
    }
    Ok(tree)
}

/// What would be lost with the worktree, if the `doomed` branches, its own among them, went too.
pub async fn unsaved(tree: &Worktree, doomed: &[String]) -> Result<Option<String>> {
    let mut tips = Vec::new();
    if Path::new(&tree.path).exists() {
        if uncommitted(&tree.path).await? > 0 {
            return Ok(Some(format!("uncommitted work in {}", tree.path)));
        }
        if let Some(file) = overlooked(&tree.path).await?.first() {
            let file = Path::new(&tree.path).join(file);
            return Ok(Some(format!("{}, whose edits git is told to overlook", file.display())));
        }
        // A worktree has its own copy of each submodule's repository.
        let signs =
            [("modules", "submodules, which may hold work, in"), ("locked", "git's lock on")];
        for (name, meaning) in signs {
            let sign = git(&tree.path, &["rev-parse", "--git-path", name]).text().await?;
            if Path::new(&tree.path).join(sign).exists() {
                return Ok(Some(format!("{meaning} {}", tree.path)));
            }
        }
        tips.extend(commit(&tree.path, "HEAD").await?);
    }
    tips.extend(commit(&tree.origin, &format!("refs/heads/{}", tree.branch)).await?);
    let unmerged = git(&tree.origin, &["rev-list", "--max-count=1"])
        .args(tips)
        .args(["--not"])
        .args(commit(&tree.origin, "HEAD").await?)
        .args(doomed.iter().map(|branch| format!("--exclude={branch}")))
        .args(["--branches", "--tags", "--remotes", "--"]);
    let tip = unmerged.text().await?;
    Ok(tip
        .get(..7)
        .map(|tip| format!("unmerged commits, up to {tip}, in its worktree of {}", tree.branch)))
}

/// Deletes the worktree and its branch. Without `force`, git keeps one that has uncommitted work.
pub async fn remove(tree: &Worktree, force: bool) -> Result<()> {
    let Worktree { path, branch, origin, .. } = tree;
    // Git cannot remove a worktree that is damaged, or whose repository is gone.
    if force && Path::new(path).exists() {
        let folder = path.clone();
        let removed = tokio::task::spawn_blocking(move || fs::remove_dir_all(folder)).await?;
        removed.with_context(|| format!("cannot delete {path}"))?;
    }
    let despite_lock = force.then_some("-ff");
    let removed = git(origin, &["worktree", "remove", path]).args(despite_lock).bytes().await;
    if Path::new(path).exists() {
        removed?;
    }
    // A branch that the person has checked out elsewhere stays.
    let _ = git(origin, &["branch", "--delete", "--force", branch]).bytes().await;
    Ok(())
}
