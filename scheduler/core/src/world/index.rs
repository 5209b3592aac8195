//! What would otherwise take a walk through all unfinished work. It is derived from the rows, one
//! task at a time, so a step costs only what it touched.

use std::collections::{BTreeMap, BTreeSet};

use super::line::{Claim, Line, Position};
use crate::rows::{EnvironmentId, TaskId};
use crate::time::{Millis, Uptime};

/// One task's part in the index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// Set while only a new lane and its checkout stand between it and its next turn.
    pub claim: Option<Claim>,
    pub awaiting: Vec<TaskId>,
    /// Set while it awaits one task only, and has a turn to run then.
    pub follows: Option<(TaskId, Position)>,
    /// When the first of its queued turns expires.
    pub expiry: Option<Millis>,
    pub environments: BTreeSet<EnvironmentId>,
    pub due_turns: usize,
    pub held_turns: usize,
    /// The checkouts that it holds with no lane at work in them.
    pub holds: Vec<String>,
    /// The ticket of its landing, while that is open.
    pub landing: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Index {
    entries: BTreeMap<TaskId, Entry>,
    pub line: Line,
    /// When each task in line joined it.
    pub joined: BTreeMap<TaskId, Uptime>,
    /// Each task that is awaited, with one that awaits it.
    awaited: BTreeSet<(TaskId, TaskId)>,
    followers: BTreeSet<(TaskId, Position)>,
    pub expiries: BTreeSet<(Millis, TaskId)>,
    /// How many tasks need each environment.
    pub environments: BTreeMap<EnvironmentId, usize>,
    /// Those that a task has stopped needing since this was last emptied.
    pub released: BTreeSet<EnvironmentId>,
    pub due_turns: usize,
    pub held_turns: usize,
    pub checkouts: BTreeMap<TaskId, Vec<String>>,
    pub landings: BTreeSet<Position>,
}

impl Index {
    pub fn update(&mut self, task: TaskId, entry: Entry, now: Uptime) {
        if self.holds(task, &entry) {
            return;
        }
        if let Some(old) = self.entries.remove(&task) {
            self.subtract(task, old);
        }
        match entry.claim {
            Some(_) => _ = self.joined.entry(task).or_insert(now),
            None => _ = self.joined.remove(&task),
        }
        if entry != Entry::default() {
            self.add(task, entry);
        }
    }

    pub fn holds(&self, task: TaskId, entry: &Entry) -> bool {
        self.entries.get(&task).map_or(*entry == Entry::default(), |known| known == entry)
    }

    /// The tasks that run after this one.
    pub fn awaiting(&self, task: TaskId) -> Vec<TaskId> {
        let pairs = self.awaited.range((task, TaskId(0))..=(task, TaskId(u64::MAX)));
        pairs.map(|&(_, later)| later).collect()
    }

    /// The first in line of those that wait for this task alone.
    pub fn follower(&self, task: TaskId) -> Option<Position> {
        let &(earlier, position) = self.followers.range((task, (0, TaskId(0)))..).next()?;
        (earlier == task).then_some(position)
    }

    fn add(&mut self, task: TaskId, entry: Entry) {
        entry.claim.iter().for_each(|claim| self.line.join(claim));
        self.awaited.extend(entry.awaiting.iter().map(|&earlier| (earlier, task)));
        self.followers.extend(entry.follows);
        self.expiries.extend(entry.expiry.map(|time| (time, task)));
        for &environment in &entry.environments {
            *self.environments.entry(environment).or_default() += 1;
        }
        self.due_turns += entry.due_turns;
        self.held_turns += entry.held_turns;
        if !entry.holds.is_empty() {
            self.checkouts.insert(task, entry.holds.clone());
        }
        self.landings.extend(entry.landing.map(|ticket| (ticket, task)));
        self.entries.insert(task, entry);
    }

    fn subtract(&mut self, task: TaskId, entry: Entry) {
        entry.claim.iter().for_each(|claim| self.line.leave(claim));
        for earlier in entry.awaiting {
            self.awaited.remove(&(earlier, task));
        }
        if let Some(follower) = entry.follows {
            self.followers.remove(&follower);
        }
        if let Some(time) = entry.expiry {
            self.expiries.remove(&(time, task));
        }
        for environment in entry.environments {
            let users = self.environments.entry(environment).or_insert(1);
            *users -= 1;
            if *users == 0 {
                self.environments.remove(&environment);
                self.released.insert(environment);
            }
        }
        self.due_turns -= entry.due_turns;
        self.held_turns -= entry.held_turns;
        self.checkouts.remove(&task);
        if let Some(ticket) = entry.landing {
            self.landings.remove(&(ticket, task));
        }
    }
}
