//! The states that people see.

use lanes_proto::v1::CheckState;

use super::World;
use crate::rows::*;

impl World {
    /// The turn that speaks for a task, and the task's state and cause.
    pub fn task_state(&self, task: &Task) -> Ending {
        let standing = self.standing(task);
        match task.expired {
            // What was asked for has not all been done.
            Some(seq) if standing.state == State::Completed => {
                Ending { seq, state: State::Cancelled, cause: Cause::Expired }
            }
            _ => standing,
        }
    }

    /// The same, as far as it rests on the turns that did not expire behind others.
    pub(crate) fn standing(&self, task: &Task) -> Ending {
        let without_cause = |seq, state| Ending { seq, state, cause: Cause::Unspecified };
        if let Some(turn) = self.turns_of(task.id).find(|turn| turn.is_active()) {
            return without_cause(turn.key.seq, self.turn_state(turn));
        }
        let next = self.next_prompt(task).map(|turn| turn.key.seq);
        let last = task.last.map(|last| last.seq);
        match (self.own_activity(task), next) {
            (Some(State::SettingUp), Some(seq)) => return without_cause(seq, State::SettingUp),
            (Some(state), _) => return without_cause(last.unwrap_or(task.turns), state),
            (None, Some(seq)) if self.parked(task.id).next().is_some() => {
                return without_cause(seq, State::WaitingForApproval);
            }
            (None, Some(seq)) => return without_cause(seq, State::Queued),
            (None, None) => {}
        }
        let held = self.turns_of(task.id).next();
        match task.last.filter(|last| last.state != State::Cancelled || held.is_none()) {
            Some(last) if task.settled => last,
            Some(last) => without_cause(last.seq, State::WaitingForChildren),
            // No turn has started, and all are held.
            None => without_cause(held.map_or(0, |turn| turn.key.seq), State::Queued),
        }
    }

    pub fn turn_state(&self, turn: &Turn) -> State {
        let asks = |approval: &Approval| approval.lane().is_some() && approval.lane() == turn.lane;
        match &turn.stage {
            Stage::Queued | Stage::Gated(_) | Stage::Held { .. } => State::Queued,
            Stage::Active { .. } if self.halting(turn).is_some() => State::Interrupting,
            Stage::Active { delivered: false, .. } => State::Starting,
            Stage::Active { .. } if self.pending(turn.key.task).any(asks) => {
                State::WaitingForApproval
            }
            Stage::Active { .. } | Stage::Recording { halt: None, .. } => State::Running,
            Stage::Recording { .. } => State::Interrupting,
            Stage::Ended { outcome, .. } => outcome.state,
        }
    }

    /// What Lanes itself is doing for a task whose agent has no active turn.
    fn own_activity(&self, task: &Task) -> Option<State> {
        let has = |kind| self.has_chore(task.id, kind);
        match self.job_of(task.id) {
            Some(job) if task.needs_setup => job.is_active().then_some(State::SettingUp),
            _ if has(ChoreKind::Undo) => Some(State::Undoing),
            _ if has(ChoreKind::AbortRebase) => Some(State::Landing),
            _ if task.is_landing() => {
                let repairs = self.next_prompt(task).is_some_and(|turn| !turn.is_instruction());
                (!repairs).then_some(State::Landing)
            }
            Some(_) => Some(State::Checking),
            None if has(ChoreKind::WriteRepair) => Some(State::Checking),
            None => (task.is_to_land() && self.is_out_of_work(task)).then_some(State::Landing),
        }
    }

    pub fn check_state(&self, task: &Task) -> CheckState {
        let is_running = self.job_of(task.id).is_some_and(|job| job.kind == TurnKind::Check);
        let may_be_editing = self.active_turn(task.id).is_some();
        match &task.check.last {
            _ if is_running => CheckState::Running,
            None => CheckState::Pending,
            Some(last) if last.stale || may_be_editing => CheckState::Stale,
            Some(last) if last.failure.is_some() => CheckState::Failed,
            Some(_) => CheckState::Passed,
        }
    }
}
