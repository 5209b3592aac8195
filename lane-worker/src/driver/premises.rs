//! What an adapter found as it started, which may be long before its first turn.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanes_proto::worker::Launch;

/// Harnesses read these as they open a session, and a person who interrupts one may well mend them.
const INSTRUCTIONS: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md"];
/// The turn waits while they are looked at again, and links can make a folder endless.
const MOST_FILES: usize = 4000;

pub struct Premises {
    directory: PathBuf,
    /// Files, and folders with their contents. Harnesses look for a relative one in their directory
    /// and in the folders above.
    paths: Vec<PathBuf>,
    found: Option<u64>,
}

impl Premises {
    pub fn of(launch: &Launch, mut paths: Vec<PathBuf>) -> Self {
        let names = launch.reads_at_start.iter().map(String::as_str).chain(INSTRUCTIONS);
        paths.extend(names.map(PathBuf::from));
        let mut premises = Self { directory: launch.directory.clone().into(), paths, found: None };
        premises.found = premises.look();
        premises
    }

    /// Whether there are few enough files to tell.
    pub fn can_hold(&self) -> bool {
        self.found.is_some()
    }

    pub fn hold(&self) -> bool {
        self.can_hold() && self.look() == self.found
    }

    fn look(&self) -> Option<u64> {
        let mut stamps = Stamps { hasher: DefaultHasher::new(), left: MOST_FILES };
        fs::metadata(&self.directory).ok().map(|it| it.ino()).hash(&mut stamps.hasher);
        for path in &self.paths {
            let places = if path.is_absolute() { 1 } else { usize::MAX };
            let mut folders = self.directory.ancestors().take(places);
            folders.try_for_each(|folder| stamps.add(&folder.join(path)))?;
        }
        Some(stamps.hasher.finish())
    }
}

struct Stamps {
    hasher: DefaultHasher,
    left: usize,
}

impl Stamps {
    fn add(&mut self, path: &Path) -> Option<()> {
        let Ok(found) = fs::metadata(path) else { return Some(()) };
        self.left = self.left.checked_sub(1)?;
        (path, found.ino(), found.len(), found.ctime(), found.ctime_nsec()).hash(&mut self.hasher);
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.try_for_each(|entry| self.add(&entry.path()))
    }
}
