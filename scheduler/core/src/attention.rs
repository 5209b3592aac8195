//! The one rule for whether a task needs a person.

use std::collections::BTreeSet;

use lanes_proto::v1::Attention;

use crate::{TaskId, Turn, World};

impl World {
    /// A person has opened the task, when `seq` was the turn that it spoke of.
    pub fn mark_seen(&mut self, id: TaskId, seq: Option<u32>) {
        if seq.is_none_or(|seq| seq == self.task_state(&self.tasks[id]).0) {
            self.tasks.edit(id).unseen_failure = false;
        }
    }

    /// Brings `attention` up to date for the tasks that this step touched.
    pub(crate) fn update_attention(&mut self) {
        let mut touched: BTreeSet<_> = self.tasks.changes().map(|(&id, ..)| id).collect();
        touched.extend(self.turns.changes().map(|(key, ..)| key.task));
        touched.extend(self.approvals.changes().filter_map(|(_, _, is)| Some(is?.turn.task)));
        for id in touched {
            let Some(task) = self.tasks.get(&id) else { continue };
            let attention = if self.pending(id).next().is_some() {
                Attention::Approval
            } else if self.turns_of(id).any(Turn::is_held) {
                Attention::Held
            } else if task.unseen_failure && !task.spec.listing {
                Attention::Failed
            } else {
                Attention::Unspecified
            };
            self.tasks.edit(id).attention = attention;
        }
    }
}
