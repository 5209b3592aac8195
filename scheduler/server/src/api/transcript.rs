//! Transcripts and results, which are read from files and bypass the engine.

use std::time::Duration;

use anyhow::Context;
use futures_util::stream::{self, BoxStream, StreamExt};
use lane_shared::folder::LaneFolder;
use lane_shared::transcript;
use lanes_proto::v1::entry::Item;
use lanes_proto::v1::*;
use lanes_proto::worker::WatchTranscriptRequest;
use lanes_proto::worker::lane_client::LaneClient;
use tokio::sync::watch;
use tonic::Status;

use super::{Api, Call, request};
use crate::engine::{Core, Result};
use lanes_core::{LaneId, TurnKey};

/// A client's cursor is the file's plus this, which leaves 0 to mean "before the prompt".
const AFTER_PROMPT: u64 = 1;

/// How much of a prompt a transcript shows.
const PROMPT_SHOWN: usize = 1 << 20;

/// Most short turns are over before a connection to their worker would have been of use.
const SHORT_TURN: Duration = Duration::from_millis(15);

impl Api {
    pub(super) async fn read_transcript(
        &self,
        Call { caller, request, .. }: Call<ReadTranscriptRequest>,
    ) -> Result<BoxStream<'static, Result<ReadTranscriptResponse, Status>>> {
        let opened = self.engine.read(move |core| {
            let id = core.resolve(caller, &request.task)?;
            let key = id.turn(
                request::seq(request.turn)
                    .unwrap_or(core.world.task_state(&core.world.tasks[id]).0),
            );
            let turn = core.view_turn(key)?;
            let prompt =
                (request.cursor == 0).then(|| core.prompt_entry(key, &turn)).transpose()?;
            let follow =
                request.follow && !turn.state().is_final() && core.agent(caller)?.is_none();
            let (sender, turns) = watch::channel(turn);
            if follow {
                core.observe(move |core, changed| {
                    if changed.tasks.contains(&id) {
                        let Ok(turn) = core.view_turn(key) else { return false };
                        sender.send_if_modified(|known| std::mem::replace(known, turn) != *known);
                    }
                    !sender.is_closed() && !sender.borrow().state().is_final()
                });
            }
            Ok((key, prompt, turns, follow, request.cursor.saturating_sub(AFTER_PROMPT)))
        });
        let (key, mut prompt, mut turns, follow, mut cursor) = opened.await?;
        let home = self.home.clone();
        Ok(self.stream(async_stream::try_stream! {
            let (mut sent, mut lane, mut growth) = (None, 0, stream::pending().boxed());
            loop {
                // The state is read first: a turn that has ended has written all that it will.
                let turn = turns.borrow_and_update().clone();
                let page = transcript::read(&home.task(key.task), key.seq, cursor).context("cannot read the transcript")?;
                let (drained, ended) = (page.entries.is_empty(), turn.state().is_final());
                if turn.lane != lane {
                    (lane, growth) = (turn.lane, watch_growth(home.lane(LaneId(turn.lane))));
                }
                let news = (sent.as_ref() != Some(&turn) || (drained && ended && follow)).then_some(turn);
                cursor = page.cursor;
                if news.is_some() || !drained {
                    sent = news.clone().or(sent);
                    let entries = prompt.take().into_iter().chain(page.entries).collect();
                    yield ReadTranscriptResponse { entries, cursor: cursor + AFTER_PROMPT, turn: news };
                }
                if !drained {
                    tokio::task::yield_now().await;
                    continue;
                }
                let more = !ended && tokio::select! {
                    changed = turns.changed() => changed.is_ok(),
                    _ = growth.next() => true,
                };
                if !more {
                    break;
                }
            }
        }))
    }

    pub(super) async fn get_result(
        &self,
        Call { caller, request, .. }: Call<GetResultRequest>,
    ) -> Result<TurnResult> {
        let found = self.engine.read(move |core| {
            let id = core.resolve(caller, &request.task)?;
            let task = core.world.tasks[id].clone();
            if !task.settled {
                core.spare_agent_a_wait(caller, task.name())?;
            }
            let started = core
                .world
                .active_turn(id)
                .map(|turn| turn.key.seq)
                .or(task.last.map(|last| last.seq));
            let key = id.turn(request::seq(request.turn).or(started).unwrap_or(1));
            let turn = core.view_turn(key)?;
            let reports = match core.agent(caller)? {
                Some(agent) => core.step(|core, _| Ok(core.world.mark_read(agent, key)))?,
                None => Vec::new(),
            };
            Ok((key, task.spec.name, turn, reports))
        });
        let (key, task, turn, reports) = found.await?;
        let mut result = TurnResult { task, reports, ..self.fold(key).await? };
        if !turn.state().is_final() {
            let open =
                result.tool_calls.iter_mut().filter(|call| call.status() == ToolStatus::Unfinished);
            open.for_each(|call| call.set_status(ToolStatus::Running));
        }
        Ok(TurnResult { turn: Some(turn), ..result })
    }

    /// What a turn's transcript comes to.
    pub(super) async fn fold(&self, key: TurnKey) -> Result<TurnResult> {
        let folder = self.home.task(key.task);
        let folded = tokio::task::spawn_blocking(move || transcript::result(&folder, key.seq));
        Ok(folded
            .await
            .map_err(std::io::Error::from)
            .flatten()
            .context("cannot read the transcript")?)
    }
}

impl Core {
    fn prompt_entry(&self, key: TurnKey, turn: &Turn) -> Result<Entry> {
        let Prompt { mut text, files } = self.store.prompt(key)?;
        if text.len() > PROMPT_SHOWN {
            text.truncate(text.floor_char_boundary(PROMPT_SHOWN));
            text += "\n[the agent got all of it; only the first MiB is shown]";
        }
        text.extend(files.iter().map(|file| format!("\n[file: {}]", file.path)));
        Ok(Entry { time: turn.create_time, after_turn: false, item: Some(Item::Prompt(text)) })
    }
}

/// Yields whenever a lane's transcript may have grown. It never ends: the turn's state says when to stop.
fn watch_growth(lane: LaneFolder) -> BoxStream<'static, ()> {
    let signals = async move {
        tokio::time::sleep(SHORT_TURN).await;
        let channel = lanes_proto::connect(&lane.socket()).await.ok()?;
        let grown =
            LaneClient::new(channel).watch_transcript(WatchTranscriptRequest {}).await.ok()?;
        Some(stream::iter([()]).chain(grown.into_inner().map(drop)))
    };
    stream::once(signals).flat_map(stream::iter).flatten().chain(stream::pending()).boxed()
}
