//! Reading tasks, and waiting for them.

use std::time::Duration;

use lanes_proto::v1::*;

use super::{Api, Call, request};
use crate::engine::{Caller, Core, Result};
use crate::store::Position;
use lanes_core::refuse;
use lanes_core::{Refused, Stage, TaskId};

impl Api {
    pub(super) async fn get_task(
        &self,
        Call { caller, request, .. }: Call<GetTaskRequest>,
    ) -> Result<Task> {
        let read = self.engine.read(move |core| {
            let id = core.resolve(caller, &request.task)?;
            let task = &core.world.tasks[id];
            let before = request::seq(request.before_turn).unwrap_or(u32::MAX);
            let turns =
                core.store.turns(id, before, request::page_size(request.turn_limit, 100))?;
            let note = |note: &lanes_core::Note| Note {
                time: Some(note.time.into()),
                text: note.text.clone(),
                report: note.report,
            };
            Ok(Task {
                turns: turns.iter().rev().map(|turn| core.world.view_turn(task, turn)).collect(),
                children: core.view_tasks(&task.children)?,
                notes: task.notes.iter().map(note).collect(),
                ..core.world.view_task(task)
            })
        });
        read.await
    }

    pub(super) async fn list_tasks(
        &self,
        Call { caller, request, .. }: Call<ListTasksRequest>,
    ) -> Result<ListTasksResponse> {
        let size = request::page_size(request.page_size, 50);
        let position = match request.page_token.as_str() {
            "" => Position::TOP,
            token => token
                .parse()
                .map_err(|_| Refused::Invalid.because("that is not a page token from ListTasks"))?,
        };
        let read = self.engine.read(move |core| {
            if let Some(descendants) = core.reach(caller)? {
                return Ok(ListTasksResponse {
                    tasks: core.view_tasks(&descendants)?,
                    next_page_token: String::new(),
                });
            }
            let mut tasks = core.store.tasks_below(position, size + 1)?;
            let more = !tasks.split_off(tasks.len().min(size as usize)).is_empty();
            let first = if request.page_token.is_empty() {
                core.store.needing_attention()?
            } else {
                Vec::new()
            };
            let rest = tasks.iter().filter(|task| task.attention == Attention::Unspecified);
            Ok(ListTasksResponse {
                next_page_token: tasks
                    .last()
                    .filter(|_| more)
                    .map(|last| Position::from(last).to_string())
                    .unwrap_or_default(),
                tasks: first.iter().chain(rest).map(|task| core.world.view_task(task)).collect(),
            })
        });
        read.await
    }

    pub(super) async fn wait(
        &self,
        Call { caller, request, .. }: Call<WaitRequest>,
    ) -> Result<WaitResponse> {
        let WaitRequest { tasks, any, timeout } = request;
        let timeout =
            request::duration(timeout, "timeout")?.map_or(Duration::MAX, Duration::from_millis);
        if tasks.is_empty() {
            refuse!(Invalid, "name a task to wait for");
        }
        // What is no longer in memory has settled.
        let is_over = move |core: &Core, ids: &[TaskId]| {
            let settled = |id| core.world.tasks.get(id).is_none_or(|task| task.settled);
            if any { ids.iter().any(settled) } else { ids.iter().all(settled) }
        };
        let named = self.engine.read(move |core| {
            let ids =
                tasks.iter().map(|name| core.resolve(caller, name)).collect::<Result<Vec<_>>>()?;
            let unsettled = ids.iter().map(|&id| &core.world.tasks[id]).find(|task| !task.settled);
            if let Some(name) = unsettled.map(|task| task.spec.name.clone())
                && !is_over(core, &ids)
            {
                core.spare_agent_a_wait(caller, &name)?;
            }
            Ok(ids)
        });
        let ids = named.await?;
        let (watched, late) = (ids.clone(), ids.clone());
        let answer = move |core: &Core, ids: &[TaskId]| {
            Ok(WaitResponse { timed_out: !is_over(core, ids), tasks: core.view_tasks(ids)? })
        };
        let settled = self.engine.until(ids, move |core| {
            is_over(core, &watched).then(|| answer(core, &watched)).transpose()
        });
        match tokio::time::timeout(timeout, self.unless_ended(settled)).await {
            Ok(response) => response,
            Err(_) => self.engine.read(move |core| answer(core, &late)).await,
        }
    }

    pub(super) async fn get_timeline(
        &self,
        Call { caller, request, .. }: Call<GetTimelineRequest>,
    ) -> Result<Timeline> {
        let read = self.engine.read(move |core| {
            core.person(caller, "see every task")?;
            let mut spans = Vec::new();
            for turn in
                core.store.last_started(request::page_size(request.limit, 200))?.iter().rev()
            {
                let task = core.task(turn.key.task)?;
                spans.extend((!task.spec.listing).then(|| Span {
                    lane: turn.lane.map_or(0, |lane| lane.0),
                    task: task.name().to_owned(),
                    task_id: task.id.to_string(),
                    turn: turn.key.seq,
                    state: core.world.turn_state(turn).into(),
                    start_time: turn.started.map(Into::into),
                    end_time: if let Stage::Ended { at, .. } = turn.stage {
                        Some(at.into())
                    } else {
                        None
                    },
                }));
            }
            Ok(Timeline { spans })
        });
        read.await
    }
}

impl Core {
    pub(super) fn view_tasks(&self, ids: &[TaskId]) -> Result<Vec<Task>> {
        ids.iter().map(|&id| self.view_task(id)).collect()
    }

    /// The tasks that an agent may reach. A person has no such bound.
    pub(super) fn reach(&mut self, caller: Caller) -> Result<Option<Vec<TaskId>>> {
        let Some(agent) = self.agent(caller)? else { return Ok(None) };
        Ok(Some(self.load_tree(agent)?.into_iter().filter(|&task| task != agent).collect()))
    }

    /// An agent that waited in its lane might be holding the very place that its child needs.
    pub(super) fn spare_agent_a_wait(&mut self, caller: Caller, unsettled: &str) -> Result<()> {
        if self.agent(caller)?.is_some() {
            refuse!(WrongState, "{unsettled} has not settled: end your turn; you will be woken");
        }
        Ok(())
    }
}
