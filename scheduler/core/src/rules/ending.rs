//! Ending and holding turns, and ending lanes.

use crate::rows::*;
use crate::time::Millis;
use crate::world::World;

impl World {
    pub(crate) fn end_turn(&mut self, key: TurnKey, outcome: Outcome) {
        self.end_turn_at(key, outcome, self.now.wall);
    }

    /// A turn whose files were recorded before it ends only when they have been again.
    pub(crate) fn end_turn_at(&mut self, key: TurnKey, outcome: Outcome, at: Millis) {
        self.close_steers(key);
        if self.turns[key].is_active() {
            self.chores.remove(key.task.chore(ChoreKind::Look));
        }
        let is_served = self.is_served(&self.turns[key]);
        let turn = self.turns.edit(key);
        turn.was_unsent = !turn.is_delivered();
        if let Some(continuation) = turn.continues.as_mut().filter(|_| is_served) {
            continuation.outages = 0;
        }
        let turn = turn.clone();
        self.learn_of_provider(&turn, &outcome);
        if let Some(lane) = turn.lane.filter(|_| turn.is_job()) {
            self.retire(lane);
        }
        // A total says how many turns are missing from it.
        let asked_a_model =
            !turn.was_unsent && !self.tasks[key.task].route_for(&turn).runs_commands;
        if asked_a_model && turn.usage.is_unknown() {
            self.enter_in_ledger(key, turn.usage);
        }
        if turn.tree.is_none() {
            return self.finish_turn(turn, outcome, at, None);
        }
        self.turns.edit(key).stage = Stage::Recording { outcome, at, halt: turn.halt().cloned() };
        let work = Work::SnapshotAfter { seq: key.seq, is_setup: turn.kind == TurnKind::Setup };
        self.add_chore(Chore { task: key.task, work, environment: None });
    }

    pub(crate) fn recorded(&mut self, key: TurnKey, files: Option<Files>) {
        let turn = self.turns[key].clone();
        if let Stage::Recording { outcome, at, .. } = turn.stage.clone() {
            self.finish_turn(turn, outcome, at, files);
        }
    }

    /// The one place where a turn becomes final. `turn` is as it was until now.
    fn finish_turn(&mut self, turn: Turn, outcome: Outcome, at: Millis, files: Option<Files>) {
        let key = turn.key;
        // It may have been stopped for good since its worker was told to park it.
        let halt = turn.halt().filter(|_| outcome.cause == Cause::Parked);
        let outcome = halt.map_or(outcome, |halt| halt.outcome.clone());
        let is_called_off = turn.continues.is_some() && outcome.state == State::Cancelled;
        if is_called_off || (turn.is_parking() && outcome.cause != Cause::Parked) {
            self.unpark(key.task);
        }
        self.turns.edit(key).stage = Stage::Ended { outcome: outcome.clone(), at };
        let has_completed = outcome.state == State::Completed;
        self.take_outcome(turn, outcome, at, files);
        self.pass_steers_on(key, has_completed);
    }

    /// What a turn's end means for its task.
    fn take_outcome(&mut self, turn: Turn, outcome: Outcome, at: Millis, files: Option<Files>) {
        let TurnKey { task: id, seq } = turn.key;
        let after = files.as_ref().map(|files| files.tree.clone());
        let task = self.tasks.edit(id);
        task.updated = at;
        if turn.is_active() {
            task.see(files);
        }
        if turn.is_job() {
            return self.job_ended(&turn, &outcome, after.as_deref());
        }
        let ending = Ending { seq, state: outcome.state, cause: outcome.cause };
        if self.continue_unasked(&turn, ending.cause) {
            self.tasks.edit(id).last = Some(ending);
            return self.work_ended(&turn, after.as_deref());
        }
        let task = self.tasks.edit(id);
        let by_a_person = ending.cause == Cause::User
            || (ending.state, ending.cause) == (State::Cancelled, Cause::Denied);
        task.unseen_failure |= ending.state != State::Completed && !by_a_person;
        if ending.state == State::Cancelled {
            return self.never_ran(&turn, ending);
        }
        task.last = Some(ending);
        if turn.halt().is_some_and(|halt| halt.cuts_short) {
            self.cut_short(id);
        }
        if ending.state != State::Completed {
            let through = turn.halt().map_or(u32::MAX, |halt| halt.hold_through);
            self.hold_for(id, seq, through);
        }
        self.work_ended(&turn, after.as_deref());
        // It keeps its place for its check, or another task's edits could come between.
        let task = &self.tasks[id];
        if !task.check.due || self.next_prompt(task).is_some() {
            self.go_to_back(id);
        }
    }

    fn never_ran(&mut self, turn: &Turn, ending: Ending) {
        let task = self.tasks.edit(turn.key.task);
        if task.last.is_none_or(|last| last.state == State::Cancelled) {
            task.last = Some(ending);
        } else if let Some(last) = task.last.as_mut().filter(|_| turn.continues.is_some()) {
            (last.state, last.cause) = (State::Interrupted, Cause::User);
        }
        if let Stage::Gated(approval) = turn.stage {
            self.expire_approvals(|other| other.id == approval);
        }
        if turn.kind == TurnKind::Repair {
            self.call_landing_off(turn.key.task);
        }
    }

    /// Holds some of a task's queued turns, by number. A gated turn already waits for a person, and
    /// neither a repair nor a continuation assumes that the turns before it completed.
    pub(crate) fn hold(&mut self, task: TaskId, which: impl Fn(u32) -> bool, reason: &str) {
        let may_be_held = |turn: &Turn| {
            turn.stage == Stage::Queued && turn.kind != TurnKind::Repair && turn.continues.is_none()
        };
        for key in self.turn_keys(task, |turn| may_be_held(turn) && which(turn.key.seq)) {
            self.turns.edit(key).stage = Stage::Held { reason: reason.to_owned() };
        }
    }

    /// Holds the queued turns up to `through`, since turn `failed` did not complete.
    pub(crate) fn hold_for(&mut self, task: TaskId, failed: u32, through: u32) {
        self.hold(task, |seq| seq <= through, &format!("turn {failed} did not complete"));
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
        if let Some(&key) = self.turn_keys(id, Turn::is_active).first() {
            if let Some(Some(halt)) = self.turns.edit(key).stage.halt_mut() {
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
        if let Some((key, lane)) = self.active_turn(id).map(|turn| (turn.key, turn.lane)) {
            let was_parking = self.turns[key].is_parking();
            if was_parking {
                self.unpark(id);
            }
            if let Some(halt) = self.turns.edit(key).stage.halt_mut() {
                // The first reason stands, unless it was to park, and a later stop can only hold more.
                halt.take_if(|_| was_parking);
                let halt = halt.get_or_insert(Halt {
                    outcome: outcome.clone(),
                    hold_through,
                    cuts_short: false,
                });
                halt.hold_through = halt.hold_through.max(hold_through);
            }
            self.expire_approvals(|approval| lane.is_some() && approval.lane() == lane);
            if lane != self.tasks[id].lane || self.turns[key].is_recording() {
                self.stop_work_after_turn(id, &outcome);
            }
            return true;
        }
        self.stop_work_after_turn(id, &outcome)
    }

    pub(crate) fn stop_work_after_turn(&mut self, id: TaskId, outcome: &Outcome) -> bool {
        let Some(lane) = self.tasks[id].lane else { return false };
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
            if approval.is_pending() || !approval.secrets.0.is_empty() {
                approval.state = ApprovalState::Expired;
            }
            if let AskKind::Permission { open, .. } = &mut approval.kind {
                *open = false;
            }
            approval.secrets = Secrets::default();
        }
    }
}
