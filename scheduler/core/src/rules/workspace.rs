//! A worktree's life: prepared when its task starts, and given up when that lands.

use lanes_proto::PORTS_OF_A_TASK;

use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

/// The ports that tasks are given. They lie below those that Linux and macOS pick for connections.
const FIRST_PORT: u16 = 20_000;
const PORT_RANGES: u16 = 1_276;

impl World {
    /// A turn has its lane and its checkout, so no other task's edits can now pass for its own.
    pub(crate) fn ready_files(&mut self, key: TurnKey) {
        let task = &self.tasks[key.task];
        let prepare = task.workspace.base().map(|base| Work::PrepareWorktree { base });
        // Nothing lands without proof of what was checked, whatever became of the baseline.
        let snapshot = (task.takes_snapshots() || task.is_landing())
            .then_some(Work::SnapshotBefore { seq: key.seq });
        let environment = self.turns[key].environment.file;
        for work in prepare.into_iter().chain(snapshot) {
            self.add_chore(Chore { task: key.task, work, environment });
        }
    }

    /// A task keeps its ports, unless the numbers have gone round and another has them in a lane.
    pub(crate) fn give_ports(&mut self, id: TaskId) {
        let others = self.lanes.values().filter_map(|lane| lane.task).filter(|&task| task != id);
        let taken: Vec<_> = others.filter_map(|task| self.tasks[task].port).collect();
        while self.tasks[id].port.is_none_or(|port| taken.contains(&port)) {
            let range = (self.counters.port_range + 1) % PORT_RANGES;
            self.counters.port_range = range;
            self.tasks.edit(id).port = Some(FIRST_PORT + range * PORTS_OF_A_TASK);
        }
    }

    pub(crate) fn worktree_prepared(
        &mut self,
        history: &dyn History,
        id: TaskId,
        base: Option<String>,
        copied: Vec<String>,
    ) -> Result<(), Refusal> {
        for sharer in self.load_sharers(history, id)? {
            let task = self.tasks.edit(sharer);
            if task.workspace.is_released() {
                task.needs_setup &= sharer == id || task.spec.sets_up;
                task.workspace = Workspace::Ready;
            }
            if let (Some(tree), Some(base)) = (&mut task.spec.worktree, &base) {
                tree.base.clone_from(base);
            }
        }
        let task = self.tasks.edit(id);
        task.workspace = Workspace::Ready;
        task.copied = copied;
        Ok(())
    }

    /// The turn that was to start goes back to the queue, and its lane, which has no adapter yet, ends.
    pub(crate) fn preparation_failed(&mut self, id: TaskId, why: &str) {
        self.chores.remove(id.chore(ChoreKind::SnapshotBefore));
        if let Some(turn) = self.active_turn(id) {
            if turn.halt().is_some() {
                return;
            }
            let Turn { key, lane, .. } = *turn;
            self.requeue(key, 0, 0);
            lane.into_iter().for_each(|lane| self.retire(lane));
        }
        self.setup_failed(id, why);
    }

    /// Ends the lanes in a landed task's worktree, and then has it removed. Returns whether it did
    /// either, or gave up.
    pub(crate) fn release_worktree(
        &mut self,
        id: TaskId,
        landed: Landed,
        environment: Option<EnvironmentId>,
    ) -> bool {
        let path = self.tasks[id].worktree_path();
        let sharers: Vec<_> =
            self.tasks.values().filter(|task| task.worktree_path() == path).collect();
        let lanes: Vec<_> = sharers.iter().flat_map(|task| task.lanes()).collect();
        let busy = sharers.iter().find(|task| task.id != id && !task.settled);
        let why = match busy {
            Some(other) => Some(format!("{} is at work in it", other.name())),
            None if lanes
                .iter()
                .any(|&lane| self.lanes[lane].is_irreplaceable() && !self.lanes[lane].stopping) =>
            {
                Some("an agent in it cannot reload its session".to_owned())
            }
            None => None,
        };
        if let Some(why) = why {
            self.keep_worktree(id, &why);
            return true;
        }
        if lanes.is_empty() {
            let work = Work::ReleaseWorktree { head: landed.head };
            self.add_chore(Chore { task: id, work, environment });
            return true;
        }
        lanes.into_iter().for_each(|lane| self.retire(lane));
        false
    }

    pub(crate) fn keep_worktree(&mut self, id: TaskId, why: &str) {
        self.finish_landing(id, format!("Its worktree stays: {why}"));
    }

    pub(crate) fn worktree_released(
        &mut self,
        history: &dyn History,
        id: TaskId,
        remark: String,
    ) -> Result<(), Refusal> {
        let Some(target) = self.tasks[id].landing.as_ref().map(|it| it.into.clone()) else {
            return Ok(());
        };
        for sharer in self.load_sharers(history, id)? {
            let task = self.tasks.edit(sharer);
            task.workspace = Workspace::Released { target: target.clone() };
            task.spec.target = Some(target.clone());
            task.needs_setup = task.spec.commands.setup.is_some();
            task.notices = vec![Notice::Landed { into: target.clone() }];
        }
        self.finish_landing(id, remark);
        Ok(())
    }

    fn finish_landing(&mut self, id: TaskId, remark: String) {
        if let Some(LandingStage::Releasing(landed)) = self.tasks[id].landing_stage().cloned() {
            self.set_landing_stage(id, LandingStage::Landed(Landed { remark, ..landed }));
            let first_queued = self.turns_of(id).next().map(|turn| turn.key.seq);
            let task = self.tasks.edit(id);
            task.landed_turns = first_queued.map_or(task.turns, |seq| seq - 1);
            task.unseen_failure = false;
            task.check.due = false;
        }
    }

    fn load_sharers(&mut self, history: &dyn History, id: TaskId) -> Result<Vec<TaskId>, Refusal> {
        let ids: Vec<_> = self.records(history).sharers(id)?.iter().map(|task| task.id).collect();
        ids.iter().try_for_each(|&sharer| self.load(history, sharer))?;
        Ok(ids)
    }
}

impl Task {
    pub(crate) fn worktree_path(&self) -> Option<&str> {
        self.spec.worktree.as_ref().map(|tree| tree.path.as_str())
    }

    /// It works in a worktree of Lanes', and not in a repository that lies within one.
    pub fn has_own_worktree(&self) -> bool {
        self.spec.root.is_some() && self.spec.root.as_deref() == self.worktree_path()
    }

    pub fn require_unreleased(&self) -> Result<(), Refusal> {
        match &self.workspace {
            Workspace::Released { target } => Err(Refusal::WorktreeReleased {
                task: self.spec.name.clone(),
                target: target.clone(),
            }),
            _ => Ok(()),
        }
    }
}
