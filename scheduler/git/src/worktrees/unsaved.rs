//! The work that would be lost with a worktree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::notes::Notes;
use super::registry::{self, Record, Registry};
use super::{Tree, released};
use crate::command::{Git, resolve};
use crate::{disk, layout, status};

/// What may lie in a worktree's own git folder, and goes with it.
const SIGNS: [(&str, &str); 5] = [
    ("modules", "submodules, which may hold work, in"),
    ("locked", "git's lock on"),
    ("rebase-merge", "an unfinished rebase in"),
    ("rebase-apply", "an unfinished rebase in"),
    ("MERGE_AUTOSTASH", "edits that a merge has set aside in"),
];

/// What would be lost with the worktree, if the `doomed_branches` went too: a phrase that completes
/// "NAME has". An error means that git cannot tell.
pub async fn unsaved(git: &Git, tree: &Tree, doomed_branches: &[String]) -> Result<Option<String>> {
    unsaved_beyond(git, tree, doomed_branches, None).await
}

/// The history of `landed` is saved, though its target may hold it in another form.
pub async fn unsaved_beyond(
    git: &Git,
    tree: &Tree,
    doomed_branches: &[String],
    landed: Option<&str>,
) -> Result<Option<String>> {
    if released::is_released(tree).await? {
        return Ok(None);
    }
    let registry = Registry::read(tree).await?;
    let own = registry.as_ref().and_then(|registry| registry.own.as_ref());
    // No task has worked in one that is half made.
    let is_half_made = own.is_some_and(|record| record.lock == Some(tree.mark()));
    let is_empty = disk::with(&tree.path, |path| Ok(disk::entries(path)?.is_empty())).await?;
    let mut work = None;
    if !is_empty && !is_half_made {
        let linked = disk::with(&tree.path, |path| Ok(layout::git_folder(path))).await?;
        let is_sound = own.is_some_and(|record| Some(&record.folder) == linked.as_ref());
        ensure!(is_sound, "{} is no longer a worktree of {}", tree.path, tree.origin);
        work = in_files(git, tree, registry.as_ref().map(|registry| &*registry.repository)).await?;
    }
    let Some(registry) = registry.filter(|_| work.is_none()) else { return Ok(work) };
    let mut tips = Vec::from_iter(landed.map(|commit| format!("^{commit}")));
    for record in registry.all().filter(|_| !is_half_made) {
        if let Some(sign) = sign_in(record).await? {
            return Ok(Some(sign));
        }
        tips.extend(own_tips(git, &record.folder).await?);
    }
    let mut doomed = doomed_branches.to_vec();
    doomed.retain(|branch| *branch != tree.branch);
    if registry.branch_goes(git, tree).await? {
        tips.push(tree.reference());
        doomed.push(tree.branch.clone());
    }
    let tip = unheld(git, &registry.repository, tips, &doomed).await?;
    Ok(tip
        .map(|tip| format!("unmerged commits, up to {tip:.7}, in its worktree of {}", tree.branch)))
}

/// The newest commit of `tips` that no branch, tag or remote-tracking branch would hold without the
/// `doomed` branches. A detached `HEAD` holds nothing: it moves on without a word.
pub async fn unheld(
    git: &Git,
    repository: &Path,
    tips: Vec<String>,
    doomed: &[String],
) -> Result<Option<String>> {
    let input = tips.into_iter().chain(holders(git, repository, doomed).await?);
    let walk = git.inside(repository, &["rev-list", "--max-count=1", "--stdin"]).input_lines(input);
    Ok(Some(walk.text().await?).filter(|tip| !tip.is_empty()))
}

/// The refs that hold commits without the `doomed` branches, as `rev-list` is told to stop at them.
pub async fn holders(git: &Git, repository: &Path, doomed: &[String]) -> Result<Vec<String>> {
    let list = [
        "for-each-ref",
        "--format=%(refname) %(symref)",
        "refs/heads",
        "refs/tags",
        "refs/remotes",
    ];
    let refs = git.inside(repository, &list).text().await?;
    let is_doomed =
        |name: &str| doomed.iter().any(|branch| name.strip_prefix("refs/heads/") == Some(branch));
    // A symbolic ref holds only as long as the ref that it names.
    let holders =
        refs.lines().filter_map(|line| line.strip_suffix(' ')).filter(|name| !is_doomed(name));
    Ok(holders.map(|name| format!("^{name}")).collect())
}

/// The commits of a worktree's `HEAD` and of the refs that only it has.
async fn own_tips(git: &Git, git_folder: &Path) -> Result<Vec<String>> {
    let list = ["for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/bisect"];
    let (head, refs) = tokio::try_join!(
        git.inside(git_folder, &resolve("HEAD")).answer(),
        git.inside(git_folder, &list).text()
    )?;
    Ok(refs.lines().map(str::to_owned).chain(head).collect())
}

async fn sign_in(record: &Record) -> Result<Option<String>> {
    for (name, meaning) in SIGNS {
        if disk::exists(record.folder.join(name)).await? {
            let place = record.checkout.as_ref().unwrap_or(&record.folder);
            return Ok(Some(format!("{meaning} {}", place.display())));
        }
    }
    Ok(None)
}

/// Edits in the worktree, and work in the repositories and worktrees that are anywhere inside it.
async fn in_files(git: &Git, tree: &Tree, repository: Option<&Path>) -> Result<Option<String>> {
    let root = Path::new(&tree.path);
    let (nested, edits) = tokio::join!(disk::with(root, nested_in), edits_in(git, root));
    let nested = nested?;
    if let Some(edits) = edits? {
        return Ok(Some(edits));
    }
    for Nested { folder, git_folder, shared } in nested {
        if folder == git_folder {
            // A bare repository that is committed, as test data is, is safe with its commit.
            let tracked = git.at(root, &["ls-files", "--"]).env("GIT_LITERAL_PATHSPECS", "1");
            if !tracked.args([folder.join("HEAD")]).bytes().await?.is_empty() {
                continue;
            }
        } else if let Some(edits) = edits_in(git, &folder).await? {
            return Ok(Some(edits));
        }
        if shared.starts_with(root)
            && let Some(far) = dependent(root, &shared).await?
        {
            return Ok(Some(format!("the repository of the worktree {}", far.display())));
        }
        let has_commits = if shared.starts_with(root) {
            let unpushed = ["rev-list", "--max-count=1", "--all", "--not", "--remotes"];
            !git.inside(&git_folder, &unpushed).bytes().await?.is_empty()
        } else if Some(&*shared) == repository {
            // Those of the same repository are on its record, and are judged with the worktree's.
            false
        } else {
            unheld(git, &shared, own_tips(git, &git_folder).await?, &[]).await?.is_some()
        };
        if has_commits {
            return Ok(Some(format!("commits that are only in {}", folder.display())));
        }
    }
    Ok(None)
}

/// A worktree of `repository` that is outside `root`, and would lose its index and commits with it.
async fn dependent(root: &Path, repository: &Path) -> Result<Option<PathBuf>> {
    let root = root.to_owned();
    disk::with(repository, move |repository| {
        let records = registry::records(repository)?.into_iter();
        // One that is locked may be on a disk that is not mounted.
        let mut live = records.filter_map(|Record { checkout, lock, .. }| {
            checkout.filter(|checkout| lock.is_some() || checkout.exists())
        });
        Ok(live.find(|checkout| !checkout.starts_with(&root)))
    })
    .await
}

async fn edits_in(git: &Git, root: &Path) -> Result<Option<String>> {
    let (index, status) =
        tokio::join!(git.at(root, status::LIST_INDEX).bytes(), status::read(git, root));
    let (index, status) = (index?, status?);
    let found = disk::with(root, move |root| {
        let notes = Notes::of_checkout(root)?;
        let extras = notes.extras(root, &status);
        let is_edited = status.paths().any(|path| !extras.contains(path));
        Ok((is_edited, status::overlooked(root, &index)?, status::filled_submodule(root, &index)?))
    });
    let (is_edited, overlooked, filled) = found.await?;
    if let Some(folder) = filled {
        let folder = root.join(folder);
        return Ok(Some(format!(
            "files in {}, a submodule that is not checked out",
            folder.display()
        )));
    }
    if is_edited {
        return Ok(Some(format!("uncommitted work in {}", root.display())));
    }
    let file = overlooked.first().map(|file| root.join(&file.path));
    Ok(file.map(|file| format!("{}, whose edits git is told to overlook", file.display())))
}

/// A checkout or a bare repository inside a worktree.
struct Nested {
    folder: PathBuf,
    git_folder: PathBuf,
    shared: PathBuf,
}

/// Git does not look into ignored folders, so this does.
fn nested_in(root: &Path) -> Result<Vec<Nested>> {
    let mut nested = Vec::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries =
            disk::entries(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        let mut git_folder = None;
        if folder != root && has(".git") {
            git_folder = layout::git_folder(&folder);
            let is_link = layout::pointer(&folder.join(".git"), "gitdir: ").is_some();
            ensure!(
                git_folder.is_some() || !is_link,
                "the repository of {} is gone",
                folder.display()
            );
        } else if has("HEAD") && has("objects") && has("refs") {
            git_folder = Some(folder.clone());
        }
        for entry in &entries {
            if entry.file_type()?.is_dir() && entry.file_name() != ".git" {
                folders.push(entry.path());
            }
        }
        if let Some(git_folder) = git_folder {
            let shared =
                layout::shared_folder(&git_folder).context("a nested repository is damaged")?;
            nested.push(Nested { folder, git_folder, shared });
        }
    }
    Ok(nested)
}
