//! Beginning slow work, and taking its results.

use crate::effect::Effect;
use crate::product::Product;
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    pub(crate) fn add_chore(&mut self, chore: Chore) {
        self.chores.insert(chore.key(), chore);
    }

    /// The first chore of each task, unless that is under way or must wait for a load to end.
    pub(crate) fn begin_chores(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        let finished = self.finished_chore.as_ref().map(|(key, _)| *key);
        let waiting = self.waiting_for_loads();
        let mut tasks = std::mem::replace(&mut self.put_off, waiting);
        tasks.extend(self.touched_tasks());
        for task in tasks {
            let running = self.running_chores.remove(&task).map(|kind| task.chore(kind));
            let Some(first) = self.chores_of(task).next().cloned() else { continue };
            let is_under_way = running == Some(first.key()) && running != finished;
            if is_under_way || !self.put_off.contains(&task) {
                self.running_chores.insert(task, first.key().kind);
                effects.extend((!is_under_way).then_some(Effect::Begin(first)));
            }
        }
        effects
    }

    pub(crate) fn chore_done(
        &mut self,
        history: &dyn History,
        key: ChoreKey,
        result: Result<Product, String>,
    ) -> Result<(), Refusal> {
        let Some(chore) = self.chores.get(&key).cloned() else { return Ok(()) };
        let id = key.task;
        self.finished_chore = Some((key, result.clone()));
        if chore.precedes_acknowledgement() && result.is_err() {
            // What fails to make a worktree leaves none of it.
            return self.withdraw(history, id, false);
        }
        self.chores.remove(key);
        if key.kind == ChoreKind::Erase {
            return Ok(());
        }
        self.load(history, id)?;
        match (chore.work, result) {
            (Work::PrepareWorktree { .. }, Ok(Product::Prepared { base, copied, remarks })) => {
                remarks.into_iter().for_each(|it| self.tasks.edit(id).note(it, self.now.wall));
                self.worktree_prepared(history, id, base, copied)?;
            }
            (Work::PrepareWorktree { .. }, Err(why)) => self.preparation_failed(id, &why),
            (Work::SnapshotBefore { seq }, result) => self.found_files(id.turn(seq), result),
            (Work::SnapshotAfter { seq, .. }, Ok(Product::Files(files))) => {
                self.recorded(id.turn(seq), Some(files));
            }
            (Work::SnapshotAfter { seq, .. }, Err(why)) => {
                self.tasks
                    .edit(id)
                    .note(format!("Its files could not be recorded: {why}"), self.now.wall);
                self.recorded(id.turn(seq), None);
            }
            (Work::Look, Ok(Product::Tree(tree))) => {
                let found = self.active_turn(id).and_then(|turn| turn.tree.as_ref());
                self.tasks.edit(id).opening_writes = found != Some(&tree);
            }
            (Work::Undo { .. }, Ok(Product::Undone(undone))) => self.undone(id, undone),
            (Work::Rebase { .. }, Ok(Product::Rebased(rebased))) => self.rebased(id, rebased),
            (Work::MoveTarget { candidate, .. }, Ok(product)) => {
                self.target_moved(id, candidate, &product)
            }
            (Work::Rebase { .. } | Work::MoveTarget { .. }, Err(why)) => {
                self.fail_landing(id, why, false)
            }
            (Work::ReleaseWorktree { .. }, Ok(Product::Text(remark))) => {
                self.worktree_released(history, id, remark)?
            }
            (Work::ReleaseWorktree { .. }, Err(why)) => self.keep_worktree(id, &why),
            (Work::WriteRepair(defect), Ok(Product::Text(text))) => {
                self.send_repair(id, &defect, text)
            }
            (Work::WriteRepair(defect), Err(_)) => self.give_up(id, defect),
            (Work::WriteDigest { news, .. }, Ok(Product::Text(text))) => {
                // If more has happened meanwhile, settling has another written.
                let task = &self.tasks[id];
                if self.is_ready_for_digest(task) && task.news == news {
                    self.wake(id, text);
                }
            }
            (Work::ImportBaseline { .. }, Ok(_)) => {
                let task = self.tasks.edit(id);
                if let Some(Baseline::InRepository(time)) = task.baseline {
                    task.baseline = Some(Baseline::Taken(time));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The turn goes ahead whether or not its files could be recorded.
    fn found_files(&mut self, key: TurnKey, result: Result<Product, String>) {
        let turn = self.active_turn(key.task).filter(|turn| turn.key == key);
        let began = turn.and_then(|turn| turn.started);
        let task = self.tasks.edit(key.task);
        match result {
            Ok(Product::Tree(tree)) => {
                task.baseline.get_or_insert(Baseline::Taken(began.unwrap_or(self.now.wall)));
                if began.is_some() {
                    self.turns.edit(key).tree = Some(tree);
                }
            }
            Err(why) if task.baseline.is_none() => task.baseline = Some(Baseline::Failed(why)),
            Err(why) => task.note(format!("Its files could not be recorded: {why}"), self.now.wall),
            Ok(_) => {}
        }
    }
}
