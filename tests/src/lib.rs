//! The instruments that Lanes is tested with. `README.md` beside this crate describes their scripts.

pub mod agent;
pub mod cargo;
pub mod collector;
pub mod editor;
pub mod home;
pub mod model;
mod prose;
pub mod real;
pub mod sim;
mod system;
pub mod web;
mod words;
