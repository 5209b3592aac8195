//! Transcripts, which are read from files and bypass the engine.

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
use crate::engine::Reader;
use crate::error::Result;
use lanes_core::{Caller, Event, LaneId, TurnKey};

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
        let ReadTranscriptRequest { task, turn, cursor, follow } = request;
        let opened = self.engine.read(move |reader| {
            let records = reader.records();
            let task = records.task(records.resolve(caller, &task)?)?;
            let key =
                task.id.turn(request::seq(turn).unwrap_or(reader.world.task_state(&task).seq));
            let turn = reader.view_turn(key)?;
            let prompt = (cursor == 0).then(|| prompt_entry(reader, key, &turn)).transpose()?;
            Ok((key, prompt, turn))
        });
        let (key, mut prompt, turn) = opened.await?;
        let follow = follow && !turn.state().is_final() && caller == Caller::Person;
        let (sender, mut turns) = watch::channel(turn);
        if follow {
            self.engine.observe(follower(key, sender)).await?;
        }
        let mut cursor = cursor.saturating_sub(AFTER_PROMPT);
        let home = self.home.clone();
        Ok(self.stream(async_stream::try_stream! {
            let mut sent = None;
            let mut lane = 0;
            let mut growth = stream::pending().boxed();
            loop {
                // The state is read first: a turn that has ended has written all that it will.
                let turn = turns.borrow_and_update().clone();
                let page = transcript::read(&home.task(key.task), key.seq, cursor).context("cannot read the transcript")?;
                let drained = page.entries.is_empty();
                let ended = turn.state().is_final();
                if turn.lane != lane {
                    lane = turn.lane;
                    growth = watch_growth(home.lane(LaneId(lane)));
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
}

/// Passes on each change of a turn, until it has ended or nobody reads.
fn follower(key: TurnKey, sender: watch::Sender<Turn>) -> impl FnMut(&Reader, &[Event]) -> bool {
    let mut is_first = true;
    move |reader, events| {
        let concerns =
            |event: &Event| *event == Event::LineChanged || event.task() == Some(key.task);
        if std::mem::take(&mut is_first) || events.iter().any(concerns) {
            let Ok(turn) = reader.view_turn(key) else { return false };
            if *sender.borrow() != turn {
                sender.send_replace(turn);
            }
        }
        !sender.is_closed() && !sender.borrow().state().is_final()
    }
}

fn prompt_entry(reader: &Reader, key: TurnKey, turn: &Turn) -> Result<Entry> {
    let Prompt { mut text, files } = reader.store.prompt(key)?;
    if text.len() > PROMPT_SHOWN {
        text.truncate(text.floor_char_boundary(PROMPT_SHOWN));
        text += "\n[the agent got all of it; only the first MiB is shown]";
    }
    text.extend(files.iter().map(|file| format!("\n[file: {}]", file.path)));
    Ok(Entry { time: turn.create_time, after_turn: false, item: Some(Item::Prompt(text)) })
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
