//! Slow work that the scheduler does off its loop. It is stored before it begins and until its
//! result is, so it is taken up again after a crash, and must be safe to repeat.

use serde::{Deserialize, Serialize};

use super::ids::{EnvironmentId, TaskId};
use super::task::Worktree;
use super::turn::News;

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
    /// Moves a baseline of format 1 out of the person's repository.
    ImportBaseline {
        checkout: String,
    },
    MakeWorktree {
        tree: Worktree,
        start: String,
        directory: String,
    },
    TakeBaseline {
        root: String,
    },
    WriteDigest {
        news: Vec<News>,
        as_command: bool,
    },
    /// Deletes all that a removed task leaves, and its worktree if no other task has that.
    Erase {
        tree: Option<Worktree>,
        force: bool,
    },
}

/// A task has at most one chore of each kind. They run one at a time, the first kind first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChoreKind {
    ImportBaseline,
    MakeWorktree,
    TakeBaseline,
    WriteDigest,
    Erase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChoreKey {
    pub task: TaskId,
    pub kind: ChoreKind,
}

impl Chore {
    pub fn key(&self) -> ChoreKey {
        self.task.chore(match self.work {
            Work::ImportBaseline { .. } => ChoreKind::ImportBaseline,
            Work::MakeWorktree { .. } => ChoreKind::MakeWorktree,
            Work::TakeBaseline { .. } => ChoreKind::TakeBaseline,
            Work::WriteDigest { .. } => ChoreKind::WriteDigest,
            Work::Erase { .. } => ChoreKind::Erase,
        })
    }
}

impl TaskId {
    pub fn chore(self, kind: ChoreKind) -> ChoreKey {
        ChoreKey { task: self, kind }
    }
}
