//! Work on files, off the caller's thread.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, DirEntry, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use lane_shared::durable;
pub use lane_shared::folder::make_private;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::walk;

/// Does work that concerns a path on another thread. An error names the path.
pub async fn with<T: Send + 'static>(
    path: impl AsRef<Path>,
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T> {
    let path = path.as_ref().to_owned();
    let lock = crate::locks::share();
    let work = move || {
        let _lock = lock;
        work(&path).with_context(|| format!("in {}", path.display()))
    };
    tokio::task::spawn_blocking(work).await?
}

pub async fn exists(path: impl AsRef<Path>) -> Result<bool> {
    with(path, |path| Ok(optional(path.symlink_metadata())?.is_some())).await
}

/// Whether a folder is the top of a checkout, sound or not.
pub async fn has_git(root: impl AsRef<Path>) -> Result<bool> {
    exists(root.as_ref().join(".git")).await
}

/// `None` for a file that is not there.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// A folder that is not there is empty.
pub fn entries(folder: &Path) -> io::Result<Vec<DirEntry>> {
    optional(fs::read_dir(folder))?.into_iter().flatten().collect()
}

/// Deletes a file, if it is there.
pub async fn unlink(file: impl AsRef<Path>) -> Result<()> {
    with(file, |file| Ok(optional(fs::remove_file(file)).map(drop)?)).await
}

/// Deletes a folder, if it is there, with any read-only folders in it.
pub async fn delete(folder: impl AsRef<Path>) -> Result<()> {
    let deleted = with(folder, |folder| {
        if optional(fs::remove_dir_all(folder)).is_err() {
            make_writable(folder)?;
            fs::remove_dir_all(folder)?;
        }
        Ok(())
    });
    deleted.await.context("cannot delete a folder")
}

/// As [`delete`], on several threads.
pub async fn delete_large(folder: &Path) -> Result<()> {
    const THREADS: usize = 4;
    // What fails here is met again below.
    let thinned = with(folder, |folder| {
        let is_folder = |path: &PathBuf| is_folder(path);
        let within = |folder: PathBuf| entries(&folder).into_iter().flatten().map(|it| it.path());
        let parts = Some(folder.to_owned()).into_iter().filter(is_folder);
        let parts = parts.flat_map(within).filter(is_folder).flat_map(within).filter(is_folder);
        let parts = Vec::from_iter(parts);
        walk::spread(&parts, THREADS.min(parts.len()), |part| {
            let _ = fs::remove_dir_all(part);
            Ok(Vec::new())
        })
    });
    thinned.await?;
    delete(folder).await
}

/// A link to one is not.
pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn make_writable(folder: &Path) -> io::Result<()> {
    if !folder.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    entries(folder)?.iter().try_for_each(|entry| make_writable(&entry.path()))
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Each path, followed by a NUL.
pub fn path_list(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat())
        .collect()
}

/// `None` for a file that is not there.
pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let json = optional(fs::read(file))?;
    Ok(json.map(|json| serde_json::from_slice(&json)).transpose()?)
}

pub async fn save_json(file: impl AsRef<Path>, value: &impl Serialize) -> Result<()> {
    save(file, serde_json::to_vec(value)?).await
}

/// Replaces a file in one step, and for good.
pub async fn save(file: impl AsRef<Path>, content: Vec<u8>) -> Result<()> {
    with(file, move |file| {
        if fs::read(file).is_ok_and(|old| old == content) {
            return Ok(());
        }
        let folder = file.parent().context("it is in no folder")?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(&content)?;
        new.as_file().sync_data()?;
        new.persist(file)?;
        Ok(sync_name(file)?)
    })
    .await
}

/// Puts the files at or below these paths in `root` on the disk, with the folders that name them or
/// no longer do. The store's next commit need not take a new name along.
pub fn sync(root: &Path, paths: impl IntoIterator<Item: AsRef<Path>>) -> io::Result<()> {
    let mut all = BTreeSet::new();
    for path in paths {
        for file in files_at(root, path.as_ref())?.into_iter().chain([path.as_ref().to_owned()]) {
            let file = root.join(file);
            all.extend(folders_above(root, &file).chain([file.clone()]));
        }
    }
    sync_all(all)
}

/// As [`sync`], for what was synced whole before it was moved to these paths and given its mode.
pub fn sync_names(root: &Path, paths: impl IntoIterator<Item: AsRef<Path>>) -> io::Result<()> {
    let mut all = BTreeSet::new();
    for path in paths.into_iter().map(|path| root.join(path)) {
        all.extend(folders_above(root, &path).chain(is_folder(&path).then(|| path.clone())));
    }
    sync_all(all)
}

fn folders_above(root: &Path, path: &Path) -> impl Iterator<Item = PathBuf> {
    path.ancestors().skip(1).take_while(move |it| it.starts_with(root)).map(Path::to_owned)
}

fn sync_all(mut all: BTreeSet<PathBuf>) -> io::Result<()> {
    /// For more, it is quicker to sync the file system with whatever others have written to it.
    const ONE_BY_ONE: usize = 100;
    all.retain(|it| it.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_dir()));
    match all.first() {
        Some(first) if all.len() > ONE_BY_ONE => durable::sync_file_system(first),
        _ => all.iter().rev().try_for_each(|it| optional(durable::sync_file(it)).map(drop)),
    }
}

/// Puts it on the disk that `path` has come or gone.
pub fn sync_name(path: &Path) -> io::Result<()> {
    optional(durable::sync_file(&path.with_file_name(""))).map(drop)
}

/// Git judges by the index's own time which files it must read again.
pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let Some(mut index) = optional(fs::File::open(from))? else { return Ok(()) };
    let mut copy = fs::File::create(to)?;
    io::copy(&mut index, &mut copy)?;
    copy.set_modified(index.metadata()?.modified()?)
}

/// The file or link that stands where a path in `root` needs a folder.
pub fn obstacle<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    folders
        .filter(|folder| root.join(folder).symlink_metadata().is_ok_and(|found| !found.is_dir()))
        .last()
}

/// The files and links that must go before a new file can be written at a path in `root`.
pub fn in_the_way(root: &Path, path: &Path) -> io::Result<Vec<PathBuf>> {
    obstacle(root, path).map_or_else(|| files_at(root, path), |file| Ok(vec![file.to_owned()]))
}

/// What is at or below a path in `root`, but for folders. It follows no link.
pub fn files_at(root: &Path, path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut left = vec![path.to_owned()];
    while let Some(path) = left.pop() {
        match optional(root.join(&path).symlink_metadata())? {
            Some(found) if found.is_dir() => {
                let inner = entries(&root.join(&path))?;
                left.extend(inner.iter().map(|entry| path.join(entry.file_name())));
            }
            Some(_) => files.push(path),
            None => {}
        }
    }
    Ok(files)
}

/// When the file was last written, moved or given a mode. Unlike its `mtime`, no program can set it.
pub fn changed_at(file: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

/// How much later than its `ctime` a file may have changed. Some file systems count only every other second.
pub fn time_step(nanoseconds: i64) -> Duration {
    Duration::from_secs(if nanoseconds == 0 { 2 } else { 0 })
}

/// As with git, the folders that this empties go too.
pub fn delete_file(root: &Path, path: &Path) -> Result<()> {
    optional(fs::remove_file(root.join(path)))?;
    let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    let _ = folders.try_for_each(|folder| fs::remove_dir(root.join(folder)));
    Ok(())
}
