//! Bringing a task's work to a branch.

use serde::{Deserialize, Serialize};

use super::check::Defect;
use super::ids::EnvironmentId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub into: String,
    /// For the commit of what is uncommitted. Default: from the first prompt.
    pub message: Option<String>,
    /// Its last turn need not have completed.
    pub force: bool,
    /// Its place among the landings: lower was asked for first.
    pub ticket: u64,
    /// What git runs with, which may sign for the person.
    pub environment: Option<EnvironmentId>,
    /// How often the target has moved on while the work was checked.
    pub overtaken: u32,
    /// Its repair waits for children, which may wait for landings, so others go first.
    pub stands_back: bool,
    /// A rebase has brought changes since the set-up last ran.
    pub setup_is_stale: bool,
    pub stage: LandingStage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingStage {
    /// For the task's own work, its worktree, or another landing in its repository.
    Waiting,
    Rebasing,
    Checking(Candidate),
    /// The check failed, perhaps only for a dependency that the rebase brought.
    SettingUp(Candidate),
    Repairing(Defect),
    /// The one stage in which the target changes.
    Moving(Candidate),
    /// The target has the work, and the worktree is to go.
    Releasing(Landed),
    Landed(Landed),
    Failed {
        why: String,
        by_check: bool,
    },
}

/// The task's work, committed on top of the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: String,
    /// Where the target was.
    pub onto: String,
    /// The worktree's files, which are just those of `commit`.
    pub tree: String,
    /// The checkout that stands on the target, whose files move with it.
    pub checkout: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// The target's commit that has the work.
    pub commit: String,
    /// The worktree's own.
    pub head: String,
    pub by_hand: bool,
    /// What became of its worktree, if the person should know.
    pub remark: String,
}

impl Landing {
    pub fn is_open(&self) -> bool {
        !matches!(self.stage, LandingStage::Landed(_) | LandingStage::Failed { .. })
    }

    pub fn is_under_way(&self) -> bool {
        self.is_open() && self.stage != LandingStage::Waiting
    }
}
