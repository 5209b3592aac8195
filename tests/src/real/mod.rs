//! The five real harnesses, at pinned versions, set up to talk to the scripted model alone.
//!
//! [`Tools`] installs them, which needs the network. [`ScratchHome`] hands them out, and does so
//! only inside a [`namespace`] that has none, because they call home.

mod harness;
pub mod namespace;
mod probe;
mod recipe;
mod rig;
mod scratch;
mod tools;

pub use harness::Harness;
pub use rig::Rig;
pub use scratch::{Permissions, ScratchHome};
pub use tools::Tools;
