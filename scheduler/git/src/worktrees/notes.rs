//! What Lanes remembers of a worktree, in that worktree's own git folder. It holds names, never content.
//!
//! It is not kept with a task, because several may work in one worktree, and outlive the one that set it up.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::names::{Name, covers};
use crate::status::{Change, Entry, Status};
use crate::{disk, layout};

pub const FILE: &str = "lanes.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// Where `prepare` moved it, as in [`super::Tree::base`].
    pub base: Option<String>,
    /// It has been got ready once, and is not to be moved again.
    pub is_prepared: bool,
    pub prepared_at: Option<SystemTime>,
    /// If it was moved to a base, the commits there whose history is no task's work.
    pub foundation: Option<Vec<String>>,
    /// The work of other tasks that it started from.
    pub loans: Vec<Loan>,
    /// What set-up left uncommitted and unignored.
    left: BTreeMap<Name, Left>,
    pub litter: Litter,
    /// What was ignored when set-up ended, or it had made too large to record; and when that was.
    hidden: Option<(Vec<Name>, SystemTime)>,
    /// The files and folders that were copied in.
    #[serde(with = "crate::names::stored_set")]
    pub copied: BTreeSet<PathBuf>,
    /// A move of the branch and the files that may be half done.
    pub shift: Option<Shift>,
    /// For each target, the commit that the branch was last rebased on.
    pub rebased_on: BTreeMap<String, String>,
    /// The files that were ever left with a conflict for the agent to settle.
    pub conflicts: BTreeSet<Name>,
    /// The message for the commit that replaces those that had a conflict.
    pub message: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Shift {
    /// The commits that the branch moves between.
    pub heads: [String; 2],
    /// The trees that the files move between. Files that neither holds stay.
    pub trees: [String; 2],
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Loan {
    /// The lender's worktree.
    pub path: String,
    /// Tells it from a later one at that path.
    pub prepared_at: Option<SystemTime>,
    pub commit: String,
}

#[derive(Serialize, Deserialize)]
struct Left {
    /// `None` for a file that it deleted.
    entry: Option<Entry>,
    digest: Option<String>,
}

/// The untracked files that checks made, each with its digest as the last one left it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Litter(BTreeMap<Name, String>);

impl Litter {
    pub fn add(&mut self, root: &Path, paths: BTreeSet<PathBuf>) {
        for path in paths {
            match digest(&root.join(&path)) {
                Some(digest) => self.0.insert(Name(path), digest),
                None => self.0.remove(&Name(path)),
            };
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Path) -> bool) {
        self.0.retain(|name, _| keep(&name.0));
    }

    pub fn untouched(&self, root: &Path) -> BTreeSet<PathBuf> {
        let same =
            self.0.iter().filter(|(name, old)| digest(&root.join(&name.0)).as_ref() == Some(old));
        same.map(|(name, _)| name.0.clone()).collect()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Notes {
    /// Empty for a checkout that Lanes did not make.
    pub fn of_checkout(root: &Path) -> Result<Self> {
        layout::git_folder(root).map_or(Ok(Self::default()), |folder| Self::in_git_folder(&folder))
    }

    pub fn in_git_folder(folder: &Path) -> Result<Self> {
        Ok(disk::read_json(&folder.join(FILE))?.unwrap_or_default())
    }

    /// What set-up left and nobody has changed, with what a commit would hold for it.
    pub fn leftovers(&self, root: &Path) -> BTreeMap<PathBuf, Option<Entry>> {
        let untouched =
            self.left.iter().filter(|(name, left)| digest(&root.join(&name.0)) == left.digest);
        untouched.map(|(name, left)| (name.0.clone(), left.entry.clone())).collect()
    }

    /// Tells the files that are as set-up left them, ignored or not.
    pub fn made_by_set_up(&self, root: &Path) -> impl Fn(&Path) -> bool {
        let (leftovers, is_hidden) = (self.leftovers(root), self.hidden_by_set_up(root));
        move |path| leftovers.contains_key(path) || is_hidden(path)
    }

    pub fn set_up_hid_any(&self) -> bool {
        self.hidden.as_ref().is_some_and(|(names, _)| !names.is_empty())
    }

    /// Tells the files that were ignored when set-up ended, and have not been touched since.
    pub fn hidden_by_set_up(&self, root: &Path) -> impl Fn(&Path) -> bool {
        let hidden = self.hidden.as_ref().map(|(names, time)| {
            (names.iter().map(|name| name.0.clone()).collect::<BTreeSet<_>>(), *time)
        });
        move |path| {
            hidden.as_ref().is_some_and(|(names, time)| {
                covers(names, path) && is_older(&root.join(path), *time)
            })
        }
    }

    /// Those of the changed and untracked files that are no part of anybody's work: copies, leftovers,
    /// litter, and what was ignored after set-up and has not been touched.
    pub fn extras(&self, root: &Path, status: &Status) -> BTreeSet<PathBuf> {
        let mut left = self.litter.untouched(root);
        left.extend(self.leftovers(root).into_keys());
        let is_extra = |path: &&PathBuf| covers(&self.copied, path) || left.contains(*path);
        let mut extras: BTreeSet<_> = status.paths().filter(is_extra).cloned().collect();
        let is_hidden = self.hidden_by_set_up(root);
        extras.extend(status.untracked.iter().filter(|path| is_hidden(path)).cloned());
        extras
    }
}

/// Notes what a set-up changed. A file that it found `uncommitted` holds somebody's work, and is no
/// leftover. A checkout that Lanes did not get ready is left alone.
pub async fn end_set_up(
    root: &Path,
    changes: Vec<Change>,
    uncommitted: BTreeSet<PathBuf>,
    hidden: (Vec<Name>, SystemTime),
) -> Result<()> {
    let ended = disk::with(root, move |root| {
        let mut notes = Notes::of_checkout(root)?;
        if !notes.is_prepared {
            return Ok(None);
        }
        for Change { path, before, after } in changes {
            let name = Name(path);
            let was_left = notes.left.get(&name).is_some_and(|left| left.entry == before);
            if was_left || !uncommitted.contains(&name.0) {
                let digest = digest(&root.join(&name.0));
                notes.left.insert(name, Left { entry: after, digest });
            }
        }
        // By a later set-up, some of what is hidden may be an agent's.
        notes.hidden.get_or_insert(hidden);
        Ok(layout::git_folder(root).map(|folder| (folder.join(FILE), notes)))
    });
    let Some((file, notes)) = ended.await? else { return Ok(()) };
    disk::save_json(file, &notes).await
}

fn is_older(file: &Path, time: SystemTime) -> bool {
    file.symlink_metadata().is_ok_and(|found| {
        // Package managers link one file into many worktrees, and each new link counts as a change.
        let changed =
            if found.nlink() > 1 { found.modified().ok() } else { Some(disk::changed_at(&found)) };
        changed.is_some_and(|changed| changed < time)
    })
}

/// Of a file's kind and content. `None` if there is no file.
pub fn digest(file: &Path) -> Option<String> {
    let found = file.symlink_metadata().ok()?;
    if !found.is_file() {
        let target = fs::read_link(file).unwrap_or_default();
        return Some(format!("link {:x}", xxh3_128(target.as_os_str().as_bytes())));
    }
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; 64 << 10];
    let Ok(mut content) = fs::File::open(file) else { return Some("unreadable".into()) };
    while let Ok(count @ 1..) = content.read(&mut buffer) {
        hasher.update(&buffer[..count]);
    }
    Some(format!("{:o} {:x}", found.mode() & 0o100, hasher.digest128()))
}
