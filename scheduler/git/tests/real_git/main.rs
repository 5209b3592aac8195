//! The library against the real git. One test binary, so that it links once.

mod cost;
mod history;
mod scratch;
mod snapshots;
mod worktrees;
