//! Writing files from a task's snapshots back into its checkout.
//!
//! Git writes them into the scratch folder first, so that a filter that fails has changed nothing.
//! Each then takes its place in one step.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::Files;
use super::log::Edit;
use super::trees::Edits;
use super::workspace::{Workspace, quoted};
use crate::disk;
use crate::status::{self, Change, Entry, Tracked};

/// A file on its way into a folder of the checkout. A repeat takes over one that was left.
const ARRIVING: &str = ".lanes-restoring";

/// Edits, sorted by what the checkout holds at their paths. Those that are already made are dropped.
pub struct Found {
    pub to_do: Vec<Edit>,
    /// Files that are neither as an edit found them nor as it leaves them, or are in one's way.
    pub changed: BTreeSet<PathBuf>,
}

impl Found {
    pub async fn compare(workspace: &Workspace, mut edits: Vec<Edit>) -> Result<Self> {
        let root = &workspace.checkout.root;
        let known = edits.iter().map(|Edit { change, .. }| Tracked {
            path: change.path.clone(),
            entry: change.before.clone().or(change.after.clone()),
        });
        let known = known.collect();
        let files = disk::with(root, |root| Files::sort(root, known, Vec::new())).await?;
        workspace.distrust(&files.present).await?;
        let now = files.read(workspace).await?;
        let mut changed = files.left_out;
        edits.retain(|Edit { change: Change { path, before, after }, .. }| {
            let Some(now) = now.get(path).filter(|now| *now != after) else { return false };
            if now != before {
                changed.insert(path.clone());
            }
            now == before
        });
        disk::with(root, move |root| {
            let deleted = edits.iter().filter(|edit| edit.change.after.is_none());
            let deleted: BTreeSet<_> = deleted.map(|edit| edit.change.path.clone()).collect();
            let mut to_do = Vec::new();
            for edit in edits {
                let mut in_the_way = Vec::new();
                if edit.change.before.is_none() {
                    in_the_way = disk::in_the_way(root, &edit.change.path)?;
                    in_the_way.retain(|path| !deleted.contains(path));
                }
                to_do.extend(in_the_way.is_empty().then_some(edit));
                changed.extend(in_the_way);
            }
            Ok(Self { to_do, changed })
        })
        .await
    }
}

/// Edits whose files are ready in the scratch folder.
pub struct Staged {
    pub edits: Vec<Edit>,
    folder: PathBuf,
}

impl Staged {
    pub async fn write(workspace: &Workspace, edits: Vec<Edit>) -> Result<Self> {
        let folder = tempfile::tempdir_in(&workspace.scratch)?.keep();
        let changes = edits.iter().map(|edit| &edit.change);
        let mut entries: Edits =
            changes.map(|change| (change.path.clone(), change.after.clone())).collect();
        let written = disk::path_list(
            entries.iter().filter(|(_, entry)| entry.is_some()).map(|(path, _)| path),
        );
        // Git would otherwise go by the attributes that are about to be deleted.
        for (path, entry) in &mut entries {
            if entry.is_none() && path.ends_with(".gitattributes") {
                let id = workspace.git(&["hash-object", "-w", "--stdin"]).text().await?;
                *entry = Some(Entry { mode: 0o100644, id });
            }
        }
        entries.retain(|_, entry| entry.is_some());
        let index = folder.with_extension("index");
        let git = |args| workspace.on_index(args).env("GIT_INDEX_FILE", &index);
        let info = status::index_info(&entries, workspace.checkout.empty_tree());
        git(status::EDIT_INDEX).input(info).run().await?;
        // Git LFS takes content that the task's folder lacks from beside an alternate.
        let objects = alternate(&workspace.checkout.repository.join("objects"));
        git(&["checkout-index", "--force", "-z", "--stdin", "--prefix"])
            .args([folder.join("")])
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects)
            .env("GIT_LFS_SKIP_SMUDGE", "0")
            .input(written)
            .run()
            .await?;
        Ok(Self { edits, folder })
    }

    pub async fn put(self, workspace: &Workspace) -> Result<()> {
        let umask = workspace.checkout.git.umask;
        disk::with(&workspace.checkout.root, move |root| {
            let (deleted, written): (Vec<_>, Vec<_>) =
                self.edits.iter().partition(|edit| edit.change.after.is_none());
            for Edit { change: Change { path, .. }, .. } in deleted {
                disk::delete_file(root, path)
                    .with_context(|| format!("cannot delete {}", path.display()))?;
            }
            for edit in written {
                let path = &edit.change.path;
                place(&self.folder.join(path), &root.join(path), edit, umask)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            Ok(())
        })
        .await
    }
}

/// A folder as one of a list that colons divide.
fn alternate(objects: &Path) -> PathBuf {
    let has_colon = objects.as_os_str().as_encoded_bytes().contains(&b':');
    if has_colon { quoted(objects).into() } else { objects.to_owned() }
}

fn place(staged: &Path, file: &Path, edit: &Edit, umask: u32) -> Result<()> {
    let folder = file.parent().context("it is in no folder")?;
    DirBuilder::new().recursive(true).mode(0o777 & !umask).create(folder)?;
    let old = disk::optional(file.symlink_metadata())?;
    if old.as_ref().is_some_and(|old| old.is_dir()) {
        remove_empty(file)?;
    }
    let arriving = folder.join(ARRIVING);
    disk::optional(fs::remove_file(&arriving))?;
    if staged.is_symlink() {
        symlink(fs::read_link(staged)?, &arriving)?;
    } else {
        fs::copy(staged, &arriving)?;
        disk::sync(folder, [ARRIVING])?;
        let old = old.filter(|old| old.is_file()).map(|old| old.mode() & 0o777);
        fs::set_permissions(&arriving, Permissions::from_mode(permissions(edit, old, umask)))?;
    }
    fs::rename(arriving, file)?;
    Ok(disk::sync_name(file)?)
}

/// Those on record, or else those of the file that is replaced, as far as git's mode allows.
fn permissions(edit: &Edit, old: Option<u32>, umask: u32) -> u32 {
    let [before, after] =
        [&edit.change.before, &edit.change.after].map(|side| side.as_ref().map(|entry| entry.mode));
    if let Some(recorded) = edit.permissions[1].or(old.filter(|_| before == after)) {
        return recorded;
    }
    let plain = old.unwrap_or(!umask) & 0o666;
    if after == Some(0o100755) { plain | (plain & 0o444) >> 2 } else { plain }
}

/// Fails if there is a file anywhere in it.
fn remove_empty(folder: &Path) -> Result<()> {
    for entry in disk::entries(folder)? {
        if entry.file_type()?.is_dir() {
            remove_empty(&entry.path())?;
        }
    }
    Ok(fs::remove_dir(folder)?)
}
