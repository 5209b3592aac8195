//! The order in which a task's queued turns run.

use super::World;
use crate::rows::{Task, Turn};

impl World {
    /// The queued turn that the agent gets next.
    pub(crate) fn next_prompt(&self, task: &Task) -> Option<&Turn> {
        self.prompt_after(task, &[])
    }

    /// The numbers of the queued turns as they would run, and then of those that are held.
    pub fn queue_of(&self, task: &Task) -> Vec<u32> {
        let mut queue = Vec::new();
        while let Some(next) = self.prompt_after(task, &queue) {
            queue.push(next.key.seq);
        }
        queue.extend(self.turns_of(task.id).filter(|turn| turn.is_held()).map(|turn| turn.key.seq));
        queue
    }

    /// The next once these have run. A landing's repairs go before all else, and then what was cut off.
    fn prompt_after(&self, task: &Task, past: &[u32]) -> Option<&Turn> {
        let is_due = |turn: &Turn| turn.is_due() && !past.contains(&turn.key.seq);
        let repairs = self.turns_of(task.id).filter(|it| task.is_landing() && !it.is_instruction());
        let urgent = task.urgent.and_then(|seq| self.turns.get(&task.id.turn(seq)));
        let ahead = repairs.chain(self.queued_continuation(task.id)).chain(urgent);
        let is_past = |seq| !self.turns.get(&task.id.turn(seq)).is_some_and(is_due);
        let steers = self.turns_of(task.id).filter(|turn| turn.steers.is_some_and(is_past));
        ahead.chain(steers).chain(self.turns_of(task.id)).find(|turn| is_due(turn))
    }
}
