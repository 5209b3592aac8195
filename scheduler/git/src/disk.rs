//! Work on files, off the caller's thread.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, DirEntry, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Does work that concerns a path on another thread. An error names the path.
pub async fn with<T: Send + 'static>(
    path: impl AsRef<Path>,
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T> {
    let path = path.as_ref().to_owned();
    let work = move || work(&path).with_context(|| format!("in {}", path.display()));
    tokio::task::spawn_blocking(work).await?
}

pub async fn exists(path: impl AsRef<Path>) -> Result<bool> {
    with(path, |path| Ok(optional(path.symlink_metadata())?.is_some())).await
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

pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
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
