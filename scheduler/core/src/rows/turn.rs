//! A turn: one prompt and its outcome. A set-up or a check is a turn too, called a job: it has a
//! lane of its own, and a number from `FIRST_JOB` up.

use std::collections::BTreeMap;

use lanes_proto::worker;
use serde::{Deserialize, Serialize};

use super::ids::{ApprovalId, EnvironmentRef, LaneId, TurnKey};
use super::usage::Usage;
use super::words::{Cause, State};
use crate::time::Millis;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub key: TurnKey,
    pub kind: TurnKind,
    pub title: String,
    pub stage: Stage,
    pub request: Option<RequestId>,
    pub environment: EnvironmentRef,
    /// It was held for differing from an adapter that cannot be replaced, and may now run in that.
    #[serde(default)]
    pub takes_any_environment: bool,
    pub origin: Origin,
    /// Starts that failed before the prompt was sent.
    pub tries: u32,
    /// It has had its one chance of a lane that is opened ahead of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_anticipated: bool,
    pub lane: Option<LaneId>,
    pub created: Millis,
    pub expires: Option<Millis>,
    pub started: Option<Millis>,
    /// The files as it found them.
    pub tree: Option<String>,
    /// Set if it goes on with an earlier turn, whose kind it then has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<Continuation>,
    /// The continuation that Lanes queued unasked when it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continued_by: Option<u32>,
    /// It has ended, and its prompt is known never to have left.
    #[serde(default)]
    pub was_unsent: bool,
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// Session options to set before its prompt.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// Its words were meant for that turn, so it goes right after it, ahead of the queue. 0 for none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steers: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub took: Option<Took>,
}

/// What a turn that has ended took of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Took {
    /// In bytes.
    pub peak_memory: u64,
    /// In milliseconds.
    pub cpu_time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Continuation {
    /// The turn that has the request, and the last one that worked on it.
    pub first: u32,
    pub previous: u32,
    /// The agent gets the first turn's prompt, and not Lanes' words.
    pub resends: bool,
    /// How many in a row Lanes has queued by itself, this one included.
    pub unasked: u32,
    /// How many of those have followed an outage since the model last answered.
    pub outages: u32,
}

/// Whose words a turn's prompt is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnKind {
    /// A person's, or those of an agent above the task.
    Instruction,
    /// Lanes' own, which tell a parent how its children ended.
    Digest(Vec<News>),
    /// Lanes' own, which tell the agent what is wrong with its work.
    Repair,
    Setup,
    Check,
}

/// A child's settlement, as its parent will hear of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub turn: TurnKey,
    pub name: String,
    pub state: State,
    pub cause: Cause,
    pub reports: Vec<String>,
}

/// What comes before a turn in its trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// W3C trace context.
    pub traceparent: String,
    pub command: Option<Submitter>,
}

/// The process that submitted a turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submitter {
    pub pid: u32,
    pub began: Millis,
}

/// A client's id for a request, and a hash of what was asked under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestId {
    pub id: String,
    pub content: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Queued,
    /// Queued until a person allows what an agent asked to start.
    Gated(ApprovalId),
    /// Queued until a person resumes it.
    Held {
        reason: String,
    },
    Active {
        delivered: bool,
        halt: Option<Halt>,
    },
    /// Its lane is done with it. It ends, and gives up its checkout, once its files are recorded.
    Recording {
        outcome: Outcome,
        at: Millis,
        halt: Option<Halt>,
    },
    Ended {
        outcome: Outcome,
        at: Millis,
    },
}

/// The order that an active turn stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub outcome: Outcome,
    /// Queued turns up to this number were behind it when it was stopped, and will be held.
    pub hold_through: u32,
    /// Its task's children were stopped with it.
    pub cuts_short: bool,
}

/// How a turn ended, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub state: State,
    pub cause: Cause,
    pub detail: String,
    pub stderr_tail: String,
    pub exit_status: Option<i32>,
    /// When the limit or the outage ends, and what the names of the models under it contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reset: Option<Millis>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub models: String,
}

impl Turn {
    pub fn is_active(&self) -> bool {
        matches!(self.stage, Stage::Active { .. } | Stage::Recording { .. })
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.stage, Stage::Recording { .. })
    }

    pub fn is_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended { .. })
    }

    pub fn is_held(&self) -> bool {
        matches!(self.stage, Stage::Held { .. })
    }

    /// Queued, and not held.
    pub fn is_due(&self) -> bool {
        matches!(self.stage, Stage::Queued | Stage::Gated(_))
    }

    pub fn is_queued(&self) -> bool {
        self.is_due() || self.is_held()
    }

    pub fn is_delivered(&self) -> bool {
        matches!(self.stage, Stage::Active { delivered: true, .. } | Stage::Recording { .. })
    }

    pub fn is_digest(&self) -> bool {
        matches!(self.kind, TurnKind::Digest(_))
    }

    pub fn is_instruction(&self) -> bool {
        self.kind == TurnKind::Instruction
    }

    /// Its prompt is what a person or an agent wrote.
    pub fn has_own_words(&self) -> bool {
        self.is_instruction() && self.continues.is_none()
    }

    pub fn is_job(&self) -> bool {
        matches!(self.kind, TurnKind::Setup | TurnKind::Check)
    }

    /// It is being stopped only to give up its lane.
    pub fn is_parking(&self) -> bool {
        self.halt().is_some_and(|halt| halt.outcome.cause == Cause::Parked)
    }

    pub fn halt(&self) -> Option<&Halt> {
        match &self.stage {
            Stage::Active { halt, .. } | Stage::Recording { halt, .. } => halt.as_ref(),
            _ => None,
        }
    }
}

impl Stage {
    /// The order to stop, for a turn that is active.
    pub(crate) fn halt_mut(&mut self) -> Option<&mut Option<Halt>> {
        match self {
            Self::Active { halt, .. } | Self::Recording { halt, .. } => Some(halt),
            _ => None,
        }
    }
}

impl Outcome {
    pub fn new(state: State, cause: Cause, detail: impl Into<String>) -> Self {
        Self { state, cause, detail: detail.into(), ..Self::default() }
    }
}

impl From<worker::Outcome> for Outcome {
    fn from(outcome: worker::Outcome) -> Self {
        Self {
            state: outcome.state().into(),
            cause: outcome.cause().into(),
            detail: outcome.detail,
            stderr_tail: outcome.stderr_tail,
            exit_status: outcome.exit_status,
            reset: outcome.reset_time.map(Into::into),
            models: outcome.models,
        }
    }
}

impl From<Outcome> for worker::Outcome {
    fn from(outcome: Outcome) -> Self {
        let Outcome { state, cause, detail, stderr_tail, exit_status, reset, models } = outcome;
        let (state, cause, reset_time) = (state.into(), cause.into(), reset.map(Into::into));
        Self { state, cause, detail, stderr_tail, exit_status, reset_time, models }
    }
}
