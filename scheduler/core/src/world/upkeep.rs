//! Keeps the index true, and memory small, at the cost of what a step touched.

use std::collections::BTreeSet;

use super::World;
use super::index::Entry;
use super::line::Claim;
use crate::rows::*;

impl World {
    /// The tasks that anything in this step concerned.
    pub(crate) fn touched_tasks(&self) -> BTreeSet<TaskId> {
        let mut tasks = self.looks_changed.clone();
        tasks.extend(self.tasks.touched());
        tasks.extend(self.turns.touched().map(|key| key.task));
        tasks.extend(self.chores.touched().map(|key| key.task));
        let approvals = self.approvals.touched().filter_map(|id| self.approvals.get(id));
        tasks.extend(approvals.map(|approval| approval.turn.task));
        tasks
    }

    pub(crate) fn reindex(&mut self) {
        for task in self.touched_tasks() {
            self.index.update(task, self.entry(task), self.now.uptime);
        }
        for session in self.guests.touched() {
            match self.guests.get(session).is_some_and(|guest| guest.lease) {
                true => self.leases.insert(session.clone()),
                false => self.leases.remove(session),
            };
        }
    }

    pub(crate) fn is_indexed(&self, task: TaskId) -> bool {
        self.index.holds(task, &self.entry(task))
    }

    fn entry(&self, id: TaskId) -> Entry {
        let environments = self.chores_of(id).filter_map(|chore| chore.environment).collect();
        let mut entry = Entry { environments, ..Entry::default() };
        let Some(task) = self.tasks.get(&id) else { return entry };
        entry.environments.extend(task.environment.file.filter(|_| self.needs_environment(task)));
        let lane = task.lane.and_then(|lane| self.lanes.get(&lane));
        let unopened = lane.filter(|lane| lane.first_turn == 0 && lane.agent.is_none());
        let ahead = unopened.map(|lane| lane.environment).or(task.reload);
        entry.environments.extend(ahead.and_then(|environment| environment.file));
        // A turn that runs may yet need a continuation.
        let may_go_on = !task.spec.runs_commands;
        for turn in self.turns_of(id).filter(|turn| may_go_on || !turn.is_delivered()) {
            entry.environments.extend(turn.environment.file);
            entry.due_turns += usize::from(turn.is_due());
            entry.held_turns += usize::from(turn.is_held());
        }
        let queued = self.turns_of(id).filter(|turn| turn.is_queued());
        entry.expiry = queued.filter_map(|turn| turn.expires).min();
        entry.awaiting = task.awaiting.iter().copied().collect();
        if let ([earlier], Some(_)) = (&entry.awaiting[..], self.next_turn(task)) {
            entry.follows = Some((*earlier, (task.ticket, id)));
        }
        let job = self.job_of(id).filter(|job| !job.is_delivered());
        entry.environments.extend(job.and_then(|job| job.environment.file));
        if let Some(landing) = task.landing.as_ref().filter(|landing| landing.is_open()) {
            entry.landing = Some(landing.ticket);
            entry.environments.extend(landing.environment);
        }
        entry.holds = self.laneless_holds(task);
        let ready = self.next_turn(task).filter(|turn| self.own_wait(task, turn).is_none());
        entry.claim = ready.filter(|turn| task.lane_for(turn).is_none()).map(|turn| Claim {
            position: (task.ticket, id),
            route: task.route_for(turn),
            checkout: task.hold().map(str::to_owned),
        });
        entry
    }

    /// What git does for a task must not meet another task's edits, nor must a parked turn.
    fn laneless_holds(&self, task: &Task) -> Vec<String> {
        let has = |kind| self.has_chore(task.id, kind);
        let mut holds = Vec::new();
        let is_landing = task.is_landing() && !task.repairs_for_landing();
        if is_landing || has(ChoreKind::Undo) || has(ChoreKind::AbortRebase) {
            holds.extend(task.spec.root.clone());
        } else if has(ChoreKind::SnapshotAfter)
            || has(ChoreKind::WriteRepair)
            || self.is_parked(task)
        {
            holds.extend(task.hold().map(str::to_owned));
        }
        if let Some(LandingStage::Moving(candidate)) = task.landing_stage() {
            holds.extend(candidate.checkout.clone().filter(|_| has(ChoreKind::MoveTarget)));
        }
        holds
    }

    pub(crate) fn roll_back(&mut self) {
        self.tasks.roll_back();
        self.turns.roll_back();
        self.lanes.roll_back();
        self.approvals.roll_back();
        self.chores.roll_back();
        self.guests.roll_back();
        self.probes.roll_back();
        self.pauses.roll_back();
        self.quotas.roll_back();
        self.offers.roll_back();
        self.spendings.clear();
        self.listings.roll_back();
        self.finished_chore = None;
        self.trust = None;
        self.reindex();
    }

    /// Ends a step, and drops from memory what is finished.
    pub(crate) fn commit(&mut self) {
        let touched = self.touched_tasks();
        self.tasks.commit(|_| false);
        self.turns.commit(Turn::is_ended);
        self.lanes.commit(|_| false);
        self.approvals.commit(|approval| !approval.is_live());
        self.chores.commit(|_| false);
        self.guests.commit(|_| false);
        self.probes.commit(|_| false);
        self.pauses.commit(|_| false);
        self.quotas.commit(|_| false);
        self.offers.commit(|_| false);
        self.day = Day { ends: self.now.midnight, usage: self.usage_today(self.now) };
        self.spendings.clear();
        self.listings.commit(|state| state.answer.is_some());
        for id in touched {
            if self.tasks.get(&id).is_some_and(|task| self.is_at_rest(task)) {
                self.tasks.evict(&id);
                self.index.update(id, self.entry(id), self.now.uptime);
            }
        }
        self.vitals.retain(|lane, _| self.lanes.contains_key(lane));
        self.prompts.clear();
        self.trust = None;
        self.finished_chore = None;
        self.looks_changed.clear();
        self.line_changed = false;
    }
}
