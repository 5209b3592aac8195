//! `Watch`: a snapshot, then coarse changes. With no watcher, none of this runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use futures_util::stream::BoxStream;
use lanes_proto::v1::{Task, TaskActivity, WatchRequest, WatchResponse};
use tokio::sync::Notify;
use tonic::Status;

use super::{Api, Call};
use crate::engine::{Core, Ending, Result, now};
use crate::store::Position;
use lanes_core::{Changed, Millis, TaskId};

/// The least time between two changes of activity, and of the last-activity time alone.
const ACTIVITY_GAP: u64 = 10_000;
const TIME_GAP: u64 = 60_000;

/// How many settled tasks a snapshot holds.
const RECENT: u32 = 50;

/// A watcher with more tasks than this unsent is cut off, and starts again from a snapshot.
const BACKLOG: usize = 20_000;

/// Works out each change once, for all watchers.
#[derive(Default)]
pub struct Feed(Mutex<Audience>);

#[derive(Default)]
struct Audience {
    watchers: Vec<Weak<Watcher>>,
    /// What they were last told of each task in memory, and when.
    told: BTreeMap<TaskId, (Arc<Task>, Millis)>,
    cap: usize,
}

struct Watcher {
    only: Option<BTreeSet<TaskId>>,
    unsent: Mutex<Unsent>,
    wake: Notify,
}

#[derive(Default)]
struct Unsent {
    changes: BTreeMap<TaskId, Change>,
    cap: usize,
    overflowed: bool,
}

#[derive(Clone)]
enum Change {
    State(Arc<Task>),
    Activity(Arc<Task>),
    Removed,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Api {
    pub(super) async fn watch(
        &self,
        Call { caller, request, .. }: Call<WatchRequest>,
    ) -> Result<BoxStream<'static, Result<WatchResponse, Status>>> {
        let feed = self.feed.clone();
        let joined = self.engine.read(move |core| {
            let named = request
                .tasks
                .iter()
                .map(|name| core.resolve(caller, name))
                .collect::<Result<Vec<_>>>()?;
            let only = if named.is_empty() { core.reach(caller)? } else { Some(named) };
            let tasks = match &only {
                Some(only) => core.view_tasks(only)?,
                None => core.snapshot()?,
            };
            let watcher = Arc::new(Watcher {
                only: only.map(BTreeSet::from_iter),
                unsent: Mutex::default(),
                wake: Notify::new(),
            });
            feed.join(core, &watcher);
            Ok((
                watcher,
                WatchResponse {
                    snapshot: true,
                    tasks,
                    cap: core.world.settings.cap as u32,
                    ..WatchResponse::default()
                },
            ))
        });
        let (watcher, snapshot) = joined.await?;
        Ok(self.stream(async_stream::try_stream! {
            yield snapshot;
            loop {
                watcher.wake.notified().await;
                let unsent = std::mem::take(&mut *lock(&watcher.unsent));
                if !unsent.changes.is_empty() || unsent.cap > 0 || unsent.overflowed {
                    yield unsent.into_response()?;
                }
            }
        }))
    }
}

impl Core {
    /// The tasks in memory, which include every unsettled one, and the latest of the rest.
    fn snapshot(&self) -> Result<Vec<Task>> {
        let mut recent = self.store.tasks_below(Position::SETTLED, RECENT)?;
        recent.retain(|task| task.attention == lanes_proto::v1::Attention::Unspecified);
        recent.extend(self.store.needing_attention()?);
        let recent = recent.iter().filter(|task| !self.world.tasks.contains_key(&task.id));
        let tasks = self.world.tasks.values().filter(|task| !task.spec.listing).chain(recent);
        Ok(tasks.map(|task| self.world.view_task(task)).collect())
    }
}

impl Feed {
    fn join(self: Arc<Self>, core: &mut Core, watcher: &Arc<Watcher>) {
        let mut audience = lock(&self.0);
        audience.watchers.push(Arc::downgrade(watcher));
        if audience.watchers.len() == 1 {
            let at_work = core.world.lanes.values().map(|lane| &core.world.tasks[lane.task]);
            audience.told = at_work
                .map(|task| (task.id, (Arc::new(core.world.view_task(task)), now())))
                .collect();
            audience.cap = core.world.settings.cap;
            drop(audience);
            core.observe(move |core, changed| lock(&self.0).publish(core, changed));
        }
    }
}

impl Audience {
    /// Returns whether anyone still watches.
    fn publish(&mut self, core: &Core, changed: &Changed) -> bool {
        self.watchers.retain(|watcher| watcher.strong_count() > 0);
        if self.watchers.is_empty() {
            *self = Self::default();
            return false;
        }
        let changes: Vec<_> =
            changed.tasks.iter().filter_map(|&id| Some((id, self.change(core, id)?))).collect();
        let cap = Some(core.world.settings.cap)
            .filter(|&cap| cap != std::mem::replace(&mut self.cap, cap));
        if !changes.is_empty() || cap.is_some() {
            self.watchers
                .iter()
                .filter_map(Weak::upgrade)
                .for_each(|watcher| watcher.post(&changes, cap));
        }
        true
    }

    fn change(&mut self, core: &Core, id: TaskId) -> Option<Change> {
        let Some(task) = core.world.tasks.get(&id) else {
            self.told.remove(&id);
            return Some(Change::Removed);
        };
        let (view, now) = (Arc::new(core.world.view_task(task)), now());
        let change = match self.told.get(&id) {
            _ if task.spec.listing => return None,
            Some((told, at))
                if **told
                    == (Task {
                        activity: told.activity,
                        last_activity_time: told.last_activity_time,
                        ..Task::clone(&view)
                    }) =>
            {
                let gap = if told.activity == view.activity { TIME_GAP } else { ACTIVITY_GAP };
                (*told != view && now >= *at + gap).then(|| Change::Activity(view.clone()))?
            }
            _ => Change::State(view.clone()),
        };
        match core.world.is_at_rest(task) {
            true => self.told.remove(&id),
            false => self.told.insert(id, (view, now)),
        };
        Some(change)
    }
}

impl Watcher {
    fn post(&self, changes: &[(TaskId, Change)], cap: Option<usize>) {
        let mut unsent = lock(&self.unsent);
        unsent.cap = cap.unwrap_or(unsent.cap);
        for (id, change) in
            changes.iter().filter(|(id, _)| self.only.as_ref().is_none_or(|only| only.contains(id)))
        {
            let change = match (unsent.changes.get(id), change) {
                (Some(Change::State(_)), Change::Activity(task)) => Change::State(task.clone()),
                _ => change.clone(),
            };
            unsent.changes.insert(*id, change);
        }
        if unsent.overflowed || unsent.changes.len() > BACKLOG {
            *unsent = Unsent { overflowed: true, ..Unsent::default() };
        }
        self.wake.notify_one();
    }
}

impl Unsent {
    fn into_response(self) -> Result<WatchResponse> {
        if self.overflowed {
            // Clients already know what to do about this one: connect again.
            return Err(Ending::Restart.into());
        }
        let mut response = WatchResponse { cap: self.cap as u32, ..WatchResponse::default() };
        for (id, change) in self.changes {
            match change {
                Change::State(task) => response.tasks.push(Task::clone(&task)),
                Change::Activity(task) => {
                    let (activity, last_activity_time) = (task.activity, task.last_activity_time);
                    response.activities.push(TaskActivity {
                        id: id.to_string(),
                        activity,
                        last_activity_time,
                    });
                }
                Change::Removed => response.removed.push(id.to_string()),
            }
        }
        Ok(response)
    }
}
