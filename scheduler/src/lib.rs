//! The Lanes scheduler and its command line.

pub mod client;
pub mod home;
