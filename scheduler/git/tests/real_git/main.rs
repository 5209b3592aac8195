//! The library against the real git. One test binary, so that it links once.

mod cost;
mod history;
mod round_trip;
mod scratch;
mod snapshots;
mod worktrees;
