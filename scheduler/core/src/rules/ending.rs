//! Ending and holding turns, and ending lanes.

use crate::rows::*;
use crate::world::World;

impl World {
    /// The one place where a turn becomes final.
    pub(crate) fn end_turn(&mut self, key: TurnKey, outcome: Outcome) {
        self.end_turn_at(key, outcome, self.now.wall);
    }

    pub(crate) fn end_turn_at(&mut self, key: TurnKey, outcome: Outcome, at: crate::time::Millis) {
        let ending = Ending { seq: key.seq, state: outcome.state, cause: outcome.cause };
        let was = std::mem::replace(&mut self.turns.edit(key).stage, Stage::Ended { outcome, at });
        let task = self.tasks.edit(key.task);
        task.updated = at;
        let by_a_person = ending.cause == Cause::User
            || (ending.state, ending.cause) == (State::Cancelled, Cause::Denied);
        task.unseen_failure |= ending.state != State::Completed && !by_a_person;
        let Stage::Active { halt, .. } = was else {
            if task.last.is_none_or(|last| last.state == State::Cancelled) {
                task.last = Some(ending);
            }
            if let Stage::Gated(approval) = was {
                self.expire_approvals(|other| other.id == approval);
            }
            return;
        };
        task.last = Some(ending);
        self.go_to_back(key.task);
        if halt.as_ref().is_some_and(|halt| halt.cuts_short) {
            self.cut_short(key.task);
        }
        if ending.state != State::Completed {
            let through = halt.map_or(u32::MAX, |halt| halt.hold_through);
            self.hold(
                key.task,
                |seq| seq <= through,
                &format!("turn {} did not complete", key.seq),
            );
        }
    }

    /// Holds some of a task's queued turns, by number. A gated turn already waits for a person.
    pub(crate) fn hold(&mut self, task: TaskId, which: impl Fn(u32) -> bool, reason: &str) {
        for key in self.turn_keys(task, |turn| turn.stage == Stage::Queued && which(turn.key.seq)) {
            self.turns.edit(key).stage = Stage::Held { reason: reason.to_owned() };
        }
    }

    /// Holds the queued turns that would have run after this one.
    pub(crate) fn hold_behind(&mut self, key: TurnKey, reason: &str) {
        let urgent = self.tasks[key.task].urgent;
        let is_behind = |seq| match urgent {
            Some(urgent) if urgent == key.seq => seq != key.seq,
            _ => seq > key.seq && Some(seq) != urgent,
        };
        self.hold(key.task, is_behind, reason);
    }

    pub(crate) fn go_to_back(&mut self, task: TaskId) {
        self.counters.ticket += 1;
        self.tasks.edit(task).ticket = self.counters.ticket;
    }

    /// A task that is stopped with work still to do must not read as completed, even if its turn does.
    pub(crate) fn cut_short(&mut self, id: TaskId) {
        if let Some(key) = self.active_turn(id).map(|turn| turn.key) {
            if let Stage::Active { halt: Some(halt), .. } = &mut self.turns.edit(key).stage {
                halt.cuts_short = true;
            }
            return;
        }
        let task = self.tasks.edit(id);
        if let Some(last) = task.last.filter(|last| last.state == State::Completed) {
            task.last = Some(Ending { state: State::Interrupted, cause: Cause::User, ..last });
            let note = format!("Interrupted after turn {}, with work still to do", last.seq);
            task.note(note, self.now.wall);
        }
    }

    /// Stops the active turn, or the agent's work after its turn. Returns whether there was either.
    pub(crate) fn halt(&mut self, id: TaskId, outcome: Outcome, hold_through: u32) -> bool {
        let Some(lane) = self.tasks[id].lane else { return false };
        if let Some(key) = self.active_turn(id).map(|turn| turn.key) {
            if let Stage::Active { halt, .. } = &mut self.turns.edit(key).stage {
                // The first reason stands, and a later stop can only hold more.
                let halt = halt.get_or_insert(Halt { outcome, hold_through, cuts_short: false });
                halt.hold_through = halt.hold_through.max(hold_through);
            }
            self.expire_approvals(|approval| approval.lane() == Some(lane));
            return true;
        }
        let working = self.works_after_turn(lane);
        if working && !self.lanes[lane].stopping {
            let note = format!("Stopped the agent's work after its turn. {}", outcome.detail);
            self.tasks.edit(id).note(note, self.now.wall);
            self.retire(lane);
        }
        working
    }

    pub(crate) fn retire(&mut self, lane: LaneId) {
        self.lanes.edit(lane).stopping = true;
        self.expire_approvals(|approval| approval.lane() == Some(lane));
    }

    /// Those approvals take no answer any more, and none that they have is passed on.
    pub(crate) fn expire_approvals(&mut self, which: impl Fn(&Approval) -> bool) {
        let live = self.approvals.values().filter(|approval| approval.is_live() && which(approval));
        for id in live.map(|approval| approval.id).collect::<Vec<_>>() {
            let approval = self.approvals.edit(id);
            if approval.is_pending() {
                approval.state = ApprovalState::Expired;
            }
            if let AskKind::Permission { open, .. } = &mut approval.kind {
                *open = false;
            }
        }
    }
}
