//! Reading files from the disk into objects, through the person's filters.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::unistd::{AccessFlags, access};

use super::trees::Edits;
use super::workspace::Workspace;
use crate::command::records;
use crate::disk;
use crate::status::{EDIT_INDEX, Entry, SUBMODULE, Tracked, fields, index_info};

/// Untracked files are copied into the state folder, so a stray data set must not be.
pub const FILE_LIMIT: u64 = 16 << 20;
const TOTAL_LIMIT: u64 = 256 << 20;
const COUNT_LIMIT: usize = 20_000;

/// Paths, sorted by what can be done with them.
#[derive(Default)]
pub struct Files {
    pub present: BTreeSet<PathBuf>,
    gone: Vec<PathBuf>,
    /// What git knows of those that it tracks, which decides their modes and line ends.
    known: Vec<(PathBuf, Entry)>,
    /// Untracked files over [`FILE_LIMIT`], repositories within the checkout, and unreadable files.
    pub left_out: BTreeSet<PathBuf>,
}

enum Found {
    Nothing,
    Folder,
    Unreadable,
    File { size: u64 },
}

impl Files {
    pub fn sort(root: &Path, tracked: Vec<Tracked>, untracked: Vec<PathBuf>) -> Result<Self> {
        let mut files = Self::default();
        for Tracked { path, entry } in tracked {
            match (entry, find(root, &path)) {
                (_, Found::Unreadable) => _ = files.left_out.insert(path),
                (Some(entry), Found::File { .. })
                | (Some(entry @ Entry { mode: SUBMODULE, .. }), Found::Folder) => {
                    files.present.insert(path.clone());
                    files.known.push((path, entry));
                }
                _ => files.gone.push(path),
            }
        }
        let mut total = 0;
        for (count, path) in untracked.into_iter().enumerate() {
            match find(root, &path) {
                Found::File { size } if size <= FILE_LIMIT => {
                    total += size;
                    files.present.insert(path);
                }
                Found::Nothing => {}
                Found::Folder if !root.join(&path).join(".git").exists() => {}
                _ => _ = files.left_out.insert(path),
            }
            ensure!(
                count < COUNT_LIMIT && total <= TOTAL_LIMIT,
                "there are over {COUNT_LIMIT} untracked files or over {} MiB of them; list them in .gitignore",
                TOTAL_LIMIT >> 20
            );
        }
        Ok(files)
    }

    /// Writes their objects, and says what a tree is to hold for each path.
    pub async fn read(&self, workspace: &Workspace) -> Result<Edits> {
        let mut edits: Edits =
            self.gone.iter().chain(&self.present).map(|path| (path.clone(), None)).collect();
        if self.present.is_empty() {
            return Ok(edits);
        }
        if !self.known.is_empty() {
            self.introduce(workspace).await?;
        }
        let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        // Those that are kept are compressed when they are packed.
        let update = || {
            workspace
                .on_index(&update)
                .set("core.looseCompression", "0")
                .input(disk::path_list(&self.present))
                .run()
        };
        // Git gives up on a file that shrinks while it reads.
        if update().await.is_err() {
            update().await?;
        }
        edits.extend(
            indexed(workspace).await?.into_iter().filter(|(path, _)| self.present.contains(path)),
        );
        Ok(edits)
    }

    /// Puts the tracked files that the scratch index lacks into it.
    async fn introduce(&self, workspace: &Workspace) -> Result<()> {
        let indexed = indexed(workspace).await?;
        let mut lacking = Edits::new();
        for (path, entry) in &self.known {
            let held = indexed.get(path).and_then(Option::as_ref);
            // The id is all zeros for a file that only one side of a conflict has.
            let has_id = entry.id.bytes().any(|digit| digit != b'0');
            if has_id && held.is_none_or(|held| held.mode != entry.mode) {
                lacking.insert(path.clone(), Some(entry.clone()));
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }
        let input = index_info(&lacking, workspace.checkout.empty_tree());
        workspace.on_index(EDIT_INDEX).input(input).run().await
    }
}

/// Whether an untracked path is one that [`Files`] leaves out.
pub fn is_unfit(root: &Path, path: &Path) -> bool {
    Files::sort(root, Vec::new(), vec![path.to_owned()])
        .is_ok_and(|files| !files.left_out.is_empty())
}

async fn indexed(workspace: &Workspace) -> Result<Edits> {
    if !disk::exists(workspace.scratch.join("index")).await? {
        return Ok(Edits::new());
    }
    let listing = workspace.on_index(&["ls-files", "-z", "--stage"]).bytes().await?;
    let entry = |record| {
        let ([mode, id, _], path) = fields(record)?;
        Ok((path, Entry::parse(mode, id)?))
    };
    records(&listing).map(entry).collect()
}

/// What git would find at a path. It follows no symbolic link.
fn find(root: &Path, path: &Path) -> Found {
    let file = root.join(path);
    let is_behind_link = || {
        let mut folders = file.ancestors().skip(1).take_while(|&folder| folder != root);
        folders.any(Path::is_symlink)
    };
    match disk::optional(file.symlink_metadata()) {
        Ok(None) => Found::Nothing,
        _ if is_behind_link() => Found::Nothing,
        Err(_) => Found::Unreadable,
        Ok(Some(found)) if found.is_dir() => Found::Folder,
        Ok(Some(found)) if found.is_symlink() => Found::File { size: found.len() },
        Ok(Some(found)) if !found.is_file() => Found::Nothing,
        Ok(Some(_)) if access(&file, AccessFlags::R_OK).is_err() => Found::Unreadable,
        Ok(Some(found)) => Found::File { size: found.len() },
    }
}
