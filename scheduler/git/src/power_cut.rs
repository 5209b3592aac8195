//! Mending what a power cut leaves of git's work.
//!
//! Git is told to sync its objects, references and indexes. It syncs neither the files that it checks
//! out nor a worktree's record, and its locks outlive the machine.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};

use crate::command::Git;
use crate::worktrees::{MAKING, Tree, registry};
use crate::{disk, layout, locks};

/// It goes on while the machine sleeps.
#[cfg(target_os = "linux")]
const SINCE_BOOT: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(target_os = "macos")]
const SINCE_BOOT: ClockId = ClockId::CLOCK_MONOTONIC;

/// Data is lost in whole blocks.
const BLOCK: u64 = 512;

/// One start of the machine. It mends each place once.
pub struct Boot {
    pub time: SystemTime,
    mended: Mutex<BTreeSet<PathBuf>>,
}

impl Boot {
    pub fn at(time: SystemTime) -> Self {
        Self { time, mended: Mutex::default() }
    }

    pub fn latest() -> Self {
        let time = clock_gettime(SINCE_BOOT).map(|since| SystemTime::now() - Duration::from(since));
        Self::at(time.unwrap_or(SystemTime::UNIX_EPOCH))
    }

    /// Deletes the locks and the half-made worktrees' records that an earlier boot left in a checkout's
    /// repository. No process can still be at work on those.
    async fn mend_repository(&self, root: &str) -> Result<()> {
        let found = disk::with(root, |root| Ok(layout::repository(&root.to_string_lossy())));
        let Some(repository) = found.await? else { return Ok(()) };
        let boot = self.time;
        self.once(&repository, disk::with(&repository, move |folder| clear(folder, boot))).await
    }

    /// Mends its repository, and writes those of its files again whose content was lost.
    pub async fn mend_checkout(&self, git: &Git, root: &str) -> Result<()> {
        self.mend_repository(root).await?;
        let root = Path::new(root);
        let Some(own) = disk::with(root, |root| Ok(layout::git_folder(root))).await? else {
            return Ok(());
        };
        self.once(&own.join("index"), rewrite_lost_files(git, root)).await
    }

    /// It may be half made, half removed or gone. One that was made since the boot is not read.
    pub async fn mend_worktree(&self, git: &Git, tree: &Tree) -> Result<()> {
        self.mend_repository(&tree.origin).await?;
        let boot = self.time;
        if disk::with(&tree.path, move |path| Ok(predates(&path.join(".git"), boot))).await? {
            self.mend_checkout(git, &tree.path).await?;
        }
        Ok(())
    }

    async fn once(&self, place: &Path, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mended = || self.mended.lock().unwrap_or_else(PoisonError::into_inner);
        let _lock = locks::lock(&place.join("mending")).await;
        if !mended().contains(place) {
            work.await?;
            mended().insert(place.to_owned());
        }
        Ok(())
    }
}

fn predates(file: &Path, boot: SystemTime) -> bool {
    file.symlink_metadata().is_ok_and(|found| disk::changed_at(&found) < boot)
}

fn clear(repository: &Path, boot: SystemTime) -> Result<()> {
    let is_old = |file: &Path| predates(file, boot);
    let mut folders = vec![repository.to_owned(), repository.join("objects")];
    for record in registry::records(repository)? {
        let is_ours = record.lock.is_some_and(|it| it.is_empty() || it.starts_with(MAKING));
        let is_lost =
            |name| fs::metadata(record.folder.join(name)).map_or(true, |it| it.len() == 0);
        // With one of these, git refuses to list or add any worktree.
        let is_torn = ["gitdir", "commondir", "HEAD"].into_iter().any(is_lost);
        match is_ours && is_torn && is_old(&record.folder.join("locked")) {
            true => fs::remove_dir_all(record.folder)?,
            false => folders.push(record.folder),
        }
    }
    for folder in folders {
        let mut files = Vec::from_iter(disk::entries(&folder)?.iter().map(|it| it.path()));
        for references in ["refs", "reftable"] {
            files.extend(disk::files_at(&folder, &folder.join(references))?);
        }
        let is_lock = |file: &&PathBuf| {
            file.extension().is_some_and(|it| it == "lock") || file.ends_with("packed-refs.new")
        };
        for lock in files.iter().filter(is_lock).filter(|lock| lock.is_file() && is_old(lock)) {
            disk::optional(fs::remove_file(lock))?;
        }
    }
    Ok(())
}

/// A file that is shorter than the index says, and that nobody has touched since, has lost its content.
pub(crate) async fn rewrite_lost_files(git: &Git, root: &Path) -> Result<()> {
    let listing = git.at(root, &["ls-files", "--modified", "--debug", "-z"]).bytes().await?;
    let lost = disk::with(root, move |root| {
        let mut files = indexed(&listing).context("cannot read what git says of its index")?;
        files.retain(|Indexed { path, changed, size }| {
            root.join(path).symlink_metadata().is_ok_and(|found| {
                let is_cut = found.len() < *size && found.len() % BLOCK == 0;
                is_cut && format!("{}:{}", found.ctime(), found.ctime_nsec()) == *changed
            })
        });
        Ok(Vec::from_iter(files.into_iter().map(|file| file.path)))
    });
    let lost = lost.await?;
    if !lost.is_empty() {
        let write = git.at(root, &["checkout-index", "--force", "--index", "-z", "--stdin"]);
        write.input(disk::path_list(&lost)).run_to_end().await?;
        disk::with(root, move |root| Ok(disk::sync(root, lost)?)).await?;
    }
    Ok(())
}

/// A file as git last found it.
struct Indexed {
    path: PathBuf,
    /// `SECONDS:NANOSECONDS`
    changed: String,
    size: u64,
}

/// Each path is followed by a NUL and five lines, such as `  size: 12\tflags: 0`.
fn indexed(mut listing: &[u8]) -> Option<Vec<Indexed>> {
    let mut files = Vec::new();
    while let Some(end) = listing.iter().position(|&byte| byte == 0) {
        let parts = Vec::from_iter(listing[end + 1..].splitn(6, |&byte| byte == b'\n'));
        let [changed, _, _, _, size, rest] = parts[..] else { return None };
        let value = |line| str::from_utf8(line).ok()?.split_whitespace().nth(1);
        let (changed, size) = (value(changed)?.to_owned(), value(size)?.parse().ok()?);
        files.push(Indexed { path: disk::path(&listing[..end]), changed, size });
        listing = rest;
    }
    Some(files)
}
