//! Stamps of files, which are equal only if none of the files has changed.
//!
//! Whatever writes, replaces, moves or deletes a file gives it or its folder a new `ctime`, which no
//! program can set. But two changes in one tick of the clock get the same, so a file that is as new
//! as the moment in question has no stamp.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{AtFlags, OFlag, open};
use nix::sys::stat::{FileStat, Mode, SFlag, fstatat, lstat, stat};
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
pub struct Moment(Duration);

/// The stamps of all in a checkout that is not ignored. It has the names too, since a folder that has not
/// changed need not be listed again.
pub struct Inventory {
    /// Before it, all had their last change.
    moment: Moment,
    /// Those with the newest files are first, as the next edit is likeliest there.
    folders: Vec<Folder>,
    /// The last change to a regular file.
    pub newest: Duration,
}

struct Folder {
    path: PathBuf,
    /// Each is followed by a NUL.
    names: Box<[u8]>,
    stamp: u64,
}

impl Moment {
    pub fn now() -> Self {
        Self(clock_gettime(FILE_CLOCK).map_or(Duration::ZERO, Into::into))
    }

    /// Of single files, which may be missing or links. `None` if one has changed since this moment.
    pub fn stamp_files(self, files: &[PathBuf]) -> Option<u64> {
        let mut hasher = Xxh3::new();
        for found in files.iter().flat_map(|file| [lstat(file), stat(file)]) {
            match found {
                Ok(found) => self.stamp(&found, 0)?.hash(&mut hasher),
                Err(error) => (error as i32).hash(&mut hasher),
            }
        }
        Some(hasher.finish())
    }

    /// Of the files with these names in a folder. With the last change to a regular one.
    fn stamp_folder(self, path: &Path, mut names: &[u8]) -> Result<(u64, Duration)> {
        let folder = open(path, OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?;
        let (mut stamp, mut newest) = (0, Duration::ZERO);
        while let Ok(name) = CStr::from_bytes_until_nul(names) {
            let found = fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
            stamp = self.stamp(&found, stamp).context("it has changed")?;
            if found.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFREG.bits() {
                newest = newest.max(changed_at(&found).unwrap_or_default());
            }
            names = &names[name.count_bytes() + 1..];
        }
        Ok((stamp, newest))
    }

    /// Goes on from the stamp `so_far`.
    #[allow(clippy::unnecessary_cast, reason = "the types differ from system to system")]
    fn stamp(self, file: &FileStat, so_far: u64) -> Option<u64> {
        let changed = changed_at(file)?;
        let (seconds, fraction) = (changed.as_secs(), changed.subsec_nanos().into());
        let facts = [file.st_dev as u64, file.st_ino, file.st_size as u64, seconds, fraction];
        (changed + disk::time_step(file.st_ctime_nsec) < self.0)
            .then(|| xxh3_64_with_seed(facts.map(u64::to_ne_bytes).as_flattened(), so_far))
    }
}

pub fn changed_at(file: &FileStat) -> Option<Duration> {
    Some(Duration::new(file.st_ctime.try_into().ok()?, file.st_ctime_nsec as u32))
}

impl Inventory {
    /// `None` if anything has changed since `moment`, or if there is another repository or file system
    /// within. Ignored folders are not entered.
    pub fn take(root: &Path, ignored: &BTreeSet<PathBuf>, moment: Moment) -> Option<Self> {
        let device = stat(root).ok()?.st_dev;
        let with_ignored: BTreeSet<_> = ignored.iter().filter_map(|path| path.parent()).collect();
        let (found, folders) = mpsc::channel();
        let note = |path: &Path, names: Vec<u8>| {
            let (stamp, newest) = moment.stamp_folder(path, &names)?;
            let folder = Folder { path: path.to_owned(), names: names.into(), stamp };
            anyhow::Ok(found.send((Reverse(newest), folder))?)
        };
        // Each folder is stamped before it is listed, so no change falls between the two.
        note(root, b".\0".into()).ok()?;
        let walked = walk::folders(root, |path, entries| {
            ensure!(path == root || !layout::may_be_repository(entries));
            ensure!(stat(path)?.st_dev == device);
            let has_ignored = with_ignored.contains(path);
            let (mut names, mut inner) = (Vec::new(), Vec::new());
            for (name, entry) in entries {
                // Git obeys these even if they are ignored.
                let is_rule = name == ".gitignore" || name == ".gitattributes";
                if name == ".git" || has_ignored && !is_rule && ignored.contains(&entry.path()) {
                    continue;
                }
                names.extend(name.as_bytes());
                names.push(0);
                inner.extend(entry.file_type()?.is_dir().then(|| entry.path()));
            }
            note(path, names).map(|()| inner)
        });
        walked.ok()?;
        let mut folders = Vec::from_iter(folders.try_iter());
        folders.sort_by_key(|&(newest, _)| newest);
        let Reverse(newest) = folders.first()?.0;
        Some(Self {
            moment,
            newest,
            folders: folders.into_iter().map(|(_, folder)| folder).collect(),
        })
    }

    pub fn is_current(&self) -> bool {
        let threads = walk::threads_for(self.folders.len());
        let checked = walk::spread(&self.folders, threads, |Folder { path, names, stamp }| {
            ensure!(self.moment.stamp_folder(path, names)?.0 == *stamp);
            Ok(Vec::new())
        });
        checked.is_ok()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let size = |it: &Folder| size_of::<Folder>() + it.path.as_os_str().len() + it.names.len();
        self.folders.iter().map(size).sum()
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
