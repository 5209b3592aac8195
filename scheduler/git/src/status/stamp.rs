//! Stamps of files, which are equal only if none of the files has changed.
//!
//! Whatever writes, replaces, moves or deletes a file gives it or its folder a new `ctime`, which no
//! program can set. But two changes in one tick of the clock get the same, so a file that is as new
//! as the moment in question has no stamp.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use nix::sys::statfs::statfs;
use nix::time::{ClockId, clock_gettime};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::{disk, layout, walk};

/// The clock that files get their times from.
#[cfg(target_os = "linux")]
const FILE_CLOCK: ClockId = ClockId::CLOCK_REALTIME_COARSE;
#[cfg(target_os = "macos")]
const FILE_CLOCK: ClockId = ClockId::CLOCK_REALTIME;

/// No later change gives a file an earlier time.
#[derive(Clone, Copy)]
pub struct Moment(SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH + clock_gettime(FILE_CLOCK).map_or(Duration::ZERO, Into::into))
    }

    /// Of single files, which may be missing or links. `None` if one has changed since this moment.
    pub fn stamp_files(self, files: &[PathBuf]) -> Option<u64> {
        let mut hasher = Xxh3::new();
        for file in files {
            for found in [file.symlink_metadata(), file.metadata()] {
                match found {
                    Ok(found) => Ok(self.stamp(&found)?),
                    Err(error) => Err(error.kind()),
                }
                .hash(&mut hasher);
            }
        }
        Some(hasher.finish())
    }

    /// Of all in a checkout but what is `ignored`. `None` if anything has changed since this moment, or
    /// if there is another repository or file system within.
    pub fn stamp_tree(self, root: &Path, ignored: &BTreeSet<PathBuf>) -> Option<u64> {
        let top = root.metadata().ok()?;
        let sum = AtomicU64::new(self.stamp(&top)?);
        let with_ignored: BTreeSet<_> = ignored.iter().filter_map(|path| path.parent()).collect();
        let walked = walk::folders(root, |folder, entries| {
            let has_ignored = with_ignored.contains(folder);
            let (mut inner, mut part) = (Vec::new(), 0u64);
            ensure!(folder == root || !layout::may_be_repository(entries));
            for (name, entry) in entries {
                // Git obeys these even if they are ignored.
                let is_rule = name == ".gitignore" || name == ".gitattributes";
                if name == ".git" || has_ignored && !is_rule && ignored.contains(&entry.path()) {
                    continue;
                }
                let found = entry.metadata()?;
                let stamp = self.stamp(&found).context("it has changed")?;
                part = part.wrapping_add(xxh3_64_with_seed(name.as_bytes(), stamp));
                if found.is_dir() {
                    ensure!(found.dev() == top.dev());
                    inner.push(entry.path());
                }
            }
            sum.fetch_add(part, Ordering::Relaxed);
            Ok(inner)
        });
        walked.ok().map(|()| sum.into_inner())
    }

    fn stamp(self, file: &Metadata) -> Option<u64> {
        let facts = [file.ino(), file.len(), file.ctime() as u64, file.ctime_nsec() as u64];
        (disk::changed_by(file) < self.0)
            .then(|| xxh3_64_with_seed(facts.map(u64::to_le_bytes).as_flattened(), file.dev()))
    }
}

/// Whether a folder's file system is known to keep every `ctime` at once, and by this machine's clock.
#[cfg(target_os = "linux")]
pub fn keeps_times(folder: &Path) -> bool {
    const KNOWN: [u32; 8] = [
        0x0000_ef53, // ext4
        0x5846_5342, // XFS
        0x9123_683e, // Btrfs
        0x2fc1_2fc1, // ZFS
        0xf2f5_2010, // F2FS
        0xca45_1a4e, // bcachefs
        0x0102_1994, // tmpfs
        0x794c_7630, // overlayfs
    ];
    statfs(folder).is_ok_and(|system| KNOWN.contains(&(system.filesystem_type().0 as u32)))
}

#[cfg(target_os = "macos")]
pub fn keeps_times(folder: &Path) -> bool {
    statfs(folder).is_ok_and(|system| system.filesystem_type_name() == "apfs")
}
