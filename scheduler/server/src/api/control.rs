//! The verbs that act on a task that exists.

use lanes_proto::v1::*;

use super::{Api, Call, request};
use crate::engine::{Caller, Core, Result};
use lanes_core::refuse;
use lanes_core::{Millis, TaskId, TurnKey};

const REPORT_BYTES: usize = 16 << 10;

impl Api {
    pub(super) async fn interrupt(
        &self,
        Call { caller, request, .. }: Call<TurnRequest>,
    ) -> Result<InterruptResponse> {
        let done = self.engine.read(move |core| {
            let (id, named) = (core.resolve(caller, &request.task)?, request::seq(request.turn));
            let (active, last) = (core.world.active_turn(id), core.world.tasks[id].last);
            let seq = named.or(active.map(|turn| turn.key.seq)).or(last.map(|last| last.seq));
            let stopped = core.step(|core, now| Ok(core.world.interrupt(id, named, now)?))?;
            let turn = seq.map(|seq| core.view_turn(id.turn(seq))).transpose()?;
            Ok(InterruptResponse {
                task: Some(core.view_task(id)?),
                turn,
                already_finished: !stopped,
            })
        });
        done.await
    }

    pub(super) async fn resume(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<TurnsResponse> {
        self.change_turns(caller, request.task, move |core, id, now| {
            core.check_reopening(id)?;
            core.admit_release(caller, id)?;
            let released = core.world.resume(id, now)?;
            if !released.is_empty() {
                core.lend_environment(id)?;
            }
            Ok(released)
        })
        .await
    }

    pub(super) async fn cancel(
        &self,
        Call { caller, request, .. }: Call<TurnRequest>,
    ) -> Result<TurnsResponse> {
        let seq = request::seq(request.turn);
        self.change_turns(caller, request.task, move |core, id, now| {
            Ok(core.world.cancel(id, seq, now)?)
        })
        .await
    }

    pub(super) async fn mark_seen(
        &self,
        Call { caller, request, .. }: Call<TurnRequest>,
    ) -> Result<Task> {
        let seen = self.change_turns(caller, request.task, move |core, id, _| {
            if core.agent(caller)?.is_none() {
                core.world.mark_seen(id, request::seq(request.turn));
            }
            Ok(Vec::new())
        });
        Ok(seen.await?.task.unwrap_or_default())
    }

    pub(super) async fn share(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<Task> {
        let shared = self.change_turns(caller, request.task, move |core, id, _| {
            core.world.share(id);
            core.admit_release(caller, id)?;
            Ok(Vec::new())
        });
        Ok(shared.await?.task.unwrap_or_default())
    }

    pub(super) async fn close(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<Task> {
        let closed = self.engine.change(move |core, _| {
            let id = core.resolve(caller, &request.task)?;
            core.world.close(id)?;
            Ok(id)
        });
        let id = closed.await?;
        self.until_laneless(vec![id]).await?;
        self.engine.read(move |core| core.view_task(id)).await
    }

    pub(super) async fn report(
        &self,
        Call { caller, request, .. }: Call<ReportRequest>,
    ) -> Result<Task> {
        match request.text.trim().len() {
            0 => refuse!(Invalid, "the report is empty"),
            1..=REPORT_BYTES => {}
            _ => refuse!(Limit, "a report is at most {} KiB", REPORT_BYTES >> 10),
        }
        let reported = self.engine.change(move |core, now| {
            let Some(agent) = core.agent(caller)? else {
                refuse!(WrongState, "only a child task can report, from inside its lane")
            };
            core.world.report(agent, request.text.trim().to_owned(), now)?;
            core.view_task(agent)
        });
        reported.await
    }

    /// Resolves when each closed task's lane is gone, or the task has been opened again.
    pub(super) async fn until_laneless(&self, tasks: Vec<TaskId>) -> Result<()> {
        let is_done = |core: &Core, id: &TaskId| {
            core.world.tasks.get(id).is_none_or(|task| task.lane.is_none() || !task.closed)
        };
        let gone = self.engine.until(tasks.clone(), move |core| {
            Ok(tasks.iter().all(|id| is_done(core, id)).then_some(()))
        });
        self.unless_ended(gone).await
    }

    async fn change_turns(
        &self,
        caller: Caller,
        name: String,
        verb: impl FnOnce(&mut Core, TaskId, Millis) -> Result<Vec<TurnKey>> + Send + 'static,
    ) -> Result<TurnsResponse> {
        let done = self.engine.read(move |core| {
            let id = core.resolve(caller, &name)?;
            let turns = core.step(|core, now| verb(core, id, now))?;
            Ok(TurnsResponse {
                task: Some(core.view_task(id)?),
                turns: turns.iter().map(|key| key.seq).collect(),
            })
        });
        done.await
    }
}

impl Core {
    fn admit_release(&mut self, caller: Caller, task: TaskId) -> Result<()> {
        let Some(agent) = self.agent(caller)? else { return Ok(()) };
        Ok(self.world.admit_release(agent, task)?)
    }
}
