//! The sign that a landing leaves in place of a worktree.
//!
//! Its task still names the folder and the branch. So no other task may be given that folder, and a
//! branch of that name is from then on somebody else's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Tree;
use crate::disk;

const DONE: &[u8] = b"released\n";

pub fn sign(worktree: &Path) -> PathBuf {
    let name = worktree.file_name().unwrap_or_default().to_string_lossy();
    worktree.with_file_name(format!(".{name}.released"))
}

pub async fn begin(tree: &Tree) -> Result<()> {
    disk::save(sign(Path::new(&tree.path)), Vec::new()).await
}

pub async fn end(tree: &Tree) -> Result<()> {
    disk::save(sign(Path::new(&tree.path)), DONE.to_vec()).await
}

/// Whether the worktree was released, and has not been made again.
pub async fn is_released(tree: &Tree) -> Result<bool> {
    disk::with(&tree.path, |path| {
        Ok(disk::optional(fs::read(sign(path)))?.is_some_and(|content| content == DONE))
    })
    .await
}

pub async fn forget(tree: &Tree) -> Result<()> {
    disk::unlink(sign(Path::new(&tree.path))).await
}
