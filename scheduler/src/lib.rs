//! The Lanes scheduler and its command line.

mod api;
pub mod cli;
pub mod client;
pub mod config;
mod engine;
mod git;
pub mod harness;
pub mod home;
mod lanes;
pub mod model;
mod notify;
pub mod probe;
pub mod serve;
pub mod store;
mod subprocess;
mod telemetry;
pub mod web;
