//! The instruments that Lanes is tested with. `README.md` beside this crate describes their scripts.

pub mod agent;
mod words;
