//! All that a step can ask of the world outside.

use lanes_proto::v1::Session;

use crate::command::ListingId;
use crate::product::Product;
use crate::rows::*;
use crate::world::{Directions, ListingFailure};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Follow this lane until it is gone. One that is not new has had its worker started.
    Attend {
        lane: LaneId,
        is_new: bool,
        directions: Directions,
    },
    /// These replace a lane's earlier directions.
    Direct(LaneId, Directions),
    /// The lane's folder is no longer needed.
    Forget(LaneId),
    /// Give up any chore of this task that is under way, do this one, and report `ChoreDone`.
    Begin(Chore),
    DeleteEnvironment(EnvironmentId),
    Announce(Event),
}

/// What watchers, notifications and telemetry hear of.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The task may look different.
    Changed(TaskId),
    /// Any task that waits in line may look different.
    LineChanged,
    /// A pause has changed, or a guest in more than its heartbeat.
    StatusChanged,
    Removed(TaskId),
    Started(TurnKey),
    Ended(Box<Turn>),
    Held(TurnKey),
    Asked(ApprovalId),
    ChoreEnded(ChoreKey, Box<Result<Product, String>>),
    /// The task's check has its last word: no repair follows.
    Checked(TaskId),
    /// The task has landed, or failed to.
    LandingEnded(TaskId),
    /// A pause has begun, or has another reason now.
    Paused(Scope),
    Spent(Spending),
    /// The task has reached a bound of its own. With none, the daily total is spent.
    OverBudget(Option<TaskId>),
    Listed(ListingId, Result<Vec<Session>, ListingFailure>),
}

impl Event {
    /// The one task that may look different for it.
    pub fn task(&self) -> Option<TaskId> {
        match self {
            Self::Changed(task) | Self::Removed(task) => Some(*task),
            Self::ChoreEnded(key, _) => Some(key.task),
            _ => None,
        }
    }

    /// What this chore came to, if that is the event.
    pub fn product_of(&self, chore: ChoreKey) -> Option<&Result<Product, String>> {
        match self {
            Self::ChoreEnded(key, result) if *key == chore => Some(result),
            _ => None,
        }
    }

    /// The turn that has ended, unless it is a job.
    pub fn ended(&self) -> Option<&Turn> {
        match self {
            Self::Ended(turn) if !turn.is_job() => Some(turn),
            _ => None,
        }
    }
}
