//! The work that would be lost with a worktree.

use std::path::{Path, PathBuf};
use std::slice;
use std::sync::mpsc;

use anyhow::{Context, Result, ensure};

use super::notes::Notes;
use super::registry::{self, Record, Registry};
use super::{Refs, Tree, released};
use crate::command::Git;
use crate::status::{self, Status};
use crate::{disk, layout, walk};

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
    let files = async {
        if is_empty || is_half_made {
            return Ok(None);
        }
        let linked = disk::with(&tree.path, |path| Ok(layout::git_folder(path))).await?;
        let is_sound = own.is_some_and(|record| Some(&record.folder) == linked.as_ref());
        ensure!(is_sound, "{} is no longer a worktree of {}", tree.path, tree.origin);
        in_files(git, tree, registry.as_ref().map(|registry| &*registry.repository)).await
    };
    let commits = async {
        let Some(registry) = &registry else { return Ok(None) };
        let records = registry.all().filter(|_| !is_half_made).collect();
        on_record(git, tree, registry, records, doomed_branches, landed).await
    };
    let (files, commits) = tokio::join!(files, commits);
    files?.map_or(commits, |work| Ok(Some(work)))
}

/// A guess at whether [`unsaved`] will find nothing. It looks at no file, and goes by the last look.
pub async fn seems_saved(git: &Git, tree: &Tree, doomed_branches: &[String]) -> bool {
    let root = Path::new(&tree.path);
    let guess = async {
        let status = status::last(root)?;
        let is_unmoved = status.head.as_ref()?.starts_with(tree.start().1);
        let mut work = edits_in(root, status).await.ok()?;
        if work.is_none() && !is_unmoved {
            let registry = Registry::read(tree).await.ok()??;
            let records = registry.all().collect();
            work = on_record(git, tree, &registry, records, doomed_branches, None).await.ok()?;
        }
        Some(work.is_none())
    };
    guess.await.unwrap_or(false)
}

/// The work in the git folders of these worktrees, and the commits that only they or the branch hold.
async fn on_record(
    git: &Git,
    tree: &Tree,
    registry: &Registry,
    records: Vec<&Record>,
    doomed_branches: &[String],
    landed: Option<&str>,
) -> Result<Option<String>> {
    let mut tips = Vec::from_iter(landed.map(|commit| format!("^{commit}")));
    let mut refs = None;
    for record in records {
        if let Some(sign) = sign_in(record).await? {
            return Ok(Some(sign));
        }
        tips.extend(refs.insert(Refs::read(git, &record.folder).await?).own_tips().await?);
    }
    let refs = match refs {
        Some(refs) => refs,
        None => Refs::read(git, &registry.repository).await?,
    };
    let mut doomed = doomed_branches.to_vec();
    doomed.retain(|branch| *branch != tree.branch);
    let mut lost = None;
    if let Some(tip) = refs.tip(&tree.reference())
        && registry.owns_branch(git, tree).await?
    {
        let with_branch = [&doomed[..], slice::from_ref(&tree.branch)].concat();
        lost = refs.unheld([&tips[..], &[tip]].concat(), &with_branch).await?;
        if lost.is_none() {
            return Ok(None);
        }
    }
    if lost.is_none() || registry.is_branch_in_use(git, tree).await? {
        lost = refs.unheld(tips, &doomed).await?;
    }
    let branch = &tree.branch;
    Ok(lost.map(|tip| format!("unmerged commits, up to {tip:.7}, in its worktree of {branch}")))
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
    let status = status::read_surely(git, root).await?;
    let mut places = vec![root.to_owned()];
    if status.is_flat {
        places = status.ignored.iter().map(|path| root.join(path).components().collect()).collect();
    }
    if let Some(edits) = edits_in(root, status).await? {
        return Ok(Some(edits));
    }
    let nested = disk::with(root, |root| nested_in(root, places)).await?;
    for Nested { folder, git_folder, shared } in nested {
        if folder == git_folder {
            // A bare repository that is committed, as test data is, is safe with its commit.
            let tracked = git.at(root, &["ls-files", "--"]).env("GIT_LITERAL_PATHSPECS", "1");
            if !tracked.args([folder.join("HEAD")]).bytes().await?.is_empty() {
                continue;
            }
        } else if let Some(edits) =
            edits_in(&folder, status::read_surely(git, &folder).await?).await?
        {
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
            let refs = Refs::read(git, &git_folder).await?;
            refs.unheld(refs.own_tips().await?, &[]).await?.is_some()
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

async fn edits_in(root: &Path, status: Status) -> Result<Option<String>> {
    let found = disk::with(root, move |root| {
        let notes = Notes::of_checkout(root)?;
        let extras = notes.extras(root, &status);
        let is_edited = status.paths().any(|path| !extras.contains(path));
        Ok((is_edited, status.overlooked(root)?, status.filled_submodule(root)?))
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

/// Those at or below `places`. Git does not look into ignored folders, so this does.
fn nested_in(root: &Path, places: Vec<PathBuf>) -> Result<Vec<Nested>> {
    let (found, folders) = mpsc::channel();
    for place in places.iter().filter(|place| disk::is_folder(place)) {
        walk::folders(place, |folder, entries| {
            if folder != root && layout::may_be_repository(entries) {
                found.send(folder.to_owned())?;
            }
            let mut inner = Vec::new();
            for (_, entry) in entries.iter().filter(|(name, _)| name != ".git") {
                inner.extend(entry.file_type()?.is_dir().then(|| entry.path()));
            }
            Ok(inner)
        })?;
    }
    let mut folders = Vec::from_iter(folders.try_iter());
    folders.sort();
    folders.into_iter().filter_map(|folder| Nested::at(folder).transpose()).collect()
}

impl Nested {
    fn at(folder: PathBuf) -> Result<Option<Self>> {
        let dot_git = folder.join(".git");
        let is_bare = dot_git.symlink_metadata().is_err();
        let git_folder = if is_bare { Some(folder.clone()) } else { layout::git_folder(&folder) };
        let Some(git_folder) = git_folder else {
            let is_link = layout::pointer(&dot_git, "gitdir: ").is_some();
            ensure!(!is_link, "the repository of {} is gone", folder.display());
            return Ok(None);
        };
        let shared =
            layout::shared_folder(&git_folder).context("a nested repository is damaged")?;
        Ok(Some(Self { folder, git_folder, shared }))
    }
}
