//! The real harnesses, at pinned versions, set up to talk to the scripted model alone.
//!
//! [`Tools`] installs them, which needs the network. [`ScratchHome`] hands them out, and does so
//! only inside a [`namespace`] that has none, because they call home.

mod fault;
pub mod matrix;
pub mod namespace;
mod probe;
mod recipes;
mod rig;
mod scratch;
mod tools;

pub use fault::Fault;
pub use recipes::{Harness, Permissions, Recipe, Registry};
pub use rig::Rig;
pub use scratch::ScratchHome;
pub use tools::Tools;
