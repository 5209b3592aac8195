//! Saving the files of a worktree that did not land, and may be somebody's work, before it goes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::disk;
use crate::names::{covers, remark};
use crate::worktrees::copy::duplicate;
use crate::worktrees::notes::{Notes, digest};
use crate::worktrees::site::Site;

/// What is built or fetched is in folders with these names, or with these files in them.
const CACHES: [&str; 2] = ["__pycache__", "node_modules"];
const CACHE_SIGNS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Links them into `folder`, and leaves what there is to say for [`remarks`].
pub async fn save(site: &Site, folder: &Path) -> Result<()> {
    let (status, extras) = site.status().await?;
    let (origin, to) = (PathBuf::from(&site.tree.origin), folder.to_owned());
    let root = site.root.clone();
    let saved = async move {
        // What an earlier call left may be half copied.
        disk::delete(&to).await?;
        let record = record(&to);
        let remarks = disk::with(root, move |root| {
            let notes = Notes::of_checkout(root)?;
            let mut paths = notes.litter.untouched(root);
            let rest = status.ignored.iter().chain(&extras).chain(&notes.copied);
            paths.extend(rest.map(|path| path.components().collect()));
            copy_out(root, &origin, &notes, &paths, &to)
        });
        disk::save_json(record, &remarks.await?).await
    };
    site.hold.finish(saved).await.context("cannot save the files that did not land")
}

/// They outlive the worktree, so that a repeat gives the same.
pub async fn remarks(folder: &Path) -> Result<Vec<String>> {
    Ok(disk::with(record(folder), disk::read_json).await?.unwrap_or_default())
}

fn record(folder: &Path) -> PathBuf {
    folder.with_extension("json")
}

fn copy_out(
    root: &Path,
    origin: &Path,
    notes: &Notes,
    paths: &BTreeSet<PathBuf>,
    folder: &Path,
) -> Result<Vec<String>> {
    let is_from_set_up = notes.made_by_set_up(root);
    let is_copy =
        |file: &Path| covers(&notes.copied, file) && is_same(&root.join(file), &origin.join(file));
    let (mut saved, mut lost) = (BTreeSet::new(), BTreeSet::new());
    for path in paths.iter().filter(|path| !path.parent().is_some_and(|above| covers(paths, above)))
    {
        let is_spare = |file: &Path| is_from_set_up(file) || is_copy(file);
        match files_within(root, path, is_spare) {
            Some(files) if files.is_empty() => {}
            Some(files) => {
                for file in files {
                    let (from, to) = (root.join(&file), folder.join(&file));
                    disk::make_private(to.parent().unwrap_or(folder))?;
                    if fs::hard_link(&from, &to).is_err() {
                        duplicate(&from, &to)?;
                    }
                }
                saved.insert(path.clone());
            }
            None => _ = lost.insert(path.clone()),
        }
    }
    disk::sync(folder, &saved)?;
    let kept = format!(
        "Files that did not land are kept in {} until the task is removed",
        folder.display()
    );
    let gone = "Files that did not land, and could not be read, went with the worktree";
    Ok([remark(&kept, &saved), remark(gone, &lost)].into_iter().flatten().collect())
}

/// The files at or below a path that are worth keeping. `None` if one cannot be read.
fn files_within(
    root: &Path,
    path: &Path,
    is_spare: impl Fn(&Path) -> bool,
) -> Option<Vec<PathBuf>> {
    let mut files = Vec::new();
    let is_reachable = disk::obstacle(root, path).is_none();
    let is_cached = path.ancestors().skip(1).any(|above| is_cache(root, above));
    let mut left = Vec::from_iter((is_reachable && !is_cached).then(|| path.to_owned()));
    while let Some(path) = left.pop() {
        let file = root.join(&path);
        match disk::optional(file.symlink_metadata()).ok()? {
            Some(found) if found.is_dir() && !is_cache(root, &path) => {
                let inner = disk::entries(&file).ok()?;
                left.extend(inner.iter().map(|entry| path.join(entry.file_name())));
            }
            Some(found) if (found.is_file() || found.is_symlink()) && !is_spare(&path) => {
                if found.is_file() && fs::File::open(&file).is_err() {
                    return None;
                }
                files.push(path);
            }
            _ => {}
        }
    }
    Some(files)
}

fn is_cache(root: &Path, folder: &Path) -> bool {
    let has_sign = || CACHE_SIGNS.iter().any(|sign| root.join(folder).join(sign).exists());
    folder.file_name().is_some_and(|name| CACHES.iter().any(|it| name == *it) || has_sign())
}

/// A copy has the time of its original, which spares reading most.
fn is_same(copy: &Path, original: &Path) -> bool {
    let facts = |file: &Path| {
        file.symlink_metadata().ok().map(|found| (found.len(), found.modified().ok()))
    };
    let (Some(ours), Some(theirs)) = (facts(copy), facts(original)) else { return false };
    ours == theirs || ours.0 == theirs.0 && digest(copy) == digest(original)
}
