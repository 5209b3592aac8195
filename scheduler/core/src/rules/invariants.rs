//! What must be true of the world between steps. Only tests ask, since it looks at every row.

use std::collections::BTreeSet;

use crate::rows::*;
use crate::world::{Wait, World};

impl World {
    /// The first rule that is broken, if any.
    pub fn broken_rule(&self) -> Option<String> {
        for task in self.tasks.values() {
            let active: Vec<_> = self.turns_of(task.id).filter(|turn| turn.is_active()).collect();
            let is_idle = self.is_idle(task);
            let is_owed_digest = is_idle && !task.news.is_empty();
            let next = self.next_turn(task).filter(|_| active.is_empty());
            let own_lane = task.lane.map(|lane| self.lanes.get(&lane).and_then(|lane| lane.task));
            let rules = [
                (active.len() <= 1, "has two active turns"),
                (
                    active.iter().all(|turn| turn.lane.is_some() && turn.lane == task.lane),
                    "has an active turn outside its lane",
                ),
                (own_lane.is_none_or(|it| it == Some(task.id)), "names a lane that is not its own"),
                (
                    task.settled == (is_idle && !is_owed_digest),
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
            let Some(task) = self.tasks.get(&id).filter(|task| task.lane == Some(lane.id)) else {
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
