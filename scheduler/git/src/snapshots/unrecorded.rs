//! The names of what a baseline does not hold, such as ignored files.
//!
//! If the ignore rules move, these must not pass for new: a patch would print them, and delete them
//! when reversed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::disk;

/// A folder with more names than this is remembered whole, as are all after `TOTAL_LIMIT` names.
const FOLDER_LIMIT: usize = 2_000;
const TOTAL_LIMIT: usize = 20_000;
/// A file's times come from a coarser clock than the system's.
const CLOCK_STEP: Duration = Duration::from_millis(10);

/// The files in or at these paths.
pub async fn list(root: &Path, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    disk::with(root, |root| {
        let mut names = Vec::new();
        let mut left = TOTAL_LIMIT;
        for path in paths {
            let allowed = left.min(FOLDER_LIMIT);
            let mut budget = allowed;
            names.extend(files_in(root, &path, &mut budget).unwrap_or_else(|| vec![path]));
            left -= allowed - budget;
        }
        Ok(names)
    })
    .await
}

/// `None` if it is no folder, holds a repository, or has too many names.
fn files_in(root: &Path, folder: &Path, budget: &mut usize) -> Option<Vec<PathBuf>> {
    // Git ends a folder's name with a slash, and not that of a link to one.
    folder.as_os_str().as_encoded_bytes().strip_suffix(b"/")?;
    let mut files = Vec::new();
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder)).ok()? {
            *budget = budget.checked_sub(1)?;
            let entry = entry.ok().filter(|entry| entry.file_name() != ".git")?;
            let list = if entry.file_type().ok()?.is_dir() { &mut folders } else { &mut files };
            list.push(folder.join(entry.file_name()));
        }
    }
    Some(files)
}

pub fn is_touched_since(file: &Path, time: SystemTime) -> bool {
    file.symlink_metadata().is_ok_and(|file| may_be_newer(&file, time))
}

pub fn may_be_newer(file: &fs::Metadata, time: SystemTime) -> bool {
    disk::changed_at(file) + disk::time_step(file.ctime_nsec()).max(CLOCK_STEP) >= time
}
