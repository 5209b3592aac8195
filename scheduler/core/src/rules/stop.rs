//! The verbs that stop or drop work.

use lanes_proto::FIRST_JOB;

use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    /// Stops a task's current work and all its descendants'. Returns whether there was any.
    ///
    /// A turn that is named and has ended stops nothing, unless what goes on is its own doing.
    pub(crate) fn interrupt(&mut self, id: TaskId, seq: Option<u32>) -> Result<bool, Refusal> {
        let task = &self.tasks[id];
        let name = task.spec.name.clone();
        match seq {
            Some(seq) if self.queued_continuation(id).is_some_and(|it| it.key.seq == seq) => {}
            Some(seq)
                if seq >= FIRST_JOB && self.job_of(id).is_some_and(|job| job.key.seq == seq) => {}
            Some(seq) if seq >= FIRST_JOB => return Ok(false),
            Some(seq) if seq == 0 || seq > task.turns => {
                return Err(Refusal::NoSuchTurn { task: name, seq });
            }
            Some(seq) if self.turns.get(&id.turn(seq)).is_some_and(Turn::is_queued) => {
                return Err(Refusal::TurnNotStarted { task: name, seq });
            }
            Some(_) if seq != self.current_seq(task) => return Ok(false),
            _ => {}
        }
        let was_to_go_on = self.drop_continuation_and_hold(id);
        let task = &self.tasks[id];
        let digests = self.turn_keys(id, |turn| turn.is_queued() && turn.is_digest());
        let awaits_digest = !digests.is_empty() || (self.is_idle(task) && !task.news.is_empty());
        let delegating = self.has_open_child(task) || awaits_digest;
        let has_queue = self.next_prompt(task).is_some();
        let by_user = Outcome::new(State::Interrupted, Cause::User, "It was interrupted");
        let turns = task.turns;
        let called_off = self.call_off(id) || was_to_go_on;
        let stopped = self.halt(id, by_user, turns);
        if !stopped && !delegating && !called_off {
            return match seq {
                None if has_queue => Err(Refusal::NothingRunning(name)),
                _ => Ok(false),
            };
        }
        self.call_check_off(id);
        self.cancel_turns(&digests, "Its task was interrupted");
        self.tasks.edit(id).news.clear();
        if delegating {
            self.cut_short(id);
        }
        let why = format!("{name}, which it works for, was interrupted");
        for descendant in self.descendants(id) {
            self.stop_descendant(descendant, &why);
        }
        Ok(true)
    }

    /// The turns behind a continuation assumed that its request would be seen through.
    fn drop_continuation_and_hold(&mut self, id: TaskId) -> bool {
        let Some(continuation) = self.queued_continuation(id).and_then(|turn| turn.continues)
        else {
            return false;
        };
        self.hold_for(id, continuation.previous, u32::MAX);
        self.call_continuation_off(id)
    }

    /// Calls off what Lanes itself is doing for a task, or is about to. Returns whether there was any.
    fn call_off(&mut self, id: TaskId) -> bool {
        let repairs = self.turn_keys(id, |turn| turn.is_queued() && turn.kind == TurnKind::Repair);
        let is_checking = (self.job_of(id).is_some() && !self.tasks[id].needs_setup)
            || self.has_chore(id, ChoreKind::WriteRepair)
            || !repairs.is_empty();
        let was_landing = self.call_landing_off(id);
        if is_checking {
            self.call_check_off(id);
            self.cancel_turns(&repairs, "It was called off");
        }
        is_checking || was_landing
    }

    fn stop_descendant(&mut self, id: TaskId, why: &str) {
        let task = &self.tasks[id];
        let between_turns = !self.turns_of(id).any(Turn::is_active) && !task.settled;
        let has_more = between_turns || self.has_open_child(task);
        self.call_off(id);
        self.call_check_off(id);
        self.cancel_turns(&self.turn_keys(id, Turn::is_due), why);
        self.halt(id, Outcome::new(State::Interrupted, Cause::User, why), 0);
        if has_more {
            self.cut_short(id);
        }
        let task = self.tasks.edit(id);
        task.news.clear();
        task.silenced = !task.settled;
    }

    /// Drops one queued turn, or all.
    pub(crate) fn cancel(&mut self, id: TaskId, seq: Option<u32>) -> Result<Vec<TurnKey>, Refusal> {
        let is_meant = |other: u32| seq.is_none_or(|seq| seq == other);
        let keys = self.turn_keys(id, |turn| turn.is_queued() && is_meant(turn.key.seq));
        let task = self.tasks[id].spec.name.clone();
        if let Some(seq) = seq.filter(|&seq| seq > self.tasks[id].turns) {
            return Err(Refusal::NoSuchTurn { task, seq });
        }
        if let Some(continuation) = keys.iter().find_map(|&key| self.turns[key].continues) {
            self.hold_for(id, continuation.previous, u32::MAX);
        }
        self.cancel_turns(&keys, "It was cancelled before it started");
        let called_off = match seq {
            Some(_) => false,
            None if !keys.is_empty() => self.call_landing_off(id),
            None => self.call_off(id),
        };
        match self.active_turn(id).map(|turn| (turn.key.seq, turn.is_job())) {
            Some((_, true)) if called_off => {
                self.halt(
                    id,
                    Outcome::new(State::Interrupted, Cause::User, "It was called off"),
                    0,
                );
            }
            Some((seq, false)) if keys.is_empty() && is_meant(seq) && !called_off => {
                return Err(Refusal::TurnStarted { task, seq });
            }
            _ => {}
        }
        Ok(keys)
    }

    fn cancel_turns(&mut self, keys: &[TurnKey], detail: &str) {
        for &key in keys {
            self.end_turn(key, Outcome::new(State::Cancelled, Cause::User, detail));
        }
    }

    /// Ends a settled task's lane. Its session is free once the lane is gone.
    pub(crate) fn close(&mut self, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        if !task.settled {
            return Err(Refusal::CannotClose(task.spec.name.clone()));
        }
        task.lanes().for_each(|lane| self.retire(lane));
        self.tasks.edit(id).closed = true;
        Ok(())
    }
}
