//! Where git keeps things, read from the disk where that will do.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::command::Git;
use crate::walk::Entries;

/// The git checkout that a real path is in.
pub fn checkout_root(directory: &str) -> Option<String> {
    // A worktree's `.git` is a file; a folder of that name with no `HEAD` means nothing to git.
    let is_root =
        |folder: &&Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
    let root = Path::new(directory).ancestors().find(is_root)?;
    Some(root.to_string_lossy().into_owned())
}

/// The folder that all worktrees of a checkout's repository share.
pub fn repository(root: &str) -> Option<PathBuf> {
    shared_folder(&git_folder(Path::new(root))?)
}

/// The folder that holds a checkout's own `HEAD` and index.
pub(crate) fn git_folder(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    let folder = if dot_git.is_dir() { dot_git } else { pointer(&dot_git, "gitdir: ")? };
    folder.canonicalize().ok().filter(|folder| folder.join("HEAD").exists())
}

/// A checkout's own git folder, and its repository's.
pub(crate) fn folders(root: &Path) -> Option<(PathBuf, PathBuf)> {
    let own = git_folder(root)?;
    shared_folder(&own).map(|shared| (own, shared))
}

pub(crate) fn shared_folder(git_folder: &Path) -> Option<PathBuf> {
    let shared = pointer(&git_folder.join("commondir"), "");
    shared.as_deref().unwrap_or(git_folder).canonicalize().ok()
}

/// Whether a folder holds what a checkout or a bare repository does.
pub(crate) fn may_be_repository(entries: &Entries) -> bool {
    let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
    has(".git") || has("HEAD") && has("objects") && has("refs")
}

/// The path that a file of git's holds after `prefix`. It need not exist.
pub(crate) fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = fs::read(file).ok()?;
    let target = OsStr::from_bytes(content.strip_prefix(prefix.as_bytes())?.trim_ascii_end());
    let mut path = file.parent()?.to_owned();
    for part in Path::new(target).components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
    }
    Some(path)
}

/// Whether a git that is started in a checkout works on that checkout's files.
pub(crate) async fn is_found_unaided(git: &Git, root: &Path) -> bool {
    let top = git.at(root, &["rev-parse", "--show-toplevel"]).without("GIT_WORK_TREE").text().await;
    top.is_ok_and(|top| Path::new(&top).canonicalize().ok() == root.canonicalize().ok())
}

/// Whether a checkout has so many files that nobody should wait while all are written or deleted.
pub(crate) fn is_large(root: &Path) -> bool {
    const FEW_FILES: u32 = 2000;
    // An index begins with its signature, its version and its number of files. A split one has most
    // of them in a shared index beside it.
    let files = |index: PathBuf| {
        let mut header = [0; 12];
        fs::File::open(index).and_then(|mut file| file.read_exact(&mut header)).ok()?;
        header.last_chunk().copied().map(u32::from_be_bytes)
    };
    let is_index = |name: &[u8]| name == b"index" || name.starts_with(b"sharedindex.");
    let entries = git_folder(root).and_then(|folder| crate::disk::entries(&folder).ok());
    let indexes = entries.into_iter().flatten().filter(|it| is_index(it.file_name().as_bytes()));
    indexes.filter_map(|index| files(index.path())).any(|files| files > FEW_FILES)
}
