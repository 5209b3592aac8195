//! The three programs, which are installed side by side.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

/// This program's path, as it was when first asked: after an upgrade the system's answer is no
/// longer a path.
static OWN: LazyLock<PathBuf> = LazyLock::new(|| env::current_exe().unwrap_or_default());

pub fn client() -> PathBuf {
    OWN.with_file_name("lanes")
}

pub fn scheduler() -> PathBuf {
    OWN.with_file_name("lanes-scheduler")
}

pub fn worker() -> PathBuf {
    OWN.with_file_name("lane-worker")
}
