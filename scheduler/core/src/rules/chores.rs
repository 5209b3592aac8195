//! Beginning slow work, and taking its results.

use crate::effect::Effect;
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    /// The next chore of each task that has none under way. One that was dropped counts as none.
    pub(crate) fn begin_chores(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for task in self.touched_tasks() {
            let running = self.running_chores.get(&task).map(|&kind| task.chore(kind));
            let finished = self.finished_chore.as_ref().map(|(key, _)| *key);
            if running.is_some_and(|key| self.chores.contains_key(&key) && Some(key) != finished) {
                continue;
            }
            let next = self.chores_of(task).next().cloned();
            match &next {
                Some(chore) => self.running_chores.insert(task, chore.key().kind),
                None => self.running_chores.remove(&task),
            };
            effects.extend(next.map(Effect::Begin));
        }
        effects
    }

    pub(crate) fn chore_done(
        &mut self,
        history: &dyn History,
        key: ChoreKey,
        result: Result<String, String>,
    ) -> Result<(), Refusal> {
        let Some(chore) = self.chores.get(&key).cloned() else { return Ok(()) };
        let id = key.task;
        self.finished_chore = Some((key, result.clone().err()));
        match (chore.work, result) {
            // What fails to make a worktree leaves none of it.
            (Work::MakeWorktree { .. }, Err(_)) => return self.withdraw(history, id, false),
            (Work::TakeBaseline { .. }, result) => {
                self.load(history, id)?;
                let began = self.active_turn(id).and_then(|turn| turn.started);
                let taken = Baseline::Taken(began.unwrap_or(self.now.wall));
                self.tasks.edit(id).baseline =
                    Some(result.map_or_else(Baseline::Failed, |_| taken));
            }
            (Work::ImportBaseline { .. }, Ok(_)) if self.load(history, id).is_ok() => {
                let task = self.tasks.edit(id);
                if let Some(Baseline::InRepository(time)) = task.baseline {
                    task.baseline = Some(Baseline::Taken(time));
                }
            }
            (Work::WriteDigest { news, .. }, Ok(text)) => {
                // If more has happened meanwhile, settling has another written.
                let task = self.tasks.get(&id);
                if task.is_some_and(|task| self.is_idle(task) && task.news == news) {
                    self.wake(id, text);
                }
            }
            _ => {}
        }
        self.chores.remove(key);
        Ok(())
    }
}
