//! Making a worktree. Git's lock on it says that it is not whole yet.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::registry::Registry;
use super::{Tree, notes, released};
use crate::command::Git;
use crate::{disk, layout, locks};

/// Makes the worktree that was planned, on a new branch at `start`. One that is whole is left alone.
/// A failure leaves only the empty folder that reserves its name.
pub async fn create(git: &Git, tree: &Tree, start: &str) -> Result<()> {
    locks::holding(&tree.path, async {
        let registry = Registry::read(tree).await?;
        let own = registry.as_ref().and_then(|registry| registry.own.as_ref());
        if own.is_some_and(|record| record.lock != Some(tree.mark())) {
            return Ok(());
        }
        let made = make(git, tree, start).await;
        if made.is_err() {
            // The first error is the one to tell.
            let _ = undo(git, tree, start).await;
        }
        made
    })
    .await
}

async fn make(git: &Git, tree: &Tree, start: &str) -> Result<()> {
    let Tree { path, branch, origin, .. } = tree;
    let registry =
        clear(tree).await?.with_context(|| format!("{origin} is no longer a checkout"))?;
    let mode = 0o777 & !git.umask;
    disk::with(path, move |path| {
        disk::make_private(path)?;
        // A power cut may have left it, with no record that it leads to.
        if layout::git_folder(path).is_none() && disk::entries(path)?.len() == 1 {
            let _ = fs::remove_file(path.join(".git"));
        }
        ensure!(disk::entries(path)?.is_empty(), "there are files that Lanes did not make");
        Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
    })
    .await?;

    let mark = tree.mark();
    let tip = registry.tip(git, tree).await?;
    if tip.is_none() {
        released::forget(tree).await?;
        let args = ["update-ref", "--create-reflog", "-m", &mark, &tree.reference(), start, ""];
        git.at(origin, &args).run_to_end().await?;
    } else {
        let first = registry.branch_origin(git, tree).await?;
        // Git syncs no reflog.
        let was_cut = first.is_empty() && tip.as_deref() == Some(start);
        let is_ours = was_cut || first.starts_with(&tree.mark_start());
        ensure!(
            is_ours,
            "the branch {branch} has meanwhile been made by something else; rename it"
        );
        released::forget(tree).await?;
    }
    {
        // Git fails if it reads the record of another worktree that is being added.
        let _lock = locks::lock(&registry.repository).await;
        let add = ["worktree", "add", "--quiet", "--no-checkout", "--lock", "--reason", &mark];
        // One that is killed as it starts leaves a record that nothing marks as ours.
        git.at(origin, &add).args([path, branch]).run_to_end().await?;
    }
    let origin = PathBuf::from(origin);
    let reflog = registry.repository.join("logs").join(tree.reference());
    let own = disk::with(path, move |path| {
        let own = layout::git_folder(path).context("git made no worktree")?;
        let sources = [layout::git_folder(&origin), Some(registry.repository)];
        copy_keys(sources.into_iter().flatten(), &own)?;
        // No file is checked out before the record that says whose it is would outlive a power cut.
        disk::sync(path, [&own, &reflog, Path::new(".git")])?;
        Ok(own)
    });
    let own = own.await?;
    // Snapshots tell a worktree of Lanes' by its having notes.
    disk::save_json(own.join(notes::FILE), &notes::Notes::default()).await?;
    pin(git, path).await?;
    let fill = git.at(path, &["reset", "--hard", "--quiet", "--no-recurse-submodules"]);
    // As many as there are cores.
    fill.set("checkout.workers", "0").run().await?;
    disk::with(own, |own| {
        // The checked-out files are not waited for: the index tells which a power cut has lost.
        disk::sync(own, ["config.worktree", "logs/HEAD"])?;
        Ok(fs::remove_file(own.join("locked"))?)
    })
    .await
}

/// With `extensions.worktreeConfig`, a worktree obeys the shared `core.worktree` and `core.bare`, and
/// the agent's own git would work on the person's files.
async fn pin(git: &Git, path: &str) -> Result<()> {
    if !layout::is_found_unaided(git, Path::new(path)).await {
        for (key, value) in [("core.bare", "false"), ("core.worktree", path)] {
            git.at(path, &["config", "--worktree", key, value]).run().await?;
        }
    }
    Ok(())
}

/// git-crypt looks for its keys in each worktree's own git folder. They are copied and not linked to,
/// since `git-crypt lock` deletes them.
fn copy_keys(git_folders: impl Iterator<Item = PathBuf>, own: &Path) -> Result<()> {
    const KEYS: &str = "git-crypt/keys";
    let Some(keys) = git_folders.map(|folder| folder.join(KEYS)).find(|keys| keys.is_dir()) else {
        return Ok(());
    };
    disk::make_private(&own.join(KEYS))?;
    for key in disk::entries(&keys)? {
        fs::copy(key.path(), own.join(KEYS).join(key.file_name()))?;
    }
    Ok(())
}

/// Deletes a worktree that is half made. Its folder stays, empty, and so keeps the name reserved.
async fn clear(tree: &Tree) -> Result<Option<Registry>> {
    let Some(registry) = Registry::read(tree).await? else { return Ok(None) };
    if registry.own.is_some() {
        disk::delete(&tree.path).await?;
        disk::with(&tree.path, |path| Ok(disk::make_private(path)?)).await?;
        registry.erase().await?;
    }
    Ok(Some(registry))
}

async fn undo(git: &Git, tree: &Tree, start: &str) -> Result<()> {
    if let Some(registry) = clear(tree).await?
        && registry.tip(git, tree).await?.is_some()
        && registry.branch_origin(git, tree).await? == tree.mark()
    {
        let delete = ["update-ref", "-d", &tree.reference(), start];
        git.inside(&registry.repository, &delete).run_to_end().await?;
    }
    Ok(())
}
