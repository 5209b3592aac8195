//! The Lanes scheduler and its command line.

pub mod cli;
pub mod client;
pub mod home;
pub mod model;
