//! The instruments that Lanes is tested with. `README.md` beside this crate describes their scripts.

pub mod agent;
pub mod model;
pub mod real;
mod words;
