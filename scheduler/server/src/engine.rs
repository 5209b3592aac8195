//! The way into the loop. A command is the only way to change anything; all else only reads.

use std::collections::{BTreeMap, BTreeSet};

use lane_shared::tree::Mark;
use lanes_core::{Caller, Command, Event, LaneId, Records, Reply, TaskId, TurnKey, Verb, World};
use lanes_proto::v1::{self, Environment};
use tokio::sync::{mpsc, oneshot};

use crate::error::{Leaving, Result, reject};
use crate::store::Store;
use crate::view;

/// How many messages may wait for the loop before their senders do.
const BACKLOG: usize = 256;

/// Is shown each step's events once it is over, until it returns false.
pub type Observer = Box<dyn FnMut(&Reader, &[Event]) -> bool + Send>;

pub enum Message {
    /// With the environment that the command refers to, which is kept if the command is.
    Execute(Command, Option<Box<Environment>>, oneshot::Sender<Result<Reply>>),
    Read(Box<dyn FnOnce(&Reader) + Send>),
    Observe(Observer),
    /// Deletes a few of a removed task's rows, and says whether any are left.
    Purge(TaskId, oneshot::Sender<Result<bool>>),
    /// The state folder may have been deleted or moved.
    CheckFolder(oneshot::Sender<Result<()>>),
}

/// All that is known between two steps.
pub struct Reader<'a> {
    pub world: &'a World,
    pub store: &'a Store,
    pub marks: &'a BTreeMap<LaneId, Mark>,
    /// Why the last write failed, if it did.
    pub storage_error: Option<&'a str>,
}

#[derive(Clone)]
pub struct Engine(mpsc::Sender<Message>);

impl Engine {
    pub fn new() -> (Self, mpsc::Receiver<Message>) {
        let (sender, messages) = mpsc::channel(BACKLOG);
        (Self(sender), messages)
    }

    /// The command's changes are on disk if this succeeds, and undone if not.
    pub async fn execute(&self, command: Command) -> Result<Reply> {
        self.ask(|reply| Message::Execute(command, None, reply)).await
    }

    pub async fn call(&self, caller: Caller, verb: Verb) -> Result<Reply> {
        self.call_with(caller, verb, None).await
    }

    pub async fn call_with(
        &self,
        caller: Caller,
        verb: Verb,
        environment: Option<Environment>,
    ) -> Result<Reply> {
        self.ask(|reply| {
            Message::Execute(Command::Call(caller, verb), environment.map(Box::new), reply)
        })
        .await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|reply| Message::Read(Box::new(|reader| drop(reply.send(query(reader)))))).await
    }

    pub async fn purge(&self, task: TaskId) -> Result<bool> {
        self.ask(|reply| Message::Purge(task, reply)).await
    }

    /// Returns only if the state folder is where it was.
    pub async fn check_folder(&self) -> Result<()> {
        self.ask(Message::CheckFolder).await
    }

    /// `observer` is called at once, with no events, and after every step.
    pub async fn observe(
        &self,
        observer: impl FnMut(&Reader, &[Event]) -> bool + Send + 'static,
    ) -> Result<()> {
        self.send(Message::Observe(Box::new(observer))).await
    }

    /// Starts to ask `check`, now and after every step. The future gives its first answer.
    pub async fn listen<T, F>(
        &self,
        mut check: F,
    ) -> Result<impl Future<Output = Result<T>> + use<T, F>>
    where
        T: Send + 'static,
        F: FnMut(&Reader, &[Event]) -> Result<Option<T>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let mut reply = Some(reply);
        let observer = move |reader: &Reader, events: &[Event]| {
            if let Some(outcome) = check(reader, events).transpose()
                && let Some(reply) = reply.take()
            {
                drop(reply.send(outcome));
            }
            reply.as_ref().is_some_and(|reply| !reply.is_closed())
        };
        self.observe(observer).await?;
        Ok(async { answer.await.map_err(|_| Leaving::Restart)? })
    }

    /// Resolves once `is_over` holds of each task. It is asked only of those that may have changed.
    pub async fn until_each(
        &self,
        tasks: Vec<TaskId>,
        is_over: impl Fn(&World, TaskId) -> bool + Send + 'static,
    ) -> Result<()> {
        let tasks = BTreeSet::from_iter(tasks);
        let mut left: Option<BTreeSet<TaskId>> = None;
        let check = move |reader: &Reader, events: &[Event]| {
            let is_left = |task: &TaskId| !is_over(reader.world, *task);
            let left = left.get_or_insert_with(|| tasks.iter().copied().filter(is_left).collect());
            for task in events.iter().filter_map(Event::task).filter(|task| tasks.contains(task)) {
                match is_left(&task) {
                    true => left.insert(task),
                    false => left.remove(&task),
                };
            }
            Ok(left.is_empty().then_some(()))
        };
        self.listen(check).await?.await
    }

    async fn send(&self, message: Message) -> Result<()> {
        Ok(self.0.send(message).await.map_err(|_| Leaving::Restart)?)
    }

    async fn ask<T>(
        &self,
        message: impl FnOnce(oneshot::Sender<Result<T>>) -> Message,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply)).await?;
        answer.await.map_err(|_| Leaving::Restart)?
    }
}

impl<'a> Reader<'a> {
    pub fn records(&self) -> Records<'a> {
        self.world.records(self.store)
    }

    /// Who the process at the other end of a call is.
    pub fn caller(&self, pid: Option<u32>) -> Result<Caller> {
        let lane = self.marks.iter().find(|(_, mark)| pid.is_some_and(|pid| mark.contains(pid)));
        match lane.and_then(|(lane, _)| self.world.lanes.get(lane)).map(|lane| lane.task) {
            None => Ok(Caller::Person),
            Some(Some(task)) => Ok(Caller::Agent(task)),
            Some(None) => reject!(PermissionDenied, "this call comes from a lane that has no task"),
        }
    }

    pub fn view_task(&self, id: TaskId) -> Result<v1::Task> {
        Ok(view::task(self.world, &*self.records().task(id)?))
    }

    pub fn view_tasks(&self, ids: &[TaskId]) -> Result<Vec<v1::Task>> {
        ids.iter().map(|&id| self.view_task(id)).collect()
    }

    pub fn view_turn(&self, key: TurnKey) -> Result<v1::Turn> {
        let records = self.records();
        Ok(view::turn(self.world, &*records.task(key.task)?, &*records.turn(key)?))
    }
}
