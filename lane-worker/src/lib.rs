//! The lane worker, and what the scheduler needs to start one, read its files and sweep its tree.

pub mod folder;
pub mod journal;
pub mod rpc;
pub mod telemetry;
pub mod transcript;
pub mod tree;
