//! What a person can do with a task as it stands.

use lanes_proto::v1::{Action, WaitingFor};

use super::World;
use crate::rows::*;

impl World {
    /// `state` is the task's, and `waiting_for` that of the turn that speaks for the task.
    pub fn actions(
        &self,
        task: &Task,
        state: State,
        waiting_for: WaitingFor,
    ) -> impl Iterator<Item = Action> {
        let active = self.active_turn(task.id);
        let goes_on = task.lane.is_some_and(|lane| self.works_after_turn(lane));
        let is_idle = task.settled && !goes_on;
        let has_files = is_idle && task.has_started();
        let can_stop = active.is_some()
            || goes_on
            || matches!(state, State::Checking | State::Landing | State::WaitingForChildren);
        let fell_short = task.shortfall().is_some_and(|it| it.cause != Cause::SetupFailed);
        let may_land = task.has_own_worktree() && (task.has_started() || !task.settled);
        let is_exclusive = task.spec.checkout == Checkout::Exclusive;
        let has_turn = |which: fn(&Turn) -> bool| self.turns_of(task.id).any(which);
        let all = [
            (Action::Answer, self.pending(task.id).next().is_some()),
            (Action::Steer, has_turn(Turn::is_active)),
            (Action::Interrupt, can_stop),
            (Action::Retry, is_idle && fell_short && !task.workspace.is_released()),
            (Action::Resume, has_turn(Turn::is_held)),
            (Action::ResumeHarness, waiting_for == WaitingFor::Limit),
            (Action::Share, waiting_for == WaitingFor::Checkout && is_exclusive),
            (Action::Land, may_land && !task.is_to_land()),
            (Action::Cancel, has_turn(Turn::is_queued) || task.is_to_land() && !task.is_landing()),
            (Action::Check, has_files && task.spec.commands.check.is_some()),
            (Action::Undo, has_files && task.takes_snapshots()),
            (Action::HandOff, is_idle),
            (Action::Close, is_idle && !task.closed),
            (Action::Remove, is_idle),
        ];
        all.into_iter().filter_map(|(action, applies)| applies.then_some(action))
    }
}
