//! What Lanes asks of git: snapshots of a checkout, diffs, and worktrees.
//!
//! None of it touches the person's index, `HEAD` or stash, or writes anything uncommitted into their
//! repository. Every call may be dropped or killed at any point, and is then safe to make again.

mod command;
mod disk;
mod environment;
mod layout;
mod locks;
mod snapshots;
mod status;
pub mod worktrees;

pub use command::Git;
pub use environment::lasting;
pub use layout::{checkout_root, repository};
pub use snapshots::{Diff, Snapshots};
