//! Requests that wait for a person.

use lanes_proto::Word;
use lanes_proto::v1::{ApprovalState, Cause, Choice, Decision, State, ToolCall};
use serde::{Deserialize, Serialize};

use super::{ApprovalId, LaneId, Millis, Outcome, Refusal, Stage, TaskId, TurnKey, World};
use crate::refuse;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    /// The turn that asked.
    pub turn: TurnKey,
    pub subject: Subject,
    pub tool: ToolCall,
    pub options: Vec<String>,
    #[serde(default)]
    pub choices: Vec<Choice>,
    pub chosen: Option<Choice>,
    pub state: ApprovalState,
    pub decision: Decision,
    pub created: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// An agent's permission request. It is `open` until the worker has no more use for an answer.
    Request { lane: LaneId, ask: u64, open: bool },
    /// A child's turn that would be freer than its parent.
    Child(TurnKey),
}

impl Approval {
    pub fn is_pending(&self) -> bool {
        self.state == ApprovalState::Pending
    }

    /// Whether the scheduler still has something to do with it.
    pub fn is_live(&self) -> bool {
        self.is_pending() || matches!(self.subject, Subject::Request { open: true, .. })
    }

    pub fn lane(&self) -> Option<LaneId> {
        match self.subject {
            Subject::Request { lane, .. } => Some(lane),
            Subject::Child(_) => None,
        }
    }
}

impl World {
    pub fn pending(&self, task: TaskId) -> impl Iterator<Item = &Approval> {
        self.approvals
            .values()
            .filter(move |approval| approval.turn.task == task && approval.is_pending())
    }

    pub(super) fn ask(
        &mut self,
        turn: TurnKey,
        subject: Subject,
        tool: ToolCall,
        options: Vec<String>,
        mut choices: Vec<Choice>,
        now: Millis,
    ) -> ApprovalId {
        if choices.is_empty() {
            let plain = |kind: &String| Choice {
                id: kind.clone(),
                name: kind.replace('_', " "),
                kind: kind.clone(),
                ..Choice::default()
            };
            choices = options.iter().map(plain).collect();
        }
        self.counters.approval += 1;
        let id = ApprovalId(self.counters.approval);
        let (state, decision) = (ApprovalState::Pending, Decision::Unspecified);
        self.approvals.insert(
            id,
            Approval {
                id,
                turn,
                subject,
                tool,
                options,
                choices,
                chosen: None,
                state,
                decision,
                created: now,
            },
        );
        id
    }

    pub fn answer(
        &mut self,
        id: ApprovalId,
        decision: Decision,
        option: &str,
        now: Millis,
    ) -> Result<(), Refusal> {
        let approval = &self.approvals[id];
        let offers = |kind: &str| approval.options.iter().any(|option| option == kind);
        let names = || {
            approval
                .choices
                .iter()
                .map(|choice| format!("`{}`", choice.name))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let named = approval.choices.iter().find(|choice| choice.id == option).or_else(|| {
            approval.choices.iter().find(|choice| choice.name.eq_ignore_ascii_case(option))
        });
        let named = named.filter(|_| !option.is_empty()).cloned();
        let decision = match decision {
            _ if !option.is_empty() => match named.as_ref().map(|choice| choice.kind.as_str()) {
                Some("allow_once") => Decision::Allow,
                Some("allow_always") => Decision::AllowAlways,
                Some(_) => Decision::Deny,
                None => {
                    refuse!(Invalid, "approval {id} has no option `{option}`; it has {}", names())
                }
            },
            Decision::Unspecified => refuse!(Invalid, "an answer needs a decision"),
            // Narrower than what was given is always safe.
            Decision::AllowAlways if !offers("allow_always") => Decision::Allow,
            decision => decision,
        };
        match approval.state {
            ApprovalState::Pending => {}
            ApprovalState::Expired => {
                refuse!(WrongState, "approval {id} has expired: the agent no longer waits for it")
            }
            _ if approval.decision == decision => return Ok(()),
            state => refuse!(WrongState, "approval {id} was already {}", state.word()),
        }
        if decision == Decision::Allow && !offers("allow_once") {
            let instead = if offers("allow_always") {
                "add --always to grant it for good, or deny it"
            } else {
                "deny it"
            };
            refuse!(
                WrongState,
                "the agent offers no way to allow approval {id} just once; {instead}"
            );
        }
        let kind = match decision {
            Decision::Allow => "allow_once",
            Decision::AllowAlways => "allow_always",
            Decision::Deny | Decision::Unspecified => "reject_once",
        };
        let plain =
            approval.choices.iter().find(|choice| choice.kind == kind && !choice.by_name_only);
        let chosen = named.or(plain.cloned());
        if chosen.is_none() && decision != Decision::Deny {
            refuse!(WrongState, "approval {id} is a choice; name one with --option: {}", names());
        }
        let approval = self.approvals.edit(id);
        approval.chosen = chosen;
        approval.decision = decision;
        approval.state =
            if decision == Decision::Deny { ApprovalState::Denied } else { ApprovalState::Allowed };
        match (approval.subject, decision) {
            (Subject::Request { .. }, _) => {}
            (Subject::Child(turn), Decision::Deny) => {
                self.end_turn(
                    turn,
                    Outcome::new(State::Cancelled, Cause::Denied, "A person denied it"),
                    now,
                );
            }
            (Subject::Child(turn), _) => {
                self.turns.edit(turn).stage = Stage::Queued { not_before: now }
            }
        }
        Ok(())
    }

    /// Those approvals take no answer any more, and none that they have is passed on.
    pub(super) fn expire_approvals(&mut self, which: impl Fn(&Approval) -> bool) {
        let live = self.approvals.values().filter(|approval| approval.is_live() && which(approval));
        for id in live.map(|approval| approval.id).collect::<Vec<_>>() {
            let approval = self.approvals.edit(id);
            if approval.is_pending() {
                approval.state = ApprovalState::Expired;
            }
            if let Subject::Request { open, .. } = &mut approval.subject {
                *open = false;
            }
        }
    }
}
