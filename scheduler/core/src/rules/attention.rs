//! The one rule for whether a task needs a person.

use crate::rows::*;
use crate::world::World;

impl World {
    /// A person has opened or answered the task, when `seq` was the turn that it spoke of.
    pub(crate) fn mark_seen(&mut self, id: TaskId, seq: Option<u32>) {
        if seq.is_none_or(|seq| seq == self.task_state(&self.tasks[id]).seq) {
            self.tasks.edit(id).unseen_failure = false;
        }
    }

    pub(crate) fn update_attention(&mut self) {
        for id in self.touched_tasks() {
            let Some(task) = self.tasks.get(&id) else { continue };
            let attention = if self.pending(id).next().is_some() {
                Attention::Approval
            } else if self.turns_of(id).any(Turn::is_held) {
                Attention::Held
            } else if !task.unseen_failure {
                Attention::Unspecified
            } else if task.did_not_land() {
                Attention::NotLanded
            } else if task.last_completed() && task.fails_check() {
                Attention::CheckFailed
            } else {
                Attention::Failed
            };
            if task.attention != attention {
                self.tasks.edit(id).attention = attention;
            }
        }
    }
}
