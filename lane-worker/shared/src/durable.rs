//! Getting files onto the disk. After a power cut, one that nobody synced may be there and empty.

use std::fs::File;
use std::io;
use std::path::Path;

/// Without these, git leaves empty objects, references and indexes, and cannot read the repository.
pub const GIT_SETTINGS: [&str; 2] = [
    "core.fsync=all",
    // One flush for all the objects of a command. On macOS git's default does without any.
    if cfg!(target_os = "macos") {
        "core.fsyncMethod=writeout-only"
    } else {
        "core.fsyncMethod=batch"
    },
];

/// On macOS it leaves the drive's own cache to the store's next commit.
pub fn sync_file(path: &Path) -> io::Result<()> {
    Ok(nix::unistd::fsync(File::open(path)?)?)
}

/// Syncs all that anybody has written to the file system that holds `path`.
#[cfg(target_os = "linux")]
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(File::open(path)?)?)
}

#[cfg(target_os = "macos")]
pub fn sync_file_system(_: &Path) -> io::Result<()> {
    nix::unistd::sync();
    Ok(())
}
