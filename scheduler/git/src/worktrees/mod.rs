//! Making a task's worktree, and removing it without losing work.

mod create;
mod plan;
mod registry;
mod remove;
mod unsaved;

pub use self::create::create;
pub use self::plan::{Plan, plan};
pub use self::remove::remove;
pub use self::unsaved::unsaved;

/// As in `lanes.v1.Worktree`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    pub path: String,
    pub branch: String,
    /// `BRANCH at COMMIT`, or only the commit.
    pub base: String,
    /// The checkout that it was made from.
    pub origin: String,
}

impl Tree {
    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The first entry in its branch's reflog, and the reason for git's lock on it until it is whole.
    fn mark(&self) -> String {
        let path = xxhash_rust::xxh3::xxh3_64(self.path.as_bytes());
        format!("lanes: making worktree {path:016x} from {}", self.base)
    }
}
