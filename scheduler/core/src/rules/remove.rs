//! Removing a task with its descendants, and the worktrees that only they need.

use lanes_proto::v1::{LaneState, PresenceStatus};

use crate::records::{History, Records};
use crate::refusal::Refusal;
use crate::rows::*;
use crate::time::Now;
use crate::world::World;

/// What would go with a task.
#[derive(Clone, Debug, Default)]
pub struct Removal {
    /// With their names, children first.
    pub tasks: Vec<(TaskId, String)>,
    /// Those that no other task needs, each with the task that takes it along.
    pub worktrees: Vec<(TaskId, Worktree)>,
    /// Those in which git must find no unsaved work, unless by force. The oldest task in a worktree
    /// answers for it, so that the verdict does not depend on which other tasks have gone before.
    pub answered_for: Vec<(TaskId, Worktree)>,
    pub has_lanes: bool,
    /// One of those would not give way at once: something runs in it, or its session would be lost.
    pub is_in_use: bool,
}

impl Removal {
    pub fn name_of(&self, task: TaskId) -> &str {
        self.tasks.iter().find(|(id, _)| *id == task).map_or("", |(_, name)| name)
    }
}

impl Records<'_> {
    /// The one verdict on whether a task may go, as if those in `gone` had gone already.
    pub fn removal(
        self,
        id: TaskId,
        force: bool,
        gone: &[TaskId],
        now: Now,
    ) -> Result<Removal, Refusal> {
        let tree = self.tree(id)?;
        let is_leaving = |id: &TaskId| tree.iter().any(|task| task.id == *id);
        let mut removal = Removal::default();
        for task in tree.iter().rev() {
            let name = task.spec.name.clone();
            if !task.settled {
                return Err(Refusal::CannotRemove(name));
            }
            if !force && self.world.turns_of(task.id).next().is_some() {
                return Err(Refusal::HasHeldTurns(name));
            }
            removal.tasks.insert(0, (task.id, name.clone()));
            for lane in task.lanes().map(|lane| &self.world.lanes[lane]) {
                let state = self.world.lane_state(lane);
                let is_spare = state == LaneState::Warm && !lane.is_irreplaceable();
                removal.has_lanes = true;
                removal.is_in_use |= !is_spare && state != LaneState::Stopping;
            }
            let Some(own) = &task.spec.worktree else { continue };
            let mut sharers = self.history.tasks_under(&own.path)?;
            sharers.retain(|sharer| !gone.contains(sharer));
            if sharers.first() != Some(&task.id) {
                continue;
            }
            let mut guests = self.world.guests.values().filter(|guest| guest.project == own.path);
            let stale = self.world.settings.stale;
            let at_work = guests.find(|guest| guest.status(stale, now) == PresenceStatus::Active);
            if let Some(guest) = at_work.filter(|_| !force) {
                return Err(Refusal::GuestInWorktree { agent: guest.agent.clone(), task: name });
            }
            removal.answered_for.push((task.id, own.clone()));
            if sharers.iter().all(is_leaving) {
                removal.worktrees.push((task.id, own.clone()));
            }
        }
        Ok(removal)
    }
}

impl World {
    /// The tasks are not closed, since git may yet find a reason to keep them.
    pub(crate) fn end_lanes(
        &mut self,
        history: &dyn History,
        id: TaskId,
        force: bool,
    ) -> Result<(), Refusal> {
        for (id, _) in self.records(history).removal(id, force, &[], self.now)?.tasks {
            self.load(history, id)?;
            self.tasks[id].lanes().for_each(|lane| self.retire(lane));
            if self.tasks[id].reload.is_some() {
                self.tasks.edit(id).reload = None;
            }
        }
        Ok(())
    }

    /// The rows go first, so that no new turn can start in a worktree that is being removed.
    pub(crate) fn remove(
        &mut self,
        history: &dyn History,
        id: TaskId,
        force: bool,
        checked: &[Worktree],
        environment: Option<EnvironmentId>,
    ) -> Result<(), Refusal> {
        let removal = self.records(history).removal(id, force, &[], self.now)?;
        for (id, name) in removal.tasks {
            self.load(history, id)?;
            let owned = removal.worktrees.iter().find(|(owner, _)| *owner == id);
            let tree = owned.map(|(_, tree)| tree.clone());
            let is_unchecked = tree.as_ref().is_some_and(|tree| !checked.contains(tree));
            if self.tasks[id].has_lane() || (is_unchecked && !force) {
                return Err(Refusal::ChangedMeanwhile(name));
            }
            self.delete(id, tree, force, environment);
        }
        Ok(())
    }

    /// Takes back a task whose worktree was never made, and which was so never acknowledged.
    pub(crate) fn withdraw(
        &mut self,
        history: &dyn History,
        id: TaskId,
        is_half_made: bool,
    ) -> Result<(), Refusal> {
        let key = id.chore(ChoreKind::MakeWorktree);
        let environment = self.chores[key].environment;
        self.load(history, id)?;
        let spec = self.tasks[id].spec.clone();
        if let Some(source) = spec.handoff_from.filter(|&source| self.load(history, source).is_ok())
        {
            self.tasks.edit(source).handoff_to.retain(|&later| later != id);
        }
        if let Some(parent) = spec.parent {
            self.tasks.edit(parent).news.retain(|news| news.turn.task != id);
        }
        self.delete(id, spec.worktree.filter(|_| is_half_made), true, environment);
        Ok(())
    }

    /// Deletes a task's rows, and leaves the rest to a chore.
    fn delete(
        &mut self,
        id: TaskId,
        tree: Option<Worktree>,
        force: bool,
        environment: Option<EnvironmentId>,
    ) {
        let work = Work::Erase { tree, force, unimported: self.tasks[id].unimported() };
        let job = self.job_of(id).map(|job| job.key);
        for key in self.turn_keys(id, |_| true).into_iter().chain(job) {
            self.turns.remove(key);
        }
        let is_gate =
            |approval: &Approval| matches!(approval.kind, AskKind::Gate(key) if key.task == id);
        self.expire_approvals(|approval| approval.turn.task == id || is_gate(approval));
        if let Some(parent) = self.tasks.remove(id).and_then(|task| task.spec.parent) {
            self.tasks.edit(parent).children.retain(|&child| child != id);
        }
        for key in self.chores_of(id).map(Chore::key).collect::<Vec<_>>() {
            self.chores.remove(key);
        }
        self.add_chore(Chore { task: id, work, environment });
    }
}
