//! The scheduler's process: the loop around the core, and all its I/O.

mod api;
mod engine;
mod lanes;
mod notify;
pub mod serve;
pub mod store;
mod telemetry;
