//! What `git status` says of a checkout, and a stamp that tells whether any of it has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::files::Files;
use super::log::Log;
use super::unrecorded::may_be_newer;
use super::workspace::Workspace;
use crate::disk::{self, is_folder};
use crate::names::{Name, covers};
use crate::status::{self, Status, Submodules, Tracked};
use crate::worktrees::notes::Notes;

pub struct Survey {
    pub time: SystemTime,
    pub head: Option<String>,
    /// The tree of `head`, if the last snapshot knew it.
    pub committed: Option<String>,
    /// Those that may differ from `head`.
    pub files: Files,
    /// With the untracked copies, whatever the checkout's own rules say of them.
    pub ignored: Vec<PathBuf>,
    /// The files and folders that were copied into a worktree. They may hold secrets.
    pub copied: BTreeSet<PathBuf>,
    /// The untracked ones among `files`.
    pub untracked: BTreeSet<PathBuf>,
    /// What checks made and nobody has edited. It counts as absent, even if it has been committed.
    pub litter: BTreeSet<PathBuf>,
    pub has_edited_litter: bool,
    /// The untracked files that it was told to pass over.
    pub passed_over: Vec<PathBuf>,
    /// The state folder's path in the checkout, if it is there.
    pub state: BTreeSet<PathBuf>,
    /// Of those `files` whose permissions git would not bring back.
    pub permissions: BTreeMap<Name, u32>,
    /// The stamp of the reflog of `HEAD`, if that is a file.
    pub reflog: Option<u64>,
    /// `None` if a file is so new that a further edit might not change its times.
    pub stamp: Option<u64>,
}

impl Survey {
    /// Untracked files that `pass_over` covers are not read, and nor is anything in the state folder.
    pub async fn take(
        workspace: &Workspace,
        state: &Path,
        pass_over: Arc<BTreeSet<PathBuf>>,
        log: &Log,
    ) -> Result<Self> {
        let (last, own_litter) = (log.seen.as_ref(), log.litter.clone());
        ensure!(
            !workspace.checkout.is_gone(),
            "the task's checkout is gone, or is no longer one of git's"
        );
        let time = SystemTime::now();
        let root = &workspace.checkout.root;
        let git_folder = workspace.checkout.git_folder.clone();
        let commands = async {
            workspace.furnish().await?;
            Ok(|args: &[&str]| workspace.git(args))
        };
        let git = &workspace.checkout.git;
        let status = status::read_with(git, root, Submodules::Commits, commands).await?;
        let state: BTreeSet<_> = state.strip_prefix(root).into_iter().map(Path::to_owned).collect();
        let followed = last.map(|last| last.followed.clone()).unwrap_or_default();
        let known = last.and_then(|last| last.head.clone());
        let umask = workspace.checkout.git.umask;
        disk::with(root, move |root| {
            let mut tracked = status.overlooked(root)?;
            let Status { head, changed, mut untracked, mut ignored, .. } = status;
            tracked.extend(changed);
            tracked.retain(|file| !covers(&state, &file.path));
            untracked.retain(|path| !covers(&state, path));
            let notes = Notes::of_checkout(root)?;
            ignored.extend(untracked.extract_if(.., |path| covers(&notes.copied, path)));
            // Git does not say that a folder is ignored if it has the name of a tracked file.
            let deleted = tracked.iter().filter(|file| file.entry.is_none());
            let replaced = deleted.filter(|file| is_folder(&root.join(&file.path)));
            ignored.extend(replaced.map(|file| file.path.join("")));
            ignored.retain(|path| !covers(&state, path));

            let noted = if notes.litter.is_empty() { &own_litter } else { &notes.litter };
            let litter = noted.untouched(root);
            let mut committed_litter = litter.clone();
            untracked.retain(|path| !committed_litter.remove(path));
            tracked.retain(|file| !litter.contains(&file.path));
            let absent = committed_litter.into_iter().filter(|path| !is_folder(&root.join(path)));
            tracked.extend(absent.map(|path| Tracked { path, entry: None }));

            let mut stamp = Stamp::new(time);
            let log = git_folder.join("logs/HEAD");
            let reflog = stamp_of(&log);
            (&head, &ignored, reflog).hash(&mut stamp.hasher);
            stamp_of(&git_folder.join("MERGE_HEAD")).hash(&mut stamp.hasher);
            let mut permissions = BTreeMap::new();
            let lists = [
                tracked.iter().map(|file| &file.path).collect::<Vec<_>>(),
                untracked.iter().collect(),
                followed.iter().map(|name| &name.0).collect(),
            ];
            for list in lists {
                list.hash(&mut stamp.hasher);
                for path in list {
                    let mode = stamp.add(&root.join(path));
                    let unusual =
                        mode.filter(|mode| ![0o666 & !umask, 0o777 & !umask].contains(mode));
                    permissions.extend(unusual.map(|mode| (Name(path.clone()), mode)));
                }
            }
            // A submodule's commit moves without a change to its folder's times.
            let has_submodule = tracked
                .iter()
                .flat_map(|file| &file.entry)
                .any(|entry| entry.mode == status::SUBMODULE);
            let (passed_over, untracked): (_, Vec<_>) =
                untracked.into_iter().partition(|path| covers(&pass_over, path));
            Ok(Self {
                time,
                committed: known
                    .filter(|[commit, _]| Some(commit) == head.as_ref())
                    .map(|[_, tree]| tree),
                head,
                untracked: untracked.iter().cloned().collect(),
                has_edited_litter: litter.len() < noted.len(),
                litter,
                files: Files::sort(root, tracked, untracked)?,
                ignored,
                copied: notes.copied,
                passed_over,
                state,
                permissions,
                reflog: log.exists().then_some(reflog),
                stamp: (stamp.is_settled && !has_submodule).then(|| stamp.hasher.finish()),
            })
        })
        .await
    }

    /// The files and folders that are there, and that a snapshot does not hold.
    pub fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        self.ignored.iter().chain(&self.passed_over).chain(&self.files.left_out).cloned()
    }

    /// A name for the files: `tree`, and the sizes and times of any that are neither in it nor ignored.
    pub async fn identity(&self, root: &Path, tree: &str) -> Result<String> {
        let unread: BTreeSet<_> =
            self.passed_over.iter().chain(&self.files.left_out).cloned().collect();
        if unread.is_empty() {
            return Ok(tree.to_owned());
        }
        let hash = disk::with(root, move |root| {
            let mut hasher = Xxh3::new();
            for path in unread {
                let file = root.join(&path).symlink_metadata().ok().filter(|file| !file.is_dir());
                (path, file.map(|file| (file.len(), file.modified().ok()))).hash(&mut hasher);
            }
            Ok(hasher.finish())
        });
        Ok(format!("{tree}+{:016x}", hash.await?))
    }
}

struct Stamp {
    hasher: Xxh3,
    time: SystemTime,
    is_settled: bool,
}

impl Stamp {
    fn new(time: SystemTime) -> Self {
        Self { hasher: Xxh3::new(), time, is_settled: true }
    }

    /// Returns the permissions of a regular file.
    fn add(&mut self, file: &Path) -> Option<u32> {
        let found = file.symlink_metadata().ok();
        let facts = found.as_ref().map(|file| (file.ino(), file.len(), disk::changed_at(file)));
        facts.hash(&mut self.hasher);
        let found = found?;
        self.is_settled &= !may_be_newer(&found, self.time);
        found.is_file().then(|| found.mode() & 0o777)
    }
}

/// For git's own files, which it replaces or appends to.
fn stamp_of(file: &Path) -> u64 {
    let mut stamp = Stamp::new(SystemTime::UNIX_EPOCH);
    stamp.add(file);
    stamp.hasher.finish()
}
