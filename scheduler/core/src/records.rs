//! Finding tasks and turns, in memory or on disk, for a caller who may see them.

use std::borrow::Cow;

use crate::command::Caller;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::time::Millis;
use crate::world::World;

/// A shorter one would let a name such as `a` or `db` reach another task once its own is removed.
const SHORTEST_PREFIX: usize = 4;

/// The stored rows as of the last step, for reading. A failure is [`Refusal::Unreadable`].
pub trait History {
    fn task(&self, id: TaskId) -> Result<Option<Task>, Refusal>;
    fn turn(&self, key: TurnKey) -> Result<Option<Turn>, Refusal>;
    fn approval(&self, id: ApprovalId) -> Result<Option<Approval>, Refusal>;
    fn named(&self, name: &str) -> Result<Option<TaskId>, Refusal>;
    /// Two at most: enough to tell one from several.
    fn with_prefix(&self, prefix: &str) -> Result<Vec<TaskId>, Refusal>;
    /// Every task that has had this session, closed or not.
    fn with_session(&self, harness: &str, session: &str) -> Result<Vec<Task>, Refusal>;
    fn requested(&self, request_id: &str) -> Result<Option<Turn>, Refusal>;
    /// The oldest of the tasks that work in a checkout.
    fn first_in(&self, root: &str) -> Result<Option<TaskId>, Refusal>;
    /// The tasks that work in a checkout or in one within it, oldest first.
    fn tasks_under(&self, root: &str) -> Result<Vec<TaskId>, Refusal>;
    /// The latest of the tasks that settled after `time`.
    fn settled_since(&self, time: Millis) -> Result<Vec<Task>, Refusal>;
}

/// Everything that is known, unfinished or not. Nothing can be changed through it.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub world: &'a World,
    pub history: &'a dyn History,
}

impl<'a> Records<'a> {
    pub fn task(self, id: TaskId) -> Result<Cow<'a, Task>, Refusal> {
        match self.world.tasks.get(&id) {
            Some(task) => Ok(Cow::Borrowed(task)),
            None if self.world.tasks.was_removed(&id) => Err(Refusal::Removed(id)),
            None => self.history.task(id)?.map(Cow::Owned).ok_or(Refusal::Removed(id)),
        }
    }

    pub fn turn(self, key: TurnKey) -> Result<Cow<'a, Turn>, Refusal> {
        if let Some(turn) = self.world.turns.get(&key) {
            return Ok(Cow::Borrowed(turn));
        }
        match self.history.turn(key)? {
            Some(turn) => Ok(Cow::Owned(turn)),
            None => Err(Refusal::NoSuchTurn { task: self.name(key.task)?, seq: key.seq }),
        }
    }

    pub fn name(self, id: TaskId) -> Result<String, Refusal> {
        Ok(self.task(id)?.spec.name.clone())
    }

    /// The task that a name, an id or a unique id prefix stands for.
    pub fn resolve(self, caller: Caller, name: &str) -> Result<TaskId, Refusal> {
        if name.is_empty() {
            return Err(Refusal::Unnamed);
        }
        let found = match self.history.named(name)? {
            None if name.len() >= SHORTEST_PREFIX => self.history.with_prefix(name)?,
            named => Vec::from_iter(named),
        };
        match found[..] {
            [id] if self.can_reach(caller, id)? => Ok(id),
            [_] => Err(Refusal::OutOfReach(name.to_owned())),
            [] => Err(Refusal::NoSuchTask(name.to_owned())),
            _ => Err(Refusal::AmbiguousPrefix(name.to_owned())),
        }
    }

    /// An agent reaches only its own descendants.
    pub(crate) fn can_reach(self, caller: Caller, id: TaskId) -> Result<bool, Refusal> {
        match caller {
            Caller::Person => Ok(true),
            Caller::Agent(agent) => Ok(self.ancestors(id)?.contains(&agent)),
        }
    }

    /// The tasks that an agent may reach. A person has no such bound.
    pub fn reach(self, caller: Caller) -> Result<Option<Vec<TaskId>>, Refusal> {
        let Caller::Agent(agent) = caller else { return Ok(None) };
        let ids = self.tree(agent)?.into_iter().map(|task| task.id);
        Ok(Some(ids.filter(|&task| task != agent).collect()))
    }

    /// The parent first.
    pub(crate) fn ancestors(self, id: TaskId) -> Result<Vec<TaskId>, Refusal> {
        match self.task(id)?.spec.parent {
            Some(parent) => Ok([vec![parent], self.ancestors(parent)?].concat()),
            None => Ok(Vec::new()),
        }
    }

    /// The task at the top of this one's tree.
    pub fn root(self, id: TaskId) -> Result<Cow<'a, Task>, Refusal> {
        self.task(self.ancestors(id)?.pop().unwrap_or(id))
    }

    /// What an agent's children run with: the environment of its root, or where that is no longer
    /// kept, of the highest task that still has one.
    pub fn inherited_environment(self, agent: TaskId) -> Result<EnvironmentRef, Refusal> {
        for id in self.ancestors(agent)?.into_iter().rev() {
            let ancestor = self.task(id)?;
            if self.world.needs_environment(&ancestor) {
                return Ok(ancestor.environment);
            }
        }
        Ok(self.task(agent)?.environment)
    }

    /// The checkout that a worktree of Lanes' was made from. Any other is its own origin.
    pub fn origin(self, checkout: String) -> Result<String, Refusal> {
        let owner = self.history.first_in(&checkout)?.map(|id| self.task(id)).transpose()?;
        let tree = owner.and_then(|owner| owner.spec.worktree.clone());
        Ok(tree.filter(|tree| tree.path == checkout).map_or(checkout, |tree| tree.origin))
    }

    /// All the tasks that work in the same worktree, this one first.
    pub fn sharers(self, id: TaskId) -> Result<Vec<Cow<'a, Task>>, Refusal> {
        let task = self.task(id)?;
        let Some(path) = task.spec.worktree.as_ref().map(|tree| tree.path.clone()) else {
            return Ok(vec![task]);
        };
        let others = self.history.tasks_under(&path)?.into_iter().filter(|&other| other != id);
        [Ok(task)].into_iter().chain(others.map(|other| self.task(other))).collect()
    }

    /// A task and its descendants, children first.
    pub fn tree(self, id: TaskId) -> Result<Vec<Cow<'a, Task>>, Refusal> {
        let task = self.task(id)?;
        let mut tree = Vec::new();
        for &child in &task.children {
            tree.extend(self.tree(child)?);
        }
        tree.push(task);
        Ok(tree)
    }

    /// The task that has a harness session open, if one has.
    pub fn session_owner(self, harness: &str, session: &str) -> Result<Option<Task>, Refusal> {
        let mut tasks = self.history.with_session(harness, session)?.into_iter();
        Ok(tasks.find(|task| !task.closed || task.lane.is_some()))
    }

    /// The turn that a request id already stands for.
    pub fn repeated(self, request: Option<&RequestId>) -> Result<Option<TurnKey>, Refusal> {
        let Some(request) = request else { return Ok(None) };
        let Some(turn) = self.history.requested(&request.id)? else { return Ok(None) };
        if turn.request.as_ref() == Some(request) {
            return Ok(Some(turn.key));
        }
        let task = self.name(turn.key.task)?;
        Err(Refusal::RequestIdTaken { id: request.id.clone(), task, seq: turn.key.seq })
    }

    /// Refuses a name or a session that another task has.
    pub fn check_claims(self, spec: &Spec) -> Result<(), Refusal> {
        if self.history.named(&spec.name)?.is_some() {
            return Err(Refusal::NameTaken(spec.name.clone()));
        }
        let Some(session) = spec.adopted.clone() else { return Ok(()) };
        match self.session_owner(&spec.harness, &session)? {
            Some(owner) => Err(Refusal::SessionTaken { session, owner: owner.spec.name }),
            None => Ok(()),
        }
    }

    /// An agent that waited in its lane might be holding the very place that its child needs.
    pub fn may_wait(self, caller: Caller, task: TaskId) -> Result<(), Refusal> {
        match self.world.tasks.get(&task) {
            Some(task) if !task.settled && caller != Caller::Person => {
                Err(Refusal::AgentMustNotWait(task.spec.name.clone()))
            }
            _ => Ok(()),
        }
    }
}

impl Caller {
    /// Refuses an agent. `action` completes "only a person can".
    pub fn must_be_person(self, action: &'static str) -> Result<(), Refusal> {
        match self {
            Self::Person => Ok(()),
            Self::Agent(_) => Err(Refusal::OnlyAPerson(action)),
        }
    }
}

impl World {
    pub fn records<'a>(&'a self, history: &'a dyn History) -> Records<'a> {
        Records { world: self, history }
    }

    /// Brings a task and its ancestors into memory, until the step ends.
    pub(crate) fn load(&mut self, history: &dyn History, id: TaskId) -> Result<(), Refusal> {
        if !self.tasks.contains_key(&id) {
            let task = self.records(history).task(id)?.into_owned();
            self.tasks.load(id, task);
        }
        self.tasks[id].spec.parent.map_or(Ok(()), |parent| self.load(history, parent))
    }
}
