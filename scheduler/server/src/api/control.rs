//! The verbs that act on a task that exists.

use lanes_core::{Caller, Refusal, TaskId, Verb};
use lanes_proto::v1::*;

use super::{Api, Call, request};
use crate::error::{Result, reject};

const REPORT_BYTES: usize = 16 << 10;

impl Api {
    pub(super) async fn interrupt(
        &self,
        Call { caller, request, .. }: Call<TurnRequest>,
    ) -> Result<InterruptResponse> {
        let task = self.resolve(caller, &request.task).await?;
        let turn = request::seq(request.turn);
        let reply = self.engine.call(caller, Verb::Interrupt { task, turn }).await?;
        let read = self.engine.read(move |reader| {
            let unstored = reader.storage_error.filter(|_| reader.world.has_unstored_interrupts());
            Ok(InterruptResponse {
                task: Some(reader.view_task(task)?),
                turn: reply.turns.first().map(|&key| reader.view_turn(key)).transpose()?,
                already_finished: reply.changed_nothing,
                storage_error: unstored.unwrap_or_default().to_owned(),
            })
        });
        read.await
    }

    pub(super) async fn resume(&self, call: Call<TaskRequest>) -> Result<TurnsResponse> {
        self.act_on(call.caller, &call.request.task, Verb::Resume).await
    }

    pub(super) async fn cancel(&self, call: Call<TurnRequest>) -> Result<TurnsResponse> {
        let turn = request::seq(call.request.turn);
        self.act_on(call.caller, &call.request.task, |task| Verb::Cancel { task, turn }).await
    }

    pub(super) async fn mark_seen(&self, call: Call<TurnRequest>) -> Result<Task> {
        let turn = request::seq(call.request.turn);
        let seen =
            self.act_on(call.caller, &call.request.task, |task| Verb::MarkSeen { task, turn });
        Ok(seen.await?.task.unwrap_or_default())
    }

    pub(super) async fn share(&self, call: Call<TaskRequest>) -> Result<Task> {
        let shared = self.act_on(call.caller, &call.request.task, Verb::Share);
        Ok(shared.await?.task.unwrap_or_default())
    }

    pub(super) async fn close(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<Task> {
        let task = self.resolve(caller, &request.task).await?;
        self.engine.call(caller, Verb::Close(task)).await?;
        self.until_laneless(vec![task]).await?;
        self.view_task(task).await
    }

    pub(super) async fn report(
        &self,
        Call { caller, request, .. }: Call<ReportRequest>,
    ) -> Result<Task> {
        let text = request.text.trim();
        match text.len() {
            0 => reject!(InvalidArgument, "the report is empty"),
            1..=REPORT_BYTES => {}
            _ => reject!(ResourceExhausted, "a report is at most {} KiB", REPORT_BYTES >> 10),
        }
        self.engine.call(caller, Verb::Report(text.to_owned())).await?;
        self.view_task(caller.agent().ok_or(Refusal::ReportFromOutside)?).await
    }

    /// Resolves when each task's lanes that were told to stop are gone.
    pub(super) async fn until_laneless(&self, tasks: Vec<TaskId>) -> Result<()> {
        let gone = self.engine.until_each(tasks, |world, id| {
            let mut lanes = world.tasks.get(&id).into_iter().flat_map(|task| task.lanes());
            lanes.all(|lane| !world.is_stopping(&world.lanes[lane]))
        });
        self.while_serving(gone).await
    }

    async fn act_on(
        &self,
        caller: Caller,
        name: &str,
        verb: impl FnOnce(TaskId) -> Verb,
    ) -> Result<TurnsResponse> {
        let task = self.resolve(caller, name).await?;
        let reply = self.engine.call(caller, verb(task)).await?;
        let turns = reply.turns.iter().map(|key| key.seq).collect();
        Ok(TurnsResponse { task: Some(self.view_task(task).await?), turns })
    }
}
