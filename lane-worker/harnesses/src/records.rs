//! A harness's own files, which tell what its adapter does not.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::de::DeserializeOwned;

/// The reading that a dialect is handed. What is missing or unreadable is empty.
pub trait Records {
    /// The file, from this byte on.
    fn open(&self, file: &Path, from: u64) -> Option<Box<dyn BufRead>>;

    fn length(&self, file: &Path) -> u64;

    /// The paths of a folder's entries.
    fn list(&self, folder: &Path) -> Vec<PathBuf>;

    /// With its links followed.
    fn real_path(&self, file: &Path) -> PathBuf {
        file.to_owned()
    }

    /// What the clock shows to a process with this `TZ`.
    fn local_time(&self, zone: Option<&str>) -> Option<ZonedDateTime>;

    /// Waits for a file to pass this length, and takes the time that it waited off `patience`.
    fn grows(&self, _file: &Path, _length: u64, _patience: &mut Duration) -> bool {
        false
    }
}

impl dyn Records {
    pub fn text(&self, file: &Path) -> String {
        let mut text = String::new();
        let read = self.open(file, 0).map(|mut file| file.read_to_string(&mut text));
        if matches!(read, Some(Ok(_))) { text } else { String::new() }
    }

    /// As [`Self::json_lines`], once one of them is `wanted` or `patience` is spent. It holds the
    /// worker up, so it is only for a line that the harness is writing at this moment.
    pub fn await_line<T: DeserializeOwned>(
        &self,
        file: &Path,
        from: u64,
        mut patience: Duration,
        wanted: impl Fn(&T) -> bool,
    ) -> Vec<T> {
        loop {
            let length = self.length(file);
            let lines: Vec<T> = self.json_lines(file, from).collect();
            if lines.iter().any(&wanted) || !self.grows(file, length, &mut patience) {
                return lines;
            }
        }
    }

    /// A file that is not empty, at this path in any of the folders that `parent` holds.
    pub fn in_any_folder(&self, parent: &Path, path: &str) -> Option<PathBuf> {
        let mut files = self.list(parent).into_iter().map(|folder| folder.join(path));
        files.find(|file| self.length(file) > 0)
    }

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

    fn real_path(&self, file: &Path) -> PathBuf {
        file.canonicalize().unwrap_or_default()
    }

    fn local_time(&self, zone: Option<&str>) -> Option<ZonedDateTime> {
        let zone = TimeZone::try_system_with_tz_env(zone.map(str::as_bytes)).ok()?;
        Some(Timestamp::now().to_zoned_datetime(zone))
    }

    fn grows(&self, file: &Path, length: u64, patience: &mut Duration) -> bool {
        while !patience.is_zero() {
            let start = Instant::now();
            thread::sleep(Duration::from_millis(1));
            *patience = patience.saturating_sub(start.elapsed());
            if self.length(file) > length {
                return true;
            }
        }
        false
    }
}
