//! What a task's worktree still needs, and what happened to it behind the agent's back.

use serde::{Deserialize, Serialize};

use super::approval::{Choice, Tool};
use super::ids::TaskId;
use super::offer::{Filled, Question};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workspace {
    #[default]
    Ready,
    /// It gets its base and its copied files when the task starts.
    Unprepared(Base),
    /// It was given up on landing. The next turn makes it anew, at the same path, since harnesses
    /// find a session by its directory.
    Released { target: String },
}

/// What a worktree starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    /// The commit that it was made at.
    AsItIs,
    Revision(String),
    Task(TaskId),
}

/// What the agent is told with its prompts, until one of them completes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// Only the first few `files` are kept.
    Undone {
        to: u32,
        files: Vec<String>,
        more: usize,
    },
    Landed {
        into: String,
    },
    /// Its conversation began in another directory.
    Forked,
    /// A question that its turn was parked on. With nothing `filled`, it was skipped.
    Answered {
        question: Question,
        filled: Option<Vec<Filled>>,
    },
    /// A request that its turn was parked on.
    Decided {
        tool: Box<Tool>,
        allowed: Option<Choice>,
    },
}

impl Notice {
    /// Such a one goes with one continuation only.
    pub fn is_answer(&self) -> bool {
        matches!(self, Self::Answered { .. } | Self::Decided { .. })
    }
}

impl Workspace {
    pub fn is_released(&self) -> bool {
        matches!(self, Self::Released { .. })
    }

    /// Nothing if it is ready.
    pub(crate) fn base(&self) -> Option<Base> {
        match self {
            Self::Ready => None,
            Self::Unprepared(base) => Some(base.clone()),
            Self::Released { target } => Some(Base::Revision(target.clone())),
        }
    }
}
