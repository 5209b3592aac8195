//! Reading tasks.

use lanes_core::Stage;
use lanes_proto::v1::*;

use super::{Api, Call, request};
use crate::error::Result;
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
                queue: reader.world.queue_of(&task),
                ..view::task(reader.world, &task)
            })
        });
        read.await
    }

    pub(super) async fn get_timeline(
        &self,
        Call { caller, request, .. }: Call<GetTimelineRequest>,
    ) -> Result<Timeline> {
        caller.must_be_person("see every task")?;
        let read = self.engine.read(move |reader| {
            let turns = reader.store.last_started(request::page_size(request.limit, 200))?;
            let spans = turns.iter().rev().map(|turn| {
                let (end_time, cause) = match &turn.stage {
                    Stage::Ended { at, outcome } => (Some((*at).into()), outcome.cause.into()),
                    _ => (None, 0),
                };
                Ok(Span {
                    lane: turn.lane.map_or(0, |lane| lane.0),
                    task: reader.records().name(turn.key.task)?,
                    task_id: turn.key.task.to_string(),
                    turn: turn.key.seq,
                    state: reader.world.turn_state(turn).into(),
                    start_time: turn.started.map(Into::into),
                    end_time,
                    cause,
                    kind: view::kind(turn).into(),
                })
            });
            Ok(Timeline { spans: spans.collect::<Result<_>>()? })
        });
        read.await
    }
}
