//! `Watch`: a snapshot, then coarse changes. With no watcher, none of this runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use futures_util::stream::BoxStream;
use lanes_core::{Attention, Caller, Event, TaskId, Uptime};
use lanes_proto::v1::{Task, TaskActivity, WatchRequest, WatchResponse};
use tokio::sync::Notify;
use tonic::Status;

use super::{Api, Call};
use crate::engine::Reader;
use crate::error::{Leaving, Result};
use crate::store::Position;
use crate::{clock, view};

/// The least time between two changes of activity, and of the last-activity time or the footprint alone.
const ACTIVITY_GAP: u64 = 10_000;
const TIME_GAP: u64 = 60_000;

/// How many settled tasks that need no attention a snapshot holds, beside those that are to land.
const RECENT: u32 = 50;

/// A watcher with more tasks than this unsent is cut off, and starts again from a snapshot.
const BACKLOG: usize = 20_000;

/// Works out each change once, for all watchers.
#[derive(Default)]
pub struct Feed(Mutex<Audience>);

#[derive(Default)]
struct Audience {
    watchers: Vec<Weak<Watcher>>,
    /// What they last got of each task that is not at rest, and when.
    sent: BTreeMap<TaskId, (Arc<Task>, Uptime)>,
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
    status_changed: bool,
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
        let (reply, joined) = tokio::sync::oneshot::channel();
        let mut joining = Some((reply, request.tasks));
        // The snapshot and the first change that is heard have no step between them.
        let observer = move |reader: &Reader, events: &[Event]| match joining.take() {
            Some((reply, names)) => {
                let is_first = lock(&feed.0).watchers.is_empty();
                let joined = lock(&feed.0).join(reader, caller, &names);
                let serves_all = is_first && joined.is_ok();
                drop(reply.send(joined));
                serves_all
            }
            None => lock(&feed.0).publish(reader, events),
        };
        self.engine.observe(observer).await?;
        let (watcher, mut snapshot) = joined.await.map_err(|_| Leaving::Restart)??;
        if watcher.only.is_none() {
            // Finding these would hold the loop up. The watcher hears of any that change meanwhile.
            let known: BTreeSet<_> = snapshot.tasks.iter().map(|task| task.id.clone()).collect();
            let to_land = self.while_serving(self.all_to_land()).await?;
            snapshot.tasks.extend(to_land.filter(|task| !known.contains(&task.id)));
        }
        let api = self.clone();
        Ok(self.stream(async_stream::try_stream! {
            let mut response = snapshot;
            loop {
                if request.last_words {
                    api.add_last_words(&mut response.tasks).await?;
                }
                if response != WatchResponse::default() {
                    yield response;
                }
                watcher.wake.notified().await;
                let unsent = std::mem::take(&mut *lock(&watcher.unsent));
                response = unsent.into_response()?;
            }
        }))
    }
}

/// The tasks in memory, which include every unsettled one, all that need attention, and the latest
/// of the rest.
fn snapshot(reader: &Reader) -> Result<Vec<Task>> {
    let world = reader.world;
    let recent = reader.store.calm_tasks_below(Position::SETTLED, RECENT)?;
    let stored = reader.store.needing_attention()?.into_iter().chain(recent);
    let stored: Vec<_> = stored.filter(|task| !world.tasks.contains_key(&task.id)).collect();
    let mut tasks: Vec<_> = world.tasks.values().chain(&stored).collect();
    tasks.sort_by_key(|task| task.attention == Attention::Unspecified);
    Ok(tasks.into_iter().map(|task| view::task(world, task)).collect())
}

impl Audience {
    fn join(
        &mut self,
        reader: &Reader,
        caller: Caller,
        names: &[String],
    ) -> Result<(Arc<Watcher>, WatchResponse)> {
        let world = reader.world;
        let records = reader.records();
        let named = names.iter().map(|name| records.resolve(caller, name));
        let named = named.collect::<Result<Vec<_>, _>>()?;
        let only = if named.is_empty() { records.reach(caller)? } else { Some(named) };
        let tasks = match &only {
            Some(only) => reader.view_tasks(only)?,
            None => snapshot(reader)?,
        };
        if self.watchers.is_empty() {
            let with_lanes = world.lanes.values().filter_map(|lane| world.tasks.get(&lane.task?));
            let now = clock::now().uptime;
            self.sent =
                with_lanes.map(|it| (it.id, (Arc::new(view::task(world, it)), now))).collect();
            self.cap = world.settings.cap;
        }
        let only = only.map(BTreeSet::from_iter);
        let watcher = Arc::new(Watcher { only, unsent: Mutex::default(), wake: Notify::new() });
        self.watchers.push(Arc::downgrade(&watcher));
        let cap = world.settings.cap as u32;
        Ok((watcher, WatchResponse { snapshot: true, tasks, cap, ..WatchResponse::default() }))
    }

    /// Returns whether anyone still watches.
    fn publish(&mut self, reader: &Reader, events: &[Event]) -> bool {
        self.watchers.retain(|watcher| watcher.strong_count() > 0);
        if self.watchers.is_empty() {
            *self = Self::default();
            return false;
        }
        let mut changes = Vec::new();
        let mut changed = BTreeSet::new();
        for event in events {
            match *event {
                Event::Changed(id) => changed.extend([id]),
                Event::LineChanged => changed.extend(reader.world.tasks_in_line()),
                Event::Removed(id) => {
                    self.sent.remove(&id);
                    changes.push((id, Change::Removed));
                }
                _ => {}
            }
        }
        changes.extend(changed.into_iter().filter_map(|id| Some((id, self.change(reader, id)?))));
        let cap = Some(reader.world.settings.cap).filter(|&cap| cap != self.cap);
        self.cap = reader.world.settings.cap;
        let status_changed = events.contains(&Event::StatusChanged);
        if !changes.is_empty() || cap.is_some() || status_changed {
            let watchers = self.watchers.iter().filter_map(Weak::upgrade);
            watchers.for_each(|watcher| watcher.post(&changes, cap, status_changed));
        }
        true
    }

    /// What is worth sending of a task that may have changed.
    fn change(&mut self, reader: &Reader, id: TaskId) -> Option<Change> {
        let task = reader.records().task(id).ok()?;
        let view = Arc::new(view::task(reader.world, &task));
        let now = clock::now().uptime;
        let change = match self.sent.get(&id) {
            Some((sent, at)) if differs_only_in_activity(sent, &view) => {
                let is_news = sent.activity != view.activity || memory(&view) / 2 > memory(sent);
                let gap = if is_news { ACTIVITY_GAP } else { TIME_GAP };
                (*sent != view && now >= *at + gap).then(|| Change::Activity(view.clone()))?
            }
            _ => Change::State(view.clone()),
        };
        match reader.world.is_at_rest(&task) {
            true => self.sent.remove(&id),
            false => self.sent.insert(id, (view, now)),
        };
        Some(change)
    }
}

fn differs_only_in_activity(old: &Task, new: &Task) -> bool {
    let Task { activity, last_activity_time, footprint, .. } = *old;
    // Usage changes with each call of a model. A task at rest has no later change for it to go with.
    let used = if new.settled { new } else { old };
    let (usage, tree_usage) = (used.usage.clone(), used.tree_usage.clone());
    *old == Task { activity, last_activity_time, footprint, usage, tree_usage, ..new.clone() }
}

fn memory(task: &Task) -> u64 {
    task.footprint.map_or(0, |footprint| footprint.memory_bytes)
}

impl Watcher {
    fn post(&self, changes: &[(TaskId, Change)], cap: Option<usize>, status_changed: bool) {
        let mut unsent = lock(&self.unsent);
        unsent.status_changed |= status_changed && self.only.is_none();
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
            return Err(Leaving::Restart.into());
        }
        let mut response = WatchResponse {
            cap: self.cap as u32,
            status_changed: self.status_changed,
            ..WatchResponse::default()
        };
        for (id, change) in self.changes {
            match change {
                Change::State(task) => response.tasks.push(Task::clone(&task)),
                Change::Activity(task) => {
                    let Task { activity, last_activity_time, footprint, .. } = *task;
                    response.activities.push(TaskActivity {
                        id: id.to_string(),
                        activity,
                        last_activity_time,
                        footprint,
                        cost: task.usage.as_ref().and_then(|usage| usage.cost),
                    });
                }
                Change::Removed => response.removed.push(id.to_string()),
            }
        }
        Ok(response)
    }
}
