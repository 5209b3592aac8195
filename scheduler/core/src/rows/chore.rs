//! Slow work that the scheduler does off its loop. It is stored before it begins and until its
//! result is, so it is taken up again after a crash, and must be safe to repeat.

use serde::{Deserialize, Serialize};

use super::check::Defect;
use super::ids::{EnvironmentId, TaskId};
use super::landing::Candidate;
use super::task::Worktree;
use super::turn::News;
use super::workspace::Base;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chore {
    pub task: TaskId,
    pub work: Work,
    /// What git runs with.
    pub environment: Option<EnvironmentId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    MakeWorktree {
        tree: Worktree,
        start: String,
        directory: String,
        /// Its submitter does not wait for this, so the task can no longer be taken back.
        #[serde(default)]
        is_acknowledged: bool,
    },
    /// Moves a worktree to its base, and copies the project's files into it.
    PrepareWorktree {
        base: Base,
    },
    /// The first is the task's baseline too.
    SnapshotBefore {
        seq: u32,
    },
    SnapshotAfter {
        seq: u32,
        is_setup: bool,
    },
    /// Sees what the files are once a turn's session is open. Nothing waits for it.
    Look,
    Undo {
        number: u32,
        to: Option<u32>,
        /// If the last turn is a continuation: the first one that worked on its request.
        first: Option<u32>,
    },
    /// Commits the task's work, and puts it on top of the target.
    Rebase {
        into: String,
        message: Option<String>,
        may_repair: bool,
    },
    AbortRebase,
    MoveTarget {
        into: String,
        candidate: Candidate,
    },
    ReleaseWorktree {
        head: String,
    },
    WriteRepair(Defect),
    WriteDigest {
        news: Vec<News>,
        as_command: bool,
    },
    /// Deletes all that a removed task leaves, and its worktree if no other task has that.
    Erase {
        tree: Option<Worktree>,
        force: bool,
        /// The checkout whose repository still has the task's baseline of format 1.
        unimported: Option<String>,
    },
    /// Moves a baseline of format 1 out of the person's repository.
    ImportBaseline {
        checkout: String,
    },
}

/// A task has at most one chore of each kind. They run one at a time, and one of a later kind gives
/// way to one of an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChoreKind {
    MakeWorktree,
    PrepareWorktree,
    SnapshotBefore,
    SnapshotAfter,
    Look,
    Undo,
    Rebase,
    AbortRebase,
    MoveTarget,
    ReleaseWorktree,
    WriteRepair,
    WriteDigest,
    Erase,
    ImportBaseline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChoreKey {
    pub task: TaskId,
    pub kind: ChoreKind,
}

impl Chore {
    /// Whether its task's submitter has yet to hear that the task exists.
    pub fn precedes_acknowledgement(&self) -> bool {
        matches!(self.work, Work::MakeWorktree { is_acknowledged: false, .. })
    }

    pub fn key(&self) -> ChoreKey {
        self.task.chore(match self.work {
            Work::MakeWorktree { .. } => ChoreKind::MakeWorktree,
            Work::PrepareWorktree { .. } => ChoreKind::PrepareWorktree,
            Work::SnapshotBefore { .. } => ChoreKind::SnapshotBefore,
            Work::SnapshotAfter { .. } => ChoreKind::SnapshotAfter,
            Work::Look => ChoreKind::Look,
            Work::Undo { .. } => ChoreKind::Undo,
            Work::Rebase { .. } => ChoreKind::Rebase,
            Work::AbortRebase => ChoreKind::AbortRebase,
            Work::MoveTarget { .. } => ChoreKind::MoveTarget,
            Work::ReleaseWorktree { .. } => ChoreKind::ReleaseWorktree,
            Work::WriteRepair(_) => ChoreKind::WriteRepair,
            Work::WriteDigest { .. } => ChoreKind::WriteDigest,
            Work::Erase { .. } => ChoreKind::Erase,
            Work::ImportBaseline { .. } => ChoreKind::ImportBaseline,
        })
    }
}

impl TaskId {
    pub fn chore(self, kind: ChoreKind) -> ChoreKey {
        ChoreKey { task: self, kind }
    }
}
