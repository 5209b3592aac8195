//! A harness's own files, which tell what its adapter does not.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

/// The reading that a dialect is handed. What is missing or unreadable is empty.
pub trait Records {
    /// The file, from this byte on.
    fn open(&self, file: &Path, from: u64) -> Option<Box<dyn BufRead>>;

    fn length(&self, file: &Path) -> u64;

    /// The paths of a folder's entries.
    fn list(&self, folder: &Path) -> Vec<PathBuf>;
}

impl dyn Records {
    pub fn json<T: DeserializeOwned>(&self, file: &Path) -> Option<T> {
        serde_json::from_reader(self.open(file, 0)?).ok()
    }

    /// The lines, from this byte on, that are JSON of the wanted shape.
    pub fn json_lines<T: DeserializeOwned>(
        &self,
        file: &Path,
        from: u64,
    ) -> impl Iterator<Item = T> + use<T> {
        let lines = self.open(file, from).into_iter().flat_map(|file| file.split(b'\n'));
        lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
    }
}

/// The only I/O in this crate. A worker's driver hands it to the dialect.
pub struct Disk;

impl Records for Disk {
    fn open(&self, file: &Path, from: u64) -> Option<Box<dyn BufRead>> {
        // Opening a pipe would block.
        let mut file = file.is_file().then(|| File::open(file).ok())??;
        file.seek(SeekFrom::Start(from)).ok()?;
        Some(Box::new(BufReader::new(file)))
    }

    fn length(&self, file: &Path) -> u64 {
        file.metadata().map_or(0, |file| file.len())
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }
}
