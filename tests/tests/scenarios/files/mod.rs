//! A person's files and repository: snapshots, diffs and removal.
