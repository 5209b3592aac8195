//! What an adapter found in its directory as it started, which may be long before its first turn.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanes_proto::worker::Launch;

/// Harnesses read these as they open a session, and a person who interrupts one may well mend them.
const INSTRUCTIONS: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md"];

/// An inode, and for a file its size and when it last changed. What is absent has none.
type Stamp = Option<(u64, Option<(u64, i64, i64)>)>;

pub struct Premises {
    directory: PathBuf,
    names: Vec<String>,
    /// Those that were there.
    found: Vec<(PathBuf, Stamp)>,
}

impl Premises {
    pub fn of(launch: &Launch) -> Self {
        let (directory, names) = (launch.directory.clone().into(), launch.reads_at_start.clone());
        let mut premises = Self { directory, names, found: Vec::new() };
        premises.found = premises.look().filter(|(_, stamp)| stamp.is_some()).collect();
        premises
    }

    /// The first that is not as it was.
    pub fn changed(&self) -> Option<PathBuf> {
        let was = |path: &Path| self.found.iter().find(|(it, _)| it == path).and_then(|it| it.1);
        self.look().find(|(path, stamp)| *stamp != was(path)).map(|(path, _)| path)
    }

    /// Harnesses also look in the folders above their own.
    fn look(&self) -> impl Iterator<Item = (PathBuf, Stamp)> {
        let names = || self.names.iter().map(String::as_str).chain(INSTRUCTIONS);
        let files =
            self.directory.ancestors().flat_map(move |it| names().map(|name| it.join(name)));
        [self.directory.clone()].into_iter().chain(files).map(|path| {
            let found = fs::metadata(&path).ok();
            let content = |it: &fs::Metadata| (it.len(), it.ctime(), it.ctime_nsec());
            (path, found.map(|it| (it.ino(), it.is_file().then(|| content(&it)))))
        })
    }
}
