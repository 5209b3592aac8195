//! Making a task's worktree, getting it ready, and removing it without losing work.

pub(crate) mod copy;
mod create;
mod fresh;
pub(crate) mod kept;
pub(crate) mod lineage;
pub(crate) mod notes;
mod plan;
mod prepare;
mod refs;
pub(crate) mod registry;
mod released;
mod remove;
pub(crate) mod shift;
pub(crate) mod site;
pub(crate) mod stage;
pub(crate) mod stale;
mod unsaved;

pub use self::create::create;
pub use self::plan::{Plan, plan};
pub use self::prepare::{Base, Prepared, prepare};
pub(crate) use self::refs::Refs;
pub(crate) use self::remove::remove_landed;
pub use self::remove::{Care, finish_removals, remove};
pub(crate) use self::unsaved::unsaved_beyond;
pub use self::unsaved::{seems_saved, unsaved};

/// How each [`Tree::mark`] starts.
pub(crate) const MAKING: &str = "lanes: making worktree";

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
    /// The branch that it started from, if any, and the commit, abbreviated.
    pub(crate) fn start(&self) -> (Option<&str>, &str) {
        let parts = self.base.rsplit_once(" at ");
        parts.map_or((None, &self.base), |(branch, commit)| (Some(branch), commit))
    }

    pub(crate) fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The first entry in its branch's reflog, and the reason for git's lock on it until it is whole.
    fn mark(&self) -> String {
        format!("{} from {}", self.mark_start(), self.base)
    }

    /// The part of [`Self::mark`] that stays the same when the worktree is moved to another base.
    fn mark_start(&self) -> String {
        format!("{MAKING} {:016x}", xxhash_rust::xxh3::xxh3_64(self.path.as_bytes()))
    }
}
