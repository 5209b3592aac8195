//! The database and the journals: all that outlives a crash.

use std::collections::BTreeMap;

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
    counters: Counters,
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
            || world.guests.changes().next().is_some()
    }

    pub fn save(&mut self, world: &World) {
        write(&mut self.tasks, &world.tasks);
        write(&mut self.turns, &world.turns);
        write(&mut self.lanes, &world.lanes);
        write(&mut self.approvals, &world.approvals);
        write(&mut self.guests, &world.guests);
        for (removed, ..) in world.tasks.changes().filter(|(_, _, is)| is.is_none()) {
            self.turns.retain(|key, _| key.task != *removed);
            self.approvals.retain(|_, approval| approval.turn.task != *removed);
        }
        self.counters = world.counters;
    }

    /// All unfinished work, chosen as `Store::load` chooses it.
    pub fn load(&self) -> World {
        let mut world = World::default();
        read(&self.turns, &mut world.turns, |turn| !turn.is_ended());
        read(&self.lanes, &mut world.lanes, |_| true);
        read(&self.approvals, &mut world.approvals, Approval::is_live);
        read(&self.guests, &mut world.guests, |_| true);
        read(&self.tasks, &mut world.tasks, |task| {
            !task.settled || task.lane.is_some() || self.open_turns(task.id).next().is_some()
        });
        let ticket = world.tasks.values().map(|task| task.ticket).max().unwrap_or(0);
        world.counters = Counters { ticket, ..self.counters };
        world
    }

    /// Brings a task and its ancestors into memory.
    pub fn load_task(&self, world: &mut World, id: TaskId) -> Result<(), Refusal> {
        let task = self.tasks.get(&id).ok_or_else(|| Refused::NotFound.because("no such task"))?;
        if !world.tasks.contains_key(&id) {
            world.tasks.load(id, task.clone());
        }
        task.spec.parent.map_or(Ok(()), |parent| self.load_task(world, parent))
    }

    /// Whether all that is in memory is stored.
    pub fn holds(&self, world: &World) -> bool {
        world.tasks.iter().all(|(id, task)| self.tasks.get(id) == Some(task))
            && world.turns.iter().all(|(key, turn)| self.turns.get(key) == Some(turn))
            && world.approvals.iter().all(|(id, approval)| self.approvals.get(id) == Some(approval))
            && *world.lanes == self.lanes
            && *world.guests == self.guests
    }

    pub fn open_turns(&self, task: TaskId) -> impl Iterator<Item = &Turn> {
        let turns = self.turns.range(task.turn(0)..=task.turn(u32::MAX));
        turns.map(|(_, turn)| turn).filter(|turn| !turn.is_ended())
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

fn read<K: Ord + Clone, V: Clone + PartialEq>(
    rows: &BTreeMap<K, V>,
    table: &mut Table<K, V>,
    which: impl Fn(&V) -> bool,
) {
    let rows = rows.iter().filter(|(_, row)| which(row));
    rows.for_each(|(key, row)| table.load(key.clone(), row.clone()));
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
        let records: Vec<_> =
            facts.map(|fact| Record { fact: Some(fact.clone()), ..Record::default() }).collect();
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
