//! A person's files and repository: snapshots, diffs and removal.

mod diffs;
mod removal;
mod shells;
mod snapshots;

use lanes_tests::home::Home;

/// Runs a shell task in the project.
#[track_caller]
fn run(home: &Home, name: &str, command: &str) {
    home.ok(&["run", "-a", "shell", "-n", name, command]);
}
