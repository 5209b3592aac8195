//! One installation of Lanes, as its clients and its scheduler both see it.

mod durations;
mod mcp;
#[cfg(test)]
mod schema;
mod toml_file;

pub mod bounds;
pub mod config;
pub mod harness;
pub mod home;
pub mod programs;
pub mod project;
pub mod subprocess;
