//! What Lanes asks of git: snapshots of a checkout, diffs, undo, worktrees and landing.
//!
//! Only a landing touches the person's index or branch, and nothing uncommitted is written into their
//! repository. Every call may be dropped or killed at any point, and is then safe to make again.

mod command;
mod disk;
mod environment;
mod hold;
pub mod landing;
mod layout;
mod locks;
mod names;
mod power_cut;
mod snapshots;
mod status;
mod walk;
pub mod worktrees;

pub use command::Git;
pub use environment::{lasting, overlaid};
pub use layout::{checkout_root, repository};
pub use power_cut::Boot;
pub use snapshots::{Back, Diff, Look, Snapshots, Totals, Undone};
pub use status::keeps_times;
