//! One task per lane, which carries orders to its worker and reports back until it is dead.
//! A new lane and a re-adopted one are treated alike.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Result;
use lane_shared::folder::LaneFolder;
use lane_shared::journal;
use lanes_proto::v1::{Cause, State};
use lanes_proto::worker::lane_client::LaneClient;
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Ended, Orders, Record, WatchHealthRequest};
use tokio::sync::watch;
use tokio::time::sleep;
use tonic::transport::Channel;

use super::sweep::{is_alive, pauses, recorded_pid, sweep};
use crate::engine::Engine;
use lanes_core::{Excerpt, LaneId, Outcome};

/// The pause before a report that could not be stored is made again.
const RETRY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub enum Directive {
    Follow(Box<Orders>),
    Kill,
    /// This turn cannot be started, for this reason. Its prompt was not sent.
    Abandon(u32, String),
}

struct Link {
    engine: Engine,
    id: LaneId,
    folder: LaneFolder,
    cursor: u64,
}

pub async fn link(
    engine: Engine,
    id: LaneId,
    folder: LaneFolder,
    cursor: u64,
    mut directives: watch::Receiver<Directive>,
) {
    let mut link = Link { engine, id, folder, cursor };
    let orders = directives.clone();
    tokio::select! {
        biased;
        _ = directives.wait_for(|directive| !matches!(directive, Directive::Follow(_))) => {}
        () = link.attend(orders) => {}
    }
    sweep(&link.folder).await;
    let last = directives.borrow().clone();
    while link.report_end(&last).await.is_err() {
        sleep(RETRY).await;
    }
}

impl Link {
    /// Returns when the worker's lock is free.
    async fn attend(&mut self, directives: watch::Receiver<Directive>) {
        for pause in pauses() {
            if !is_alive(&self.folder) {
                return;
            }
            if let Ok(channel) = lanes_proto::connect(&self.folder.socket()).await {
                let worker = LaneClient::new(channel);
                let broken = tokio::select! {
                    result = command(worker.clone(), directives.clone()) => result,
                    result = self.listen(worker) => result,
                };
                tracing::debug!(lane = %self.id, ?broken, "the link to a worker ended");
            }
            sleep(pause).await;
        }
    }

    async fn listen(&mut self, mut worker: LaneClient<Channel>) -> Result<()> {
        let mut pulses =
            worker.watch_health(WatchHealthRequest { scheduler: true }).await?.into_inner();
        while let Some(health) = pulses.message().await? {
            let journal =
                if health.journal_bytes > self.cursor { self.read()? } else { Excerpt::default() };
            let id = self.id;
            let heard = self.engine.change(move |core, now| {
                core.world.heard(id, health, journal, now);
                Ok(core.world.lanes.get(&id).map(|lane| lane.cursor))
            });
            // If it was not stored, the next connection starts with the same news.
            self.cursor = heard.await?.unwrap_or(self.cursor);
        }
        Ok(())
    }

    async fn report_end(&mut self, last: &Directive) -> Result<()> {
        let id = self.id;
        // A report that was cut off may have been stored all the same.
        let stored =
            self.engine.read(move |core| Ok(core.world.lanes.get(&id).map(|lane| lane.cursor)));
        self.cursor = stored.await?.unwrap_or(self.cursor);
        let unreadable = Excerpt { torn: true, ..Excerpt::default() };
        let mut journal = self.read().unwrap_or(unreadable);
        if let Directive::Abandon(seq, why) = last {
            let outcome = Some(Outcome::new(State::Failed, Cause::StartupFailed, why).into());
            journal.records.push(Record {
                fact: Some(Fact::Ended(Ended { seq: *seq, outcome, ..Ended::default() })),
                ..Record::default()
            });
        }
        let is_blank = journal.to == 0 && journal.records.is_empty() && !journal.torn;
        let never_started = is_blank && recorded_pid(&self.folder).is_none();
        let gone = self.engine.change(move |core, now| {
            match never_started {
                true => core.world.never_started(id, now),
                false => core.world.gone(id, journal, now),
            }
            Ok(())
        });
        Ok(gone.await?)
    }

    fn read(&self) -> std::io::Result<Excerpt> {
        let from = self.cursor;
        match journal::read(&self.folder.journal(), from) {
            Ok(batch) => {
                Ok(Excerpt { from, to: batch.cursor, records: batch.records, torn: batch.torn })
            }
            // The scheduler stopped before it had started this worker.
            Err(error) if error.kind() == ErrorKind::NotFound && from == 0 => {
                Ok(Excerpt::default())
            }
            Err(error) => Err(error),
        }
    }
}

async fn command(
    mut worker: LaneClient<Channel>,
    mut directives: watch::Receiver<Directive>,
) -> Result<()> {
    loop {
        let directive = directives.borrow_and_update().clone();
        let idle = Orders { protocol: lanes_proto::WORKER_PROTOCOL, ..Orders::default() };
        if let Directive::Follow(orders) = directive
            && *orders != idle
            && let Err(refusal) = worker.direct(*orders).await
        {
            // The health stream must stay open: it may be about to say why.
            tracing::debug!(%refusal, "a worker did not take its orders");
            sleep(RETRY).await;
            continue;
        }
        directives.changed().await?;
    }
}
