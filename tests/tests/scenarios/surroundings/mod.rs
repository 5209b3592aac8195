//! What surrounds a turn: its environment, its place, the clock and the state folder.

mod attention;
mod environment;
mod expiry;
mod full_disk;
mod handoff;
mod inheritance;
mod lost_footing;
mod ownership;
mod places;
mod slow_work;

use std::fs;
use std::path::{Path, PathBuf};

use lanes_tests::home::Home;

/// Everything below a folder, in order. Links are not followed.
fn paths_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        paths.push(entry.path());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            paths.extend(paths_below(&entry.path()));
        }
    }
    paths.sort();
    paths
}

/// The files of the state folder that hold the text.
pub fn files_with(home: &Home, text: &str) -> Vec<PathBuf> {
    let has_text = |path: &PathBuf| {
        fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    paths_below(&home.paths.state).into_iter().filter(has_text).collect()
}

/// For a scene that must be set before a time limit runs out, which a busy machine may not manage.
/// `set` is given ever longer limits, until it returns the scene.
fn within_a_limit<T>(set: impl FnMut(&str) -> Option<T>) -> T {
    ["1s", "4s", "16s", "48s"].into_iter().find_map(set).expect("a limit that is long enough")
}
