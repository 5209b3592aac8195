//! The scheduler's process: the loop around the core, and all its I/O.
//!
//! `api` turns a request into a command and gives it to the `engine`. The `driver` steps the core,
//! has the `store` commit, and passes the effects to `lanes`, `chores` and the observers.

mod api;
mod awake;
mod chores;
mod clock;
mod configuration;
mod driver;
mod engine;
mod environments;
mod error;
mod lanes;
mod notify;
mod process;
mod room;
mod search;
pub mod serve;
mod store;
mod telemetry;
mod terminal;
mod view;
mod wording;

pub use store::FORMAT;
