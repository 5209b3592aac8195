//! A turn: one prompt and its outcome.

use lanes_proto::v1::{Cause, State};
use lanes_proto::worker;
use serde::{Deserialize, Serialize};

use super::{ApprovalId, LaneId, Millis, News, TurnKey, World};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub key: TurnKey,
    pub title: String,
    pub stage: Stage,
    pub request: Option<Request>,
    /// What a digest tells. Empty for any other turn.
    pub digest: Vec<News>,
    #[serde(default)]
    pub origin: Origin,
    /// Starts that failed before the prompt was sent.
    pub tries: u32,
    pub lane: Option<LaneId>,
    pub created: Millis,
    pub expires: Option<Millis>,
    pub started: Option<Millis>,
}

/// What comes before a turn in its trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// W3C trace context.
    pub traceparent: String,
    pub command: Option<Command>,
}

/// The `lanes` process that submitted a turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub pid: u32,
    pub began: Millis,
}

/// A request id, and a hash of what was asked under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub content: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Queued {
        not_before: Millis,
    },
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
    Ended {
        outcome: Outcome,
        at: Millis,
    },
}

/// The wish that an active turn stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub outcome: Outcome,
    /// Queued turns up to this number were behind it when it was stopped, and will be held.
    pub hold_through: u32,
    /// Its task's children were stopped with it.
    pub cuts_short: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub state: State,
    pub cause: Cause,
    pub detail: String,
    pub stderr_tail: String,
    pub exit_status: Option<i32>,
}

impl Turn {
    pub fn is_active(&self) -> bool {
        matches!(self.stage, Stage::Active { .. })
    }

    pub fn is_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended { .. })
    }

    pub fn is_held(&self) -> bool {
        matches!(self.stage, Stage::Held { .. })
    }

    /// Queued, and not held.
    pub fn is_due(&self) -> bool {
        matches!(self.stage, Stage::Queued { .. } | Stage::Gated(_))
    }

    pub fn is_queued(&self) -> bool {
        self.is_due() || self.is_held()
    }

    pub fn is_delivered(&self) -> bool {
        matches!(self.stage, Stage::Active { delivered: true, .. })
    }

    pub fn halt(&self) -> Option<&Halt> {
        match &self.stage {
            Stage::Active { halt, .. } => halt.as_ref(),
            _ => None,
        }
    }
}

impl Outcome {
    pub fn new(state: State, cause: Cause, detail: impl Into<String>) -> Self {
        Self { state, cause, detail: detail.into(), stderr_tail: String::new(), exit_status: None }
    }
}

impl From<worker::Outcome> for Outcome {
    fn from(outcome: worker::Outcome) -> Self {
        let (state, cause) = (outcome.state(), outcome.cause());
        Self {
            state,
            cause,
            detail: outcome.detail,
            stderr_tail: outcome.stderr_tail,
            exit_status: outcome.exit_status,
        }
    }
}

impl From<Outcome> for worker::Outcome {
    fn from(Outcome { state, cause, detail, stderr_tail, exit_status }: Outcome) -> Self {
        Self { state: state.into(), cause: cause.into(), detail, stderr_tail, exit_status }
    }
}

impl World {
    /// The one place where a turn becomes final.
    pub(super) fn end_turn(&mut self, key: TurnKey, outcome: Outcome, at: Millis) {
        let last = super::task::Last { seq: key.seq, state: outcome.state, cause: outcome.cause };
        let turn = self.turns.edit(key);
        let hold_through = turn.halt().map_or(u32::MAX, |halt| halt.hold_through);
        let cuts_short = turn.halt().is_some_and(|halt| halt.cuts_short);
        match std::mem::replace(&mut turn.stage, Stage::Ended { outcome, at }) {
            Stage::Active { .. } => {
                self.tasks.edit(key.task).last = Some(last);
                self.go_to_back(key.task, at);
                if cuts_short {
                    self.cut_short(key.task, at);
                }
                if last.state != State::Completed {
                    self.hold(
                        key.task,
                        hold_through,
                        &format!("turn {} did not complete", key.seq),
                    );
                }
            }
            stage => {
                if let Stage::Gated(approval) = stage {
                    self.expire_approvals(|other| other.id == approval);
                }
                let task = self.tasks.edit(key.task);
                if task.last.is_none_or(|last| last.state == State::Cancelled) {
                    task.last = Some(last);
                }
            }
        }
        let task = self.tasks.edit(key.task);
        task.updated = at;
        if task.last == Some(last) || last.cause == Cause::Expired {
            task.unseen_failure = last.state != State::Completed && last.cause != Cause::User;
        }
    }

    /// Holds a task's queued turns up to a number. A gated turn already waits for a person.
    pub(super) fn hold(&mut self, task: super::TaskId, through: u32, reason: &str) {
        let behind =
            |turn: &Turn| matches!(turn.stage, Stage::Queued { .. }) && turn.key.seq <= through;
        for key in self.turn_keys(task, behind) {
            self.turns.edit(key).stage = Stage::Held { reason: reason.to_owned() };
        }
    }
}
