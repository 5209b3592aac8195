//! What a turn came to.

use std::io;
use std::path::Path;

use anyhow::Context;
use futures_util::stream::BoxStream;
use lane_shared::folder::TaskFolder;
use lane_shared::transcript::{self, Summary};
use lanes_core::{Caller, TurnKey, Verb};
use lanes_proto::v1::{GetResultRequest, ToolStatus, TurnResult};
use tonic::Status;

use super::{Api, Call, request};
use crate::error::{Result, off_loop};
use crate::view;

type Fold = fn(&TaskFolder, u32) -> io::Result<Summary>;

impl Api {
    pub(super) async fn get_result(&self, call: Call<GetResultRequest>) -> Result<TurnResult> {
        let whole: Fold =
            |task, seq| Ok(Summary { result: transcript::result(task, seq)?, long_message: None });
        Ok(self.result(call, whole).await?.1.result)
    }

    pub(super) async fn read_result(
        &self,
        call: Call<GetResultRequest>,
    ) -> Result<BoxStream<'static, Result<TurnResult, Status>>> {
        let (key, Summary { result, long_message }) =
            self.result(call, transcript::summary).await?;
        let mut first = Some(TurnResult { text: String::new(), ..result });
        let api = self.clone();
        Ok(self.stream(async_stream::try_stream! {
            let mut rest = long_message.unwrap_or_default();
            loop {
                let take = move |task: &TaskFolder, seq| Ok((rest.take(task, seq)?, rest));
                let (piece, left) = api.fold(key, take).await?;
                let Some(final_message) = piece else { break };
                rest = left;
                yield TurnResult { final_message, ..first.take().unwrap_or_default() };
            }
            if let Some(only) = first {
                yield only;
            }
        }))
    }

    async fn result(&self, call: Call<GetResultRequest>, fold: Fold) -> Result<(TurnKey, Summary)> {
        let Call { caller, request, .. } = call;
        let found = self.engine.read(move |reader| {
            let records = reader.records();
            let task = records.task(records.resolve(caller, &request.task)?)?;
            records.may_wait(caller, task.id)?;
            let seq = request::seq(request.turn).or(reader.world.current_seq(&task));
            let key = task.id.turn(seq.unwrap_or(1));
            let check = view::check(reader.world, &task);
            Ok((key, task.spec.clone(), reader.view_turn(key)?, check))
        });
        let (key, spec, turn, check) = found.await?;
        let reports = self.take_reports(caller, key).await?;
        let mut folded = self.fold(key, fold).await?;
        let result = &mut folded.result;
        (result.task, result.reports, result.check) = (spec.name, reports, check);
        if let Some(root) = spec.root {
            let snapshots = self.snapshots.clone();
            let recorded =
                off_loop(move || Ok(snapshots.files_of(&key.task.to_string(), key.seq)?));
            if let Some(recorded) = recorded.await? {
                // Git knows nothing of what the agent edited outside its checkout.
                let is_outside = |path: &String| {
                    Path::new(path).is_absolute() && !Path::new(path).starts_with(&root)
                };
                result.files_changed.retain(is_outside);
                result
                    .files_changed
                    .splice(..0, recorded.iter().map(|path| format!("{root}/{path}")));
            }
        }
        if !turn.state().is_final() {
            let open =
                result.tool_calls.iter_mut().filter(|call| call.status() == ToolStatus::Unfinished);
            open.for_each(|call| call.set_status(ToolStatus::Running));
        }
        result.turn = Some(turn);
        Ok((key, folded))
    }

    /// For an agent, spares it a digest of this turn, and gives the reports that this would have held.
    async fn take_reports(&self, caller: Caller, key: TurnKey) -> Result<Vec<String>> {
        if caller == Caller::Person {
            return Ok(Vec::new());
        }
        self.engine.call(caller, Verb::Read(key)).await?;
        let read =
            self.engine.read(move |it| Ok(it.records().task(key.task)?.read_reports.clone()));
        Ok(read
            .await?
            .filter(|read| read.seq == key.seq)
            .map(|read| read.reports)
            .unwrap_or_default())
    }

    /// Goes through a turn's transcript, off the loop.
    pub(super) async fn fold<T: Send + 'static>(
        &self,
        key: TurnKey,
        fold: impl FnOnce(&TaskFolder, u32) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.home.task(key.task);
        off_loop(move || Ok(fold(&folder, key.seq).context("cannot read the transcript")?)).await
    }
}
