//! The library against the real git. One test binary, so that it links once.

mod advance;
mod conflicts;
mod copies;
mod cost;
mod history;
mod landing;
mod lineage;
mod litter;
mod power_cuts;
mod preparing;
mod round_trip;
mod salvage;
mod scratch;
mod snapshots;
mod steps;
mod undo;
mod working;
mod worktrees;
