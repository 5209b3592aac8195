//! The files that an adapter read as it started, some time before its session is opened.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanes_proto::worker::Launch;

/// A file's inode, its size and when it last changed. One that is absent has none.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Default)]
pub struct Premises(Vec<(PathBuf, Stamp)>);

impl Premises {
    /// Harnesses also look in the folders above their own.
    pub fn of(launch: &Launch) -> Self {
        let folders = Path::new(&launch.directory).ancestors();
        let files = folders.flat_map(|it| launch.reads_at_start.iter().map(|file| it.join(file)));
        Self(files.map(|file| (file.clone(), stamp(&file))).collect())
    }

    /// The first that is not as it was.
    pub fn changed(self) -> Option<PathBuf> {
        self.0.into_iter().find(|(file, was)| stamp(file) != *was).map(|(file, _)| file)
    }
}

fn stamp(file: &Path) -> Stamp {
    fs::metadata(file).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
