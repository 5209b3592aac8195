//! Reading tasks, and waiting for them.

use std::collections::BTreeSet;
use std::time::Duration;

use lanes_core::{Event, Stage, TaskId, World};
use lanes_proto::v1::*;

use super::{Api, Call, request};
use crate::engine::Reader;
use crate::error::{Result, reject};
use crate::view;

const JOBS_SHOWN: u32 = 100;

impl Api {
    pub(super) async fn get_task(
        &self,
        Call { caller, request, .. }: Call<GetTaskRequest>,
    ) -> Result<Task> {
        if request.look_afresh {
            self.look_afresh(self.resolve(caller, &request.task).await?).await?;
        }
        let read = self.engine.read(move |reader| {
            let records = reader.records();
            let task = records.task(records.resolve(caller, &request.task)?)?;
            let before = request::seq(request.before_turn).unwrap_or(u32::MAX);
            let limit = request::page_size(request.turn_limit, 100);
            let turns = reader.store.turns(task.id, before, limit)?;
            let jobs = match task.jobs {
                0 => Vec::new(),
                _ => reader.store.jobs(task.id, JOBS_SHOWN)?,
            };
            let note = |note: &lanes_core::Note| Note {
                time: Some(note.time.into()),
                text: note.text.clone(),
                report: note.report,
            };
            Ok(Task {
                turns: turns
                    .iter()
                    .rev()
                    .map(|turn| Turn {
                        usage: Some(turn.usage.into()),
                        ..view::turn(reader.world, &task, turn)
                    })
                    .collect(),
                jobs: jobs.iter().rev().map(|job| view::turn(reader.world, &task, job)).collect(),
                children: reader.view_tasks(&task.children)?,
                notes: task.notes.iter().map(note).collect(),
                ..view::task_with_usage(reader.world, &task)
            })
        });
        read.await
    }

    pub(super) async fn wait(
        &self,
        Call { caller, request, .. }: Call<WaitRequest>,
    ) -> Result<WaitResponse> {
        let WaitRequest { tasks, any, timeout } = request;
        let timeout = request::duration(timeout, "timeout")?;
        if tasks.is_empty() {
            reject!(InvalidArgument, "name a task to wait for");
        }
        let named = self.engine.read(move |reader| {
            let records = reader.records();
            let ids = tasks.iter().map(|name| records.resolve(caller, name));
            let waiter = Waiter::new(reader.world, ids.collect::<Result<_, _>>()?, any);
            if !waiter.is_over() {
                waiter.ids.iter().try_for_each(|&id| records.may_wait(caller, id))?;
            }
            Ok(waiter.ids)
        });
        let ids = named.await?;
        let watched = ids.clone();
        let mut waiter = None;
        let settled = self.engine.listen(move |reader, events| {
            let waiter =
                waiter.get_or_insert_with(|| Waiter::new(reader.world, watched.clone(), any));
            waiter.hear(reader.world, events);
            waiter.is_over().then(|| waiter.answer(reader)).transpose()
        });
        let limit = timeout.map_or(Duration::MAX, Duration::from_millis);
        match tokio::time::timeout(limit, self.while_serving(settled.await?)).await {
            Ok(response) => response,
            Err(_) => self.engine.read(move |it| Waiter::new(it.world, ids, any).answer(it)).await,
        }
    }

    pub(super) async fn get_timeline(
        &self,
        Call { caller, request, .. }: Call<GetTimelineRequest>,
    ) -> Result<Timeline> {
        caller.must_be_person("see every task")?;
        let read = self.engine.read(move |reader| {
            let turns = reader.store.last_started(request::page_size(request.limit, 200))?;
            let spans = turns.iter().rev().map(|turn| {
                Ok(Span {
                    lane: turn.lane.map_or(0, |lane| lane.0),
                    task: reader.records().name(turn.key.task)?,
                    task_id: turn.key.task.to_string(),
                    turn: turn.key.seq,
                    state: reader.world.turn_state(turn).into(),
                    start_time: turn.started.map(Into::into),
                    end_time: match turn.stage {
                        Stage::Ended { at, .. } => Some(at.into()),
                        _ => None,
                    },
                })
            });
            Ok(Timeline { spans: spans.collect::<Result<_>>()? })
        });
        read.await
    }
}

/// Follows which of some tasks have settled, at the cost of those that change.
struct Waiter {
    ids: Vec<TaskId>,
    any: bool,
    all: BTreeSet<TaskId>,
    unsettled: BTreeSet<TaskId>,
}

impl Waiter {
    fn new(world: &World, ids: Vec<TaskId>, any: bool) -> Self {
        let all = BTreeSet::from_iter(ids.iter().copied());
        let unsettled = all.iter().copied().filter(|&id| !world.is_settled(id)).collect();
        Self { ids, any, all, unsettled }
    }

    fn hear(&mut self, world: &World, events: &[Event]) {
        for id in events.iter().filter_map(Event::task).filter(|id| self.all.contains(id)) {
            match world.is_settled(id) {
                true => self.unsettled.remove(&id),
                false => self.unsettled.insert(id),
            };
        }
    }

    fn is_over(&self) -> bool {
        if self.any { self.unsettled.len() < self.all.len() } else { self.unsettled.is_empty() }
    }

    fn answer(&self, reader: &Reader) -> Result<WaitResponse> {
        Ok(WaitResponse { timed_out: !self.is_over(), tasks: reader.view_tasks(&self.ids)? })
    }
}
