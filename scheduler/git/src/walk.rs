//! Going through many folders on all cores: most of the time goes to the kernel, a file at a time.

use std::ffi::OsString;
use std::fs::DirEntry;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, Result};

use crate::disk;

/// A further thread is worth starting for this many folders.
const FOLDERS_PER_THREAD: usize = 16;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get().min(8)));

/// What a folder holds, by name.
pub type Entries = [(OsString, DirEntry)];

/// Shows `visit` the folder `root`, and then each that it returns. The first error ends the walk.
pub fn folders(
    root: &Path,
    visit: impl Fn(&Path, &Entries) -> Result<Vec<PathBuf>> + Sync,
) -> Result<()> {
    let mut level = vec![root.to_owned()];
    while !level.is_empty() {
        level = spread(&level, threads_for(level.len()), |folder| {
            let entries = disk::entries(folder)
                .with_context(|| format!("cannot read {}", folder.display()))?;
            visit(folder, &Vec::from_iter(entries.into_iter().map(|it| (it.file_name(), it))))
        })?;
    }
    Ok(())
}

pub fn threads_for(folders: usize) -> usize {
    THREADS.min(folders.div_ceil(FOLDERS_PER_THREAD))
}

/// All that `work` returns for each of `parts`, in no order. The first error ends it.
pub fn spread<T: Sync>(
    parts: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<Vec<PathBuf>> + Sync,
) -> Result<Vec<PathBuf>> {
    let next = AtomicUsize::new(0);
    let share = || {
        let mut found = Vec::new();
        while let Some(part) = parts.get(next.fetch_add(1, Relaxed)) {
            found.extend(work(part).inspect_err(|_| next.store(parts.len(), Relaxed))?);
        }
        anyhow::Ok(found)
    };
    thread::scope(|scope| {
        // Where no thread can be started, this one does it all.
        let others = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, share));
        let others = Vec::from_iter(others);
        let mut found = share()?;
        for other in others {
            found.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(found)
    })
}
