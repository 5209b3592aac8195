//! A project's commands, and what a task's check has said.

use serde::{Deserialize, Serialize};

/// What a person accepts of a project's file, and what a task keeps of it and of its own flags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commands {
    /// The ignored files that a new worktree gets.
    pub copy: Vec<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
}

/// Where a task stands with its check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// It is to run when the task is out of turns.
    pub due: bool,
    pub last: Option<Checked>,
    /// Since the task was last given work, or asked to land.
    pub repairs_used: u32,
    /// A person asked only for a verdict, or called the work off, or a repair changed nothing.
    pub repairs_off: bool,
}

/// How a check ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// Has its output. None if it never ran.
    pub job: Option<u32>,
    /// Why it was no pass.
    pub failure: Option<String>,
    /// The files that it speaks of, if git knows them.
    pub tree: Option<String>,
    pub stale: bool,
}

/// A checkout's files, as a snapshot found them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Files {
    /// Equal for equal files.
    pub tree: String,
    /// The size of the task's whole diff.
    pub changed: u32,
    pub added: u64,
    pub removed: u64,
}

/// What an agent is asked to repair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defect {
    Check { job: u32, failure: String },
    Conflict { files: Vec<String> },
    Rejected { output: String },
}

impl Check {
    /// The last check was no pass, whatever has been edited since.
    pub(crate) fn has_failed(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.failure.is_some())
    }
}
