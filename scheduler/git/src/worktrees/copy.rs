//! Copying ignored files, such as `.env`, from a worktree's origin into it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use glob::{MatchOptions, Pattern};

use super::site::Site;
use crate::command::records;
use crate::names::{covers, some_of};
use crate::{disk, status};

const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// Returns the files and folders that the worktree has as copies. One that is there is not replaced.
pub async fn copy(
    site: &mut Site,
    names: &[String],
    remarks: &mut Vec<String>,
) -> Result<BTreeSet<PathBuf>> {
    if names.is_empty() {
        return Ok(BTreeSet::new());
    }
    let origin = PathBuf::from(&site.tree.origin);
    let ignored = status::read(&site.git, &origin)
        .await
        .context("cannot look for the files to copy")?
        .ignored;
    let ignored: BTreeSet<PathBuf> =
        ignored.iter().map(|path| path.components().collect()).collect();
    let (names, root) = (names.to_vec(), site.root.clone());
    let chosen = disk::with(&origin, move |origin| {
        Ok(names.iter().map(|name| choose(origin, name, &ignored)).collect::<Vec<_>>())
    });
    let mut paths = BTreeSet::new();
    for chosen in chosen.await? {
        match chosen {
            Ok(chosen) => paths.extend(chosen),
            Err(remark) => remarks.push(remark),
        }
    }
    let all = paths.clone();
    paths.retain(|path| !path.parent().is_some_and(|folder| covers(&all, folder)));

    let tracked = site.git(&["ls-files", "-z"]).bytes().await?;
    let tracked: Vec<_> = records(&tracked).map(disk::path).collect();
    let taken: BTreeSet<_> = tracked.iter().flat_map(|path| path.ancestors()).collect();
    let is_blocked = |path: &PathBuf| {
        taken.contains(path.as_path())
            || disk::obstacle(&root, path).is_some()
            || root.starts_with(origin.join(path))
    };
    let blocked: Vec<_> = paths.extract_if(.., is_blocked).collect();
    if !blocked.is_empty() {
        remarks.push(format!(
            "Not copied, since the worktree's own files are in the way, and edits to these do not land: {}.",
            some_of(&blocked)
        ));
    }
    // Noted first, so that no copy is ever taken for the task's work. Nor is one that its base has committed.
    let committed = blocked.into_iter().filter(|path| taken.contains(path.as_path()));
    site.notes.copied.extend(paths.iter().cloned().chain(committed));
    site.save().await?;

    let arriving = root.with_extension("copying");
    for path in &paths {
        let (from, to, arriving) = (origin.join(path), root.join(path), arriving.clone());
        let mode = 0o777 & !site.git.umask;
        let copied = site.hold.finish(async move {
            disk::delete(&arriving).await?;
            let placed =
                disk::with(&arriving, move |arriving| place(&from, &to, arriving, mode)).await;
            disk::delete(&arriving).await.and(placed)
        });
        let copied = copied.await;
        copied
            .with_context(|| format!("cannot copy {} from {}", path.display(), origin.display()))?;
    }
    // The files were synced as they arrived.
    let placed = paths.clone();
    disk::with(&root, move |root| Ok(disk::sync_names(root, placed)?)).await?;
    Ok(paths)
}

/// The ignored files and folders that a name stands for, or a remark on why there are none.
fn choose(origin: &Path, name: &str, ignored: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>, String> {
    let not_copied = |why: &str| format!("{name} is not copied: {why}.");
    let parts = Path::new(name).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf = parts.collect();
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(not_copied("it is not a path within the checkout"));
    }
    let mut matches = Vec::new();
    if origin.join(&path).symlink_metadata().is_ok() {
        matches.push(path);
    } else {
        let pattern =
            Pattern::new(&path.to_string_lossy()).map_err(|error| not_copied(error.msg))?;
        find(origin, Path::new(""), &path, &pattern, ignored, &mut matches);
    }
    matches.retain(|path| disk::obstacle(origin, path).is_none());
    if matches.is_empty() {
        return Err(not_copied(&format!("nothing in {} matches it", origin.display())));
    }
    let mut chosen = Vec::new();
    for path in matches {
        if covers(ignored, &path) {
            chosen.push(path);
        } else {
            chosen.extend(
                ignored.range(path.clone()..).take_while(|inner| inner.starts_with(&path)).cloned(),
            );
        }
    }
    if chosen.is_empty() { Err(not_copied("git does not ignore it")) } else { Ok(chosen) }
}

/// Follows no link. A `**` does not lead into an ignored folder, where it would find dependencies' files.
fn find(
    origin: &Path,
    folder: &Path,
    parts: &Path,
    pattern: &Pattern,
    ignored: &BTreeSet<PathBuf>,
    found: &mut Vec<PathBuf>,
) {
    let depth = folder.components().count();
    let is_free = parts.iter().take(depth + 1).any(|part| part == "**");
    let part = parts.iter().nth(depth).and_then(|part| Pattern::new(&part.to_string_lossy()).ok());
    for entry in disk::entries(&origin.join(folder)).unwrap_or_default() {
        let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
        let leads_on = if is_free {
            !ignored.contains(&path)
        } else {
            part.as_ref().is_some_and(|part| part.matches_with(&name.to_string_lossy(), MATCHING))
        };
        if pattern.matches_path_with(&path, MATCHING) {
            found.push(path);
        } else if leads_on && name != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find(origin, &path, parts, pattern, ignored, found);
        }
    }
}

/// Copies by way of the folder `arriving`, so that what is in the worktree is whole.
fn place(from: &Path, to: &Path, arriving: &Path, folder_mode: u32) -> Result<()> {
    if to.symlink_metadata().is_ok() {
        return Ok(());
    }
    disk::make_private(arriving)?;
    let copy = arriving.join("copy");
    duplicate(from, &copy)?;
    disk::sync(arriving, [&copy])?;
    let folder = to.parent().context("it is in no folder")?;
    fs::DirBuilder::new().recursive(true).mode(folder_mode).create(folder)?;
    if disk::optional(fs::rename(copy, to))?.is_some() && !to.is_symlink() {
        // A folder cannot be moved once it is read-only.
        fs::set_permissions(to, from.metadata()?.permissions())?;
    }
    Ok(())
}

/// Sockets, pipes and devices are passed over.
pub fn duplicate(from: &Path, to: &Path) -> Result<()> {
    let Some(found) = disk::optional(from.symlink_metadata())? else { return Ok(()) };
    if found.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if found.is_file() {
        fs::copy(from, to).with_context(|| format!("at {}", from.display()))?;
        // Build tools and Python go by these times.
        fs::File::open(to)?.set_modified(found.modified()?)?;
    } else if found.is_dir() {
        disk::make_private(to)?;
        for entry in disk::entries(from)? {
            let inner = to.join(entry.file_name());
            duplicate(&entry.path(), &inner)?;
            if entry.file_type()?.is_dir() {
                fs::set_permissions(inner, entry.metadata()?.permissions())?;
            }
        }
    }
    Ok(())
}
