//! The database and the journals: all that outlives a crash.

use std::collections::{BTreeMap, BTreeSet};

use lane_shared::journal::must_outlive_power_cut;
use lanes_core::*;
use lanes_proto::worker::{Record, record::Fact};

use super::Mishap;

/// Holds only what the tables reported as changed, as `Store` does.
#[derive(Default)]
pub struct Disk {
    pub tasks: BTreeMap<TaskId, Task>,
    pub turns: BTreeMap<TurnKey, Turn>,
    pub lanes: BTreeMap<LaneId, Lane>,
    pub approvals: BTreeMap<ApprovalId, Approval>,
    pub guests: BTreeMap<String, Guest>,
    pub chores: BTreeMap<ChoreKey, Chore>,
    pub pauses: BTreeMap<Scope, Pause>,
    day: Day,
    counters: Counters,
    /// The files beside the database.
    pub environments: BTreeSet<EnvironmentId>,
    pub snapshots: BTreeSet<TaskId>,
    /// No worker can be started before this time.
    pub programs_missing_until: u64,
    /// What strikes a commit, after this many have gone well.
    pub doom: Option<(u64, Mishap)>,
    pub full_until: u64,
}

impl Disk {
    pub fn is_behind(world: &World) -> bool {
        world.tasks.changes().next().is_some()
            || world.turns.changes().next().is_some()
            || world.lanes.changes().next().is_some()
            || world.approvals.changes().next().is_some()
            || world.chores.changes().next().is_some()
            || world.guests.changes().next().is_some()
            || world.pauses.changes().next().is_some()
    }

    pub fn save(&mut self, world: &World, now: Now) {
        self.day = Day { ends: now.midnight, usage: world.usage_today(now) };
        write(&mut self.pauses, &world.pauses);
        write(&mut self.tasks, &world.tasks);
        write(&mut self.turns, &world.turns);
        write(&mut self.lanes, &world.lanes);
        write(&mut self.approvals, &world.approvals);
        self.approvals.values_mut().for_each(|approval| approval.secrets = Secrets::default());
        write(&mut self.chores, &world.chores);
        write(&mut self.guests, &world.guests);
        for (removed, ..) in world.tasks.changes().filter(|(_, _, is)| is.is_none()) {
            self.turns.retain(|key, _| key.task != *removed);
            self.approvals.retain(|_, approval| approval.turn.task != *removed);
        }
        self.counters = world.counters;
    }

    /// Chosen as the store chooses it.
    pub fn unfinished(&self) -> Unfinished {
        Unfinished {
            tasks: rows(&self.tasks, |task| {
                !task.settled || task.has_lane() || self.open_turns(task.id).next().is_some()
            }),
            turns: rows(&self.turns, |turn| !turn.is_ended()),
            lanes: rows(&self.lanes, |_| true),
            approvals: rows(&self.approvals, Approval::is_live),
            chores: rows(&self.chores, |_| true),
            guests: rows(&self.guests, |_| true),
            probes: Vec::new(),
            pauses: rows(&self.pauses, |_| true),
            quotas: Vec::new(),
            offers: Vec::new(),
            day: self.day,
            peaks: Vec::new(),
            last_lane: self.counters.lane,
            last_approval: self.counters.approval,
            last_port_range: self.counters.port_range,
        }
    }

    /// Whether all that is in memory is stored.
    pub fn holds(&self, world: &World) -> bool {
        world.tasks.iter().all(|(id, task)| self.tasks.get(id) == Some(task))
            && world.turns.iter().all(|(key, turn)| self.turns.get(key) == Some(turn))
            && world.approvals.iter().all(|(id, approval)| {
                self.approvals.get(id)
                    == Some(&Approval { secrets: Secrets::default(), ..approval.clone() })
            })
            && *world.lanes == self.lanes
            && *world.chores == self.chores
            && *world.guests == self.guests
            && *world.pauses == self.pauses
    }

    pub fn open_turns(&self, task: TaskId) -> impl Iterator<Item = &Turn> {
        let turns = self.turns.range(task.turn(0)..=task.turn(u32::MAX));
        turns.map(|(_, turn)| turn).filter(|turn| !turn.is_ended())
    }

    fn ids(&self, which: impl Fn(&Task) -> bool) -> Vec<TaskId> {
        self.tasks.values().filter(|task| which(task)).map(|task| task.id).collect()
    }

    pub fn active_turn(&self, task: TaskId) -> Option<TurnKey> {
        self.open_turns(task).find(|turn| turn.is_active()).map(|turn| turn.key)
    }

    /// A task and its descendants, children first.
    pub fn tree(&self, id: TaskId) -> Vec<TaskId> {
        self.tasks[&id].children.iter().flat_map(|&child| self.tree(child)).chain([id]).collect()
    }
}

fn write<K: Ord + Clone, V: Clone + PartialEq>(rows: &mut BTreeMap<K, V>, table: &Table<K, V>) {
    for (key, _, row) in table.changes() {
        match row {
            Some(row) => rows.insert(key.clone(), row.clone()),
            None => rows.remove(key),
        };
    }
}

fn rows<K, V: Clone>(rows: &BTreeMap<K, V>, which: impl Fn(&V) -> bool) -> Vec<V> {
    rows.values().filter(|row| which(row)).cloned().collect()
}

impl History for Disk {
    fn task(&self, id: TaskId) -> Result<Option<Task>, Refusal> {
        Ok(self.tasks.get(&id).cloned())
    }

    fn turn(&self, key: TurnKey) -> Result<Option<Turn>, Refusal> {
        Ok(self.turns.get(&key).cloned())
    }

    fn approval(&self, id: ApprovalId) -> Result<Option<Approval>, Refusal> {
        Ok(self.approvals.get(&id).cloned())
    }

    fn named(&self, name: &str) -> Result<Option<TaskId>, Refusal> {
        Ok(self.ids(|task| task.name() == name).pop())
    }

    fn with_prefix(&self, prefix: &str) -> Result<Vec<TaskId>, Refusal> {
        Ok(self.ids(|task| task.id.to_string().starts_with(prefix)))
    }

    fn with_session(&self, harness: &str, session: &str) -> Result<Vec<Task>, Refusal> {
        Ok(rows(&self.tasks, |it| {
            it.spec.harness == harness && it.session.as_deref() == Some(session)
        }))
    }

    fn requested(&self, id: &str) -> Result<Option<Turn>, Refusal> {
        Ok(rows(&self.turns, |turn| turn.request.as_ref().is_some_and(|it| it.id == id)).pop())
    }

    fn first_in(&self, root: &str) -> Result<Option<TaskId>, Refusal> {
        Ok(self.tasks_under(root)?.first().copied())
    }

    fn tasks_under(&self, root: &str) -> Result<Vec<TaskId>, Refusal> {
        let mut tasks = self.ids(|task| task.spec.root.as_deref() == Some(root));
        tasks.sort_by_key(|id| self.tasks[id].created);
        Ok(tasks)
    }

    fn settled_since(&self, time: Millis) -> Result<Vec<Task>, Refusal> {
        Ok(rows(&self.tasks, |task| task.settled && task.updated > time))
    }
}

/// A cursor counts records.
#[derive(Default)]
pub struct Journal {
    pub unwritten: Vec<Fact>,
    pub written: Vec<Fact>,
    synced: usize,
    torn: bool,
}

impl Journal {
    pub fn flush(&mut self) {
        let sync = self.unwritten.iter().any(must_outlive_power_cut);
        self.written.append(&mut self.unwritten);
        if sync {
            self.synced = self.written.len();
        }
    }

    pub fn read(&self, from: u64) -> Excerpt {
        let facts = self.written.iter().skip(from as usize);
        let abilities = vec![Ability::Environment.into(), Ability::Conversation.into()];
        let records: Vec<_> = facts
            .map(|fact| Record { fact: Some(fact.clone()), abilities: abilities.clone() })
            .collect();
        Excerpt { from, to: from + records.len() as u64, records, torn: self.torn }
    }

    /// Loses some of what was not synced. Returns whether that leaves half a record.
    pub fn cut_power(&mut self, dice: &mut fastrand::Rng) -> bool {
        let kept = dice.usize(self.synced..=self.written.len());
        self.torn |= kept < self.written.len() && dice.bool();
        self.written.truncate(kept);
        self.torn
    }
}
