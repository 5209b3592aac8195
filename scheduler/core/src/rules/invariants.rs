//! What must be true of the world between steps. Only tests ask, since it looks at every row.

use std::collections::BTreeSet;

use crate::rows::*;
use crate::world::{Wait, World};

impl World {
    /// The first rule that is broken, if any.
    pub fn broken_rule(&self) -> Option<String> {
        for task in self.tasks.values() {
            let turns = self.turns_of(task.id).chain(self.job_of(task.id));
            let active: Vec<_> = turns.filter(|turn| turn.is_active()).collect();
            let is_owed_digest = self.is_ready_for_digest(task);
            let next = self.next_turn(task).filter(|_| active.is_empty());
            let is_own =
                |lane| self.lanes.get(&lane).is_some_and(|lane| lane.task == Some(task.id));
            let is_in_place = |turn: &&Turn| match turn.is_recording() {
                true => self.has_chore(task.id, ChoreKind::SnapshotAfter),
                false => turn.lane.is_some() && turn.lane == task.lane_for(turn),
            };
            let rules = [
                (active.len() <= 1, "has two active turns"),
                (active.iter().all(is_in_place), "has an active turn outside its lane"),
                (task.lanes().all(is_own), "names a lane that is not its own"),
                (
                    task.settled == (self.is_out_of_work(task) && !task.is_to_land()),
                    "is settled with work to do, or unsettled without",
                ),
                (
                    !is_owed_digest || self.has_chore(task.id, ChoreKind::WriteDigest),
                    "is owed a digest that nobody writes",
                ),
                (
                    next.is_none_or(|turn| self.wait(task, turn) != Wait::Storage),
                    "could start, and was passed over",
                ),
                (self.is_indexed(task.id), "is out of date in the index"),
            ];
            if let Some((_, broken)) = rules.iter().find(|(holds, _)| !holds) {
                return Some(format!("{} {broken}", task.name()));
            }
        }
        let leases = self.guests.values().filter(|guest| guest.lease);
        let mut held: BTreeSet<_> = leases.map(|guest| &*guest.project).collect();
        for lane in self.lanes.values() {
            let Some(id) = lane.task else { continue };
            let Some(task) =
                self.tasks.get(&id).filter(|task| task.lanes().any(|own| own == lane.id))
            else {
                return Some(format!("lane {} is not its task's lane", lane.id));
            };
            if self.lane_turn(lane).is_some() && task.hold().is_some_and(|root| !held.insert(root))
            {
                return Some(format!("{} runs in a checkout that another holds", task.name()));
            }
        }
        None
    }
}
