//! The lane worker, and what the scheduler needs to start one, read its files and sweep its tree.

pub mod acp;
mod dialect;
pub mod driver;
pub mod folder;
pub mod journal;
pub mod machine;
pub mod rpc;
pub mod shell;
pub mod telemetry;
pub mod transcript;
pub mod tree;
