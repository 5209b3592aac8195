//! All unfinished work, and the steps that every change goes through.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::lane::Vitals;
use super::{
    Approval, ApprovalId, Guest, Lane, LaneId, Millis, Stage, Table, Task, TaskId, Turn, TurnKey,
    Wait,
};

/// Finished rows leave it after each step. A verb needs its task and the task's ancestors loaded.
#[derive(Clone, Debug, Default)]
pub struct World {
    pub tasks: Table<TaskId, Task>,
    pub turns: Table<TurnKey, Turn>,
    pub lanes: Table<LaneId, Lane>,
    pub approvals: Table<ApprovalId, Approval>,
    pub guests: Table<String, Guest>,
    pub counters: Counters,
    pub settings: Settings,
    /// Lanes is shutting down: every lane stops, and no turn starts.
    pub closing: bool,
    pub(super) vitals: BTreeMap<LaneId, Vitals>,
    /// What each task's next turn waits for.
    pub(super) waits: BTreeMap<TaskId, Wait>,
    /// Tasks that look different although no row of theirs changed.
    pub(super) stirred: BTreeSet<TaskId>,
    pub(super) deadline: Option<Millis>,
}

/// The last of each number that was given out. A step that is rolled back only skips some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub lane: u64,
    pub approval: u64,
    pub ticket: u64,
}

/// What the config and the verdicts say about scheduling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub cap: usize,
    /// A harness that is not here may have one adapter.
    pub harness_limits: BTreeMap<String, usize>,
    /// How long a guest may go without a heartbeat; 0 for ever.
    pub stale: u64,
}

/// What a committed step changed.
#[derive(Debug, Default)]
pub struct Changed {
    /// Every task that may look different, or was removed.
    pub tasks: BTreeSet<TaskId>,
    pub removed: Vec<TaskId>,
    pub started: Vec<TurnKey>,
    pub ended: Vec<TurnKey>,
    pub held: Vec<TurnKey>,
    pub asked: Vec<ApprovalId>,
    pub new_lanes: Vec<LaneId>,
    pub gone_lanes: Vec<LaneId>,
}

impl World {
    /// Does all that follows from the state and the time.
    pub fn advance(&mut self, now: Millis) {
        self.deadline = None;
        self.watch_lanes(now);
        self.expire(now);
        self.settle(now);
        self.plan(now);
        self.update_attention();
    }

    /// When [`World::advance`] next has something to do by itself.
    pub fn deadline(&self) -> Option<Millis> {
        self.deadline
    }

    /// Whether `time` has come. If not, the world will be advanced when it does.
    pub(super) fn has_come(&mut self, time: Millis, now: Millis) -> bool {
        if time > now {
            self.deadline = Some(self.deadline.map_or(time, |deadline| deadline.min(time)));
        }
        time <= now
    }

    /// The step is stored.
    pub fn commit(&mut self) -> Changed {
        let mut changed =
            Changed { tasks: std::mem::take(&mut self.stirred), ..Changed::default() };
        for (&id, _, is) in self.tasks.changes() {
            changed.tasks.insert(id);
            changed.removed.extend(is.is_none().then_some(id));
        }
        for (&key, was, is) in self.turns.changes() {
            let became = |test: fn(&Turn) -> bool| {
                (is.is_some_and(test) && !was.is_some_and(test)).then_some(key)
            };
            changed.tasks.insert(key.task);
            changed.started.extend(became(Turn::is_active));
            changed.ended.extend(became(Turn::is_ended));
            changed.held.extend(became(Turn::is_held));
        }
        for (&id, was, is) in self.approvals.changes() {
            changed.tasks.extend(is.map(|approval| approval.turn.task));
            changed
                .asked
                .extend((was.is_none() && is.is_some_and(Approval::is_pending)).then_some(id));
        }
        for (&id, was, is) in self.lanes.changes() {
            changed.tasks.extend(is.or(was).map(|lane| lane.task));
            changed.new_lanes.extend(was.is_none().then_some(id));
            changed.gone_lanes.extend(is.is_none().then_some(id));
        }
        self.tasks.commit();
        self.turns.commit();
        self.lanes.commit();
        self.approvals.commit();
        self.guests.commit();
        changed
    }

    /// The step was refused or could not be stored.
    pub fn roll_back(&mut self) {
        self.tasks.roll_back();
        self.turns.roll_back();
        self.lanes.roll_back();
        self.approvals.roll_back();
        self.guests.roll_back();
    }

    /// Drops from memory what is finished. Call it between steps.
    pub fn evict(&mut self) {
        let ended = self.turns.values().filter(|turn| turn.is_ended()).map(|turn| turn.key);
        ended.collect::<Vec<_>>().iter().for_each(|key| self.turns.evict(key));
        let done = self
            .approvals
            .values()
            .filter(|approval| !approval.is_live())
            .map(|approval| approval.id);
        done.collect::<Vec<_>>().iter().for_each(|id| self.approvals.evict(id));
        let at_rest = self.tasks.values().filter(|task| self.is_at_rest(task)).map(|task| task.id);
        at_rest.collect::<Vec<_>>().iter().for_each(|id| self.tasks.evict(id));
        self.vitals.retain(|lane, _| self.lanes.contains_key(lane));
    }

    /// Whether nothing will happen to the task until someone names it.
    pub fn is_at_rest(&self, task: &Task) -> bool {
        task.settled && task.lane.is_none() && self.turns_of(task.id).next().is_none()
    }

    /// A task's unfinished turns, in order.
    pub fn turns_of(&self, task: TaskId) -> impl Iterator<Item = &Turn> {
        let turns = self.turns.range(task.turn(0)..=task.turn(u32::MAX));
        turns.map(|(_, turn)| turn).filter(|turn| !turn.is_ended())
    }

    pub(super) fn turn_keys(&self, task: TaskId, which: impl Fn(&Turn) -> bool) -> Vec<TurnKey> {
        self.turns_of(task).filter(|turn| which(turn)).map(|turn| turn.key).collect()
    }

    pub fn active_turn(&self, task: TaskId) -> Option<&Turn> {
        self.turns_of(task).find(|turn| turn.is_active())
    }

    /// The queued turn that runs next.
    pub fn next_turn(&self, task: &Task) -> Option<&Turn> {
        let urgent = task.urgent.and_then(|seq| self.turns.get(&task.id.turn(seq)));
        urgent.into_iter().chain(self.turns_of(task.id)).find(|turn| turn.is_due())
    }

    /// Whether a lane may yet be started with the task's environment, for it or for a child.
    pub fn needs_environment(&self, task: &Task) -> bool {
        let at_work = !task.settled || task.lane.is_some_and(|lane| self.works_after_turn(lane));
        let unsent = |turn: &Turn| !matches!(turn.stage, Stage::Active { delivered: true, .. });
        (task.spec.delegate && at_work) || self.turns_of(task.id).any(unsent)
    }

    pub(super) fn go_to_back(&mut self, task: TaskId, now: Millis) {
        self.counters.ticket += 1;
        let task = self.tasks.edit(task);
        (task.ticket, task.waiting_since) = (self.counters.ticket, now);
    }
}
