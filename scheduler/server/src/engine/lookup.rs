//! Finding tasks and turns, in memory or on disk, for a caller who may see them.

use std::borrow::Cow;

use lane_shared::tree::Mark;
use lanes_proto::v1;

use super::{Core, Result};
use lanes_core::refuse;
use lanes_core::{Refused, Task, TaskId, Turn, TurnKey};

/// A shorter one would let a name such as `a` or `db` reach another task once its own is removed.
const SHORTEST_PREFIX: usize = 4;

/// The process at the other end of a call.
#[derive(Clone, Copy, Debug)]
pub struct Caller(pub Option<u32>);

impl Core {
    pub fn task(&self, id: TaskId) -> Result<Cow<'_, Task>> {
        self.find_task(id)?
            .ok_or_else(|| Refused::NotFound.because(format!("task {id} has been removed")).into())
    }

    pub fn find_task(&self, id: TaskId) -> Result<Option<Cow<'_, Task>>> {
        match self.world.tasks.get(&id) {
            Some(task) => Ok(Some(Cow::Borrowed(task))),
            None => Ok(self.store.task(id)?.map(Cow::Owned)),
        }
    }

    pub fn turn(&self, key: TurnKey) -> Result<Cow<'_, Turn>> {
        if let Some(turn) = self.world.turns.get(&key) {
            return Ok(Cow::Borrowed(turn));
        }
        match self.store.turn(key)? {
            Some(turn) => Ok(Cow::Owned(turn)),
            None => refuse!(NotFound, "{} has no turn {}", self.task(key.task)?.name(), key.seq),
        }
    }

    pub fn view_task(&self, id: TaskId) -> Result<v1::Task> {
        Ok(self.world.view_task(&*self.task(id)?))
    }

    pub fn view_turn(&self, key: TurnKey) -> Result<v1::Turn> {
        Ok(self.world.view_turn(&*self.task(key.task)?, &*self.turn(key)?))
    }

    /// Brings a task and its ancestors into memory, until the current job ends.
    pub fn load(&mut self, id: TaskId) -> Result<()> {
        if !self.world.tasks.contains_key(&id) {
            let task = self.task(id)?.into_owned();
            self.world.tasks.load(id, task);
        }
        self.world.tasks[id].spec.parent.map_or(Ok(()), |parent| self.load(parent))
    }

    /// Loads a task's whole subtree, and returns it children first.
    pub fn load_tree(&mut self, id: TaskId) -> Result<Vec<TaskId>> {
        self.load(id)?;
        let mut tree = Vec::new();
        for child in self.world.tasks[id].children.clone() {
            tree.extend(self.load_tree(child)?);
        }
        tree.push(id);
        Ok(tree)
    }

    /// The task in whose lane the caller runs, loaded.
    pub fn agent(&mut self, caller: Caller) -> Result<Option<TaskId>> {
        let inside =
            |lane| caller.0.is_some_and(|pid| Mark::of(&self.home.lane(lane)).contains(pid));
        let agent = self.world.lanes.values().find(|lane| inside(lane.id)).map(|lane| lane.task);
        agent.map(|agent| self.load(agent).map(|()| agent)).transpose()
    }

    /// Refuses an agent.
    pub fn person(&mut self, caller: Caller, action: &str) -> Result<()> {
        if self.agent(caller)?.is_some() {
            refuse!(
                Forbidden,
                "only a person can {action}, and this call comes from inside a lane"
            );
        }
        Ok(())
    }

    /// Loads the task that a name, an id or a unique id prefix stands for.
    pub fn resolve(&mut self, caller: Caller, name: &str) -> Result<TaskId> {
        if name.is_empty() {
            refuse!(Invalid, "name a task");
        }
        let found = match self.store.named(name)? {
            None if name.len() >= SHORTEST_PREFIX => self.store.with_prefix(name)?,
            named => Vec::from_iter(named),
        };
        let id = match found[..] {
            [id] => id,
            [] => refuse!(NotFound, "there is no task `{name}`; `lanes ls` lists them"),
            _ => refuse!(Invalid, "`{name}` is the start of several task ids; give more of it"),
        };
        self.load(id)?;
        if let Some(agent) = self.agent(caller)?
            && !self.world.lineage(id).skip(1).any(|ancestor| ancestor.id == agent)
        {
            refuse!(
                Forbidden,
                "from inside a lane only that task's descendants can be reached, and `{name}` is not one"
            );
        }
        Ok(id)
    }

    /// The task that has a harness session open, if one has.
    pub fn session_owner(&self, harness: &str, session: &str) -> Result<Option<Task>> {
        Ok(self
            .store
            .with_session(harness, session)?
            .into_iter()
            .find(|task| !task.closed || task.lane.is_some()))
    }
}
