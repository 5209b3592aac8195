//! The verbs that stop, hold back or drop work.

use lanes_proto::v1::{Cause, Checkout, State};

use super::task::Last;
use super::turn::Halt;
use super::{Millis, Outcome, Refusal, Stage, TaskId, Turn, TurnKey, World};
use crate::refuse;

impl World {
    /// Stops a task's current work and all its descendants'. Returns whether there was any.
    ///
    /// A turn that is named and has ended stops nothing, unless what goes on is its own doing.
    pub fn interrupt(
        &mut self,
        id: TaskId,
        seq: Option<u32>,
        now: Millis,
    ) -> Result<bool, Refusal> {
        let (task, active) = (&self.tasks[id], self.active_turn(id).map(|turn| turn.key.seq));
        let name = task.name();
        let current = active.or(task.last.map(|last| last.seq));
        match seq {
            Some(seq) if seq == 0 || seq > task.turns => {
                refuse!(NotFound, "{name} has no turn {seq}")
            }
            Some(seq) if self.turns.get(&id.turn(seq)).is_some_and(Turn::is_queued) => {
                refuse!(
                    WrongState,
                    "turn {seq} of {name} has not started; drop it with `lanes cancel {name} --turn {seq}`"
                )
            }
            Some(seq) if Some(seq) != current => return Ok(false),
            _ => {}
        }
        let (through, by_user) =
            (task.turns, Outcome::new(State::Interrupted, Cause::User, "It was interrupted"));
        let for_ancestor = format!("{name}, which it works for, was interrupted");
        let digests = self.turn_keys(id, |turn| turn.is_queued() && !turn.digest.is_empty());
        let delegating = self.has_open_child(task) || !digests.is_empty();
        let stopped = self.halt(id, by_user, through, now);
        if !stopped && !delegating {
            let task = &self.tasks[id];
            if seq.is_none() && self.next_turn(task).is_some() {
                let name = task.name();
                refuse!(
                    WrongState,
                    "{name} has no running turn; drop its queued turns with `lanes cancel {name}`"
                );
            }
            return Ok(false);
        }
        self.cancel_turns(&digests, "Its task was interrupted", now);
        self.tasks.edit(id).news.clear();
        if delegating {
            self.cut_short(id, now);
        }
        for child in self.descendants(id) {
            let task = &self.tasks[child];
            let between_turns = self.active_turn(child).is_none() && !task.settled;
            let has_more = between_turns || self.has_open_child(task);
            self.cancel_turns(&self.turn_keys(child, Turn::is_due), &for_ancestor, now);
            self.halt(child, Outcome::new(State::Interrupted, Cause::User, &for_ancestor), 0, now);
            if has_more {
                self.cut_short(child, now);
            }
            let child = self.tasks.edit(child);
            child.news.clear();
            child.silenced = !child.settled;
        }
        Ok(true)
    }

    /// A task that is stopped with work still to do must not read as completed, even if its turn does.
    pub(super) fn cut_short(&mut self, id: TaskId, now: Millis) {
        if let Some(key) = self.active_turn(id).map(|turn| turn.key) {
            if let Stage::Active { halt: Some(halt), .. } = &mut self.turns.edit(key).stage {
                halt.cuts_short = true;
            }
            return;
        }
        let task = self.tasks.edit(id);
        if let Some(last) = task.last.filter(|last| last.state == State::Completed) {
            task.last = Some(Last { state: State::Interrupted, cause: Cause::User, ..last });
            task.note(format!("Interrupted after turn {}, with work still to do", last.seq), now);
        }
    }

    /// Stops the active turn, or the agent's work after its turn. Returns whether there was either.
    pub(super) fn halt(
        &mut self,
        id: TaskId,
        outcome: Outcome,
        hold_through: u32,
        now: Millis,
    ) -> bool {
        let Some(lane) = self.tasks[id].lane else { return false };
        if let Some(key) = self.active_turn(id).map(|turn| turn.key) {
            if let Stage::Active { halt, .. } = &mut self.turns.edit(key).stage {
                // The first reason stands, and a later wish can only hold more.
                let halt = halt.get_or_insert(Halt { outcome, hold_through, cuts_short: false });
                halt.hold_through = halt.hold_through.max(hold_through);
            }
            self.expire_approvals(|approval| approval.lane() == Some(lane));
            return true;
        }
        let working = self.works_after_turn(lane);
        if working && !self.lanes[lane].stopping {
            self.tasks
                .edit(id)
                .note(format!("Stopped the agent's work after its turn. {}", outcome.detail), now);
            self.retire(lane);
        }
        working
    }

    /// Releases a task's held turns.
    pub fn resume(&mut self, id: TaskId, now: Millis) -> Result<Vec<TurnKey>, Refusal> {
        let held = self.turn_keys(id, Turn::is_held);
        if !held.is_empty() && self.turns_of(id).all(Turn::is_held) {
            self.await_again(id)?;
            self.go_to_back(id, now);
            let task = self.tasks.edit(id);
            (task.closed, task.updated) = (false, now);
        }
        self.mark_seen(id, None);
        for &key in &held {
            self.turns.edit(key).stage = Stage::Queued { not_before: Millis(0) };
        }
        Ok(held)
    }

    /// Drops one queued turn, or all.
    pub fn cancel(
        &mut self,
        id: TaskId,
        seq: Option<u32>,
        now: Millis,
    ) -> Result<Vec<TurnKey>, Refusal> {
        let keys = self
            .turn_keys(id, |turn| turn.is_queued() && seq.is_none_or(|seq| seq == turn.key.seq));
        let (task, active) = (&self.tasks[id], self.active_turn(id).map(|turn| turn.key.seq));
        let name = task.name();
        match (seq, active) {
            _ if !keys.is_empty() => {}
            (Some(seq), _) if seq > task.turns => refuse!(NotFound, "{name} has no turn {seq}"),
            (_, Some(active)) if seq.is_none_or(|seq| seq == active) => {
                refuse!(
                    WrongState,
                    "turn {active} of {name} has started; stop it with `lanes interrupt {name}`"
                )
            }
            _ => {}
        }
        self.mark_seen(id, None);
        self.cancel_turns(&keys, "It was cancelled before it started", now);
        Ok(keys)
    }

    fn cancel_turns(&mut self, keys: &[TurnKey], detail: &str, now: Millis) {
        for &key in keys {
            self.end_turn(key, Outcome::new(State::Cancelled, Cause::User, detail), now);
        }
    }

    pub fn share(&mut self, id: TaskId) {
        if self.tasks[id].hold().is_some() {
            self.tasks.edit(id).spec.checkout = Checkout::Shared;
        }
    }

    /// Ends a settled task's lane. Its session is free once the lane is gone.
    pub fn close(&mut self, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        if !task.settled {
            let name = task.name();
            refuse!(
                WrongState,
                "{name} still has work to do; `lanes wait {name}`, or end it with `lanes interrupt {name}` and `lanes cancel {name}`"
            );
        }
        if let Some(lane) = task.lane {
            self.retire(lane);
        }
        self.mark_seen(id, None);
        self.tasks.edit(id).closed = true;
        Ok(())
    }

    /// Deletes a closed task whose lane is gone, with its held turns.
    pub fn remove(&mut self, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        if !task.settled || task.lane.is_some() {
            refuse!(WrongState, "{} was given new work while it was being removed", task.name());
        }
        if let Some(parent) = task.spec.parent.filter(|parent| self.tasks.contains_key(parent)) {
            self.tasks.edit(parent).children.retain(|&child| child != id);
        }
        self.delete(id);
        Ok(())
    }

    /// Gives up a listing. Its row goes now if it has no lane, and otherwise at the next start.
    pub fn drop_listing(&mut self, id: TaskId, now: Millis) {
        if self.tasks[id].lane.is_some() {
            self.cancel_turns(&self.turn_keys(id, Turn::is_queued), "Nobody waits for it", now);
            self.halt(
                id,
                Outcome::new(State::Interrupted, Cause::User, "Nobody waits for it"),
                0,
                now,
            );
        } else {
            self.delete(id);
        }
    }

    pub fn drop_listings(&mut self, now: Millis) {
        let listings = self.tasks.values().filter(|task| task.spec.listing);
        for id in listings.map(|task| task.id).collect::<Vec<_>>() {
            self.drop_listing(id, now);
        }
    }

    fn delete(&mut self, id: TaskId) {
        for key in self.turn_keys(id, |_| true) {
            self.turns.remove(key);
        }
        self.tasks.remove(id);
    }

    /// Cancels queued turns whose time is up, and ends leases that lost their heartbeat.
    pub(super) fn expire(&mut self, now: Millis) {
        let mortal = self
            .turns
            .values()
            .filter_map(|turn| Some((turn.key, turn.expires.filter(|_| turn.is_queued())?)));
        for (key, expires) in mortal.collect::<Vec<_>>() {
            if self.has_come(expires, now) {
                self.end_turn(
                    key,
                    Outcome::new(
                        State::Cancelled,
                        Cause::Expired,
                        "Its --ttl ran out in the queue",
                    ),
                    now,
                );
            }
        }
        self.lapse_leases(now);
    }
}
