//! What a queued turn can wait for.

use crate::rows::{ApprovalId, Pause, TaskId};
use crate::time::Millis;

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// For a person, and why.
    Held(String),
    /// An earlier turn of its task, and the approval that this waits for.
    Turn {
        seq: u32,
        approval: Option<ApprovalId>,
    },
    /// A person's leave to be freer than the agent that sent it.
    Gate(ApprovalId),
    /// The answer to what the turn that it continues was parked on.
    Answer(ApprovalId),
    /// The tasks that it runs after.
    After,
    Worktree,
    /// Git is at work on its files.
    Git,
    /// Its task's landing.
    Landing,
    /// The moment after a start that failed.
    Restart,
    Paused(Box<Pause>),
    /// The daily total is spent until then.
    Tomorrow(Millis),
    Checkout {
        holder: Holder,
        approval: Option<ApprovalId>,
    },
    /// A place under the cap.
    Lane(Occupants),
    /// A place under its harness's limit.
    Harness(Occupants),
    /// Room on the machine. The figures change too often to be part of it: see `World::shortage`.
    Memory,
    Disk,
    /// Another lane is ending to make room.
    Vacating,
    /// Its own lane is ending, and the session will load in a new one.
    Reloading,
    /// Its agent is still at work after its last turn.
    Agent,
    /// No worker can be started, for this reason.
    Obstacle(String),
    Shutdown,
    /// It could start, if that could be stored.
    Storage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Occupants {
    /// Empty for a turn far back in line, which would otherwise change whenever any turn ends.
    pub tasks: Vec<TaskId>,
    /// The oldest approval that one of them waits for.
    pub approval: Option<ApprovalId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Task(TaskId),
    Guest(String),
}

impl Wait {
    /// When it ends by itself, where that is known.
    pub fn end(&self) -> Option<Millis> {
        match self {
            Self::Paused(pause) => pause.end(),
            Self::Tomorrow(midnight) => Some(*midnight),
            _ => None,
        }
    }
}
