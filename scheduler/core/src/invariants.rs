//! What must be true of the world between steps.

use std::collections::BTreeSet;

use super::{Turn, World};

impl World {
    /// The first rule that is broken, if any.
    pub fn broken_rule(&self) -> Option<String> {
        for task in self.tasks.values() {
            let active: Vec<_> = self.turns_of(task.id).filter(|turn| turn.is_active()).collect();
            let idle = self.turns_of(task.id).all(Turn::is_held) && !self.has_open_child(task);
            let in_line = active.is_empty() && self.next_turn(task).is_some() && !self.closing;
            let rules = [
                (active.len() <= 1, "has two active turns"),
                (
                    active.iter().all(|turn| turn.lane.is_some() && turn.lane == task.lane),
                    "has an active turn outside its lane",
                ),
                (
                    task.lane.is_none_or(|lane| {
                        self.lanes.get(&lane).is_some_and(|lane| lane.task == task.id)
                    }),
                    "names a lane that is not its own",
                ),
                (task.settled == idle, "is settled with work to do, or unsettled without"),
                (!task.settled || task.news.is_empty(), "is settled with a digest owed"),
                (!in_line || self.waits.contains_key(&task.id), "waits for nothing"),
            ];
            if let Some((_, broken)) = rules.iter().find(|(holds, _)| !holds) {
                return Some(format!("{} {broken}", task.name()));
            }
        }
        let mut held: BTreeSet<_> =
            self.guests.values().filter(|guest| guest.lease).map(|guest| &*guest.project).collect();
        for lane in self.lanes.values() {
            let Some(task) = self.tasks.get(&lane.task).filter(|task| task.lane == Some(lane.id))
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
