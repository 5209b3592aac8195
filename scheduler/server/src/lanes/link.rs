//! One task per lane, which carries orders to its worker and reports back until it is dead.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Result;
use lane_shared::folder::{LaneFolder, TaskFolder};
use lane_shared::journal;
use lane_shared::tree::Mark;
use lanes_core::{Command, Excerpt, LaneId};
use lanes_proto::v1::{Cause, ListSessionsResponse, Session};
use lanes_proto::worker::lane_client::LaneClient;
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Ended, Orders, Outcome, Record, WatchHealthRequest};
use prost::Message;
use tokio::sync::watch;
use tokio::time::sleep;
use tonic::transport::Channel;

use super::spawn::missing_program;
use super::sweep::{is_alive, pauses, recorded_pid, sweep};
use crate::engine::Engine;

/// The pause before a report that could not be stored is made again.
const RETRY: Duration = Duration::from_millis(200);
/// The pause before a worker that could not be started is tried again.
const OBSTACLE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Directive {
    Follow(Box<Orders>),
    Kill,
    /// This turn cannot be started, for this reason. Its prompt was not sent.
    Abandon(u32, String),
}

pub struct Link {
    pub engine: Engine,
    pub id: LaneId,
    pub folder: LaneFolder,
    pub mark: Mark,
    pub cursor: u64,
}

impl Link {
    /// What it awaits only now and then is boxed, or each lane would hold room for it throughout.
    pub async fn run(mut self, mut directives: watch::Receiver<Directive>) {
        let orders = directives.clone();
        tokio::select! {
            biased;
            _ = directives.wait_for(|directive| !matches!(directive, Directive::Follow(_))) => {}
            () = self.attend(orders) => {}
        }
        Box::pin(sweep(&self.folder, self.mark)).await;
        let last = directives.borrow().clone();
        while Box::pin(self.report_end(&last)).await.is_err() {
            sleep(RETRY).await;
        }
    }

    /// Returns when the worker's lock is free.
    async fn attend(&mut self, directives: watch::Receiver<Directive>) {
        for pause in pauses() {
            if !is_alive(&self.folder) {
                return;
            }
            if let Ok(channel) = Box::pin(lanes_proto::connect(&self.folder.socket())).await {
                let worker = LaneClient::new(channel);
                // However the link breaks, the lock says whether to connect again.
                tokio::select! {
                    _ = command(worker.clone(), directives.clone()) => {}
                    _ = self.listen(worker) => {}
                }
            }
            sleep(pause).await;
        }
    }

    async fn listen(&mut self, mut worker: LaneClient<Channel>) -> Result<()> {
        let request = WatchHealthRequest { scheduler: true };
        let mut pulses = Box::pin(worker.watch_health(request)).await?.into_inner();
        while let Some(health) = pulses.message().await? {
            let has_grown = health.journal_bytes > self.cursor;
            let journal = if has_grown { self.read()? } else { Excerpt::default() };
            let heard = Command::Heard { lane: self.id, health: Box::new(health), journal };
            // If it is not stored, the next connection starts with the same news.
            Box::pin(self.engine.execute(heard)).await?;
            if has_grown {
                self.catch_up().await?;
            }
        }
        Ok(())
    }

    /// Takes the cursor that is stored.
    async fn catch_up(&mut self) -> Result<()> {
        let id = self.id;
        let stored =
            self.engine.read(move |reader| Ok(reader.world.lanes.get(&id).map(|it| it.cursor)));
        self.cursor = stored.await?.unwrap_or(self.cursor);
        Ok(())
    }

    async fn report_end(&mut self, last: &Directive) -> Result<()> {
        // A report that was cut off may have been stored all the same.
        self.catch_up().await?;
        let mut journal = self.read().unwrap_or(Excerpt { torn: true, ..Excerpt::default() });
        if let Directive::Abandon(seq, why) = last {
            let outcome = Some(Outcome::failed(Cause::StartupFailed, why));
            let fact = Some(Fact::Ended(Ended { seq: *seq, outcome, ..Ended::default() }));
            journal.records.push(Record { fact, ..Record::default() });
        }
        let is_blank = journal.to == 0 && journal.records.is_empty() && !journal.torn;
        let report = match is_blank && recorded_pid(&self.folder).is_none() {
            true => Command::NeverStarted { lane: self.id, obstacle: None },
            false => Command::Gone { lane: self.id, journal, sessions: self.sessions() },
        };
        Ok(self.engine.execute(report).await.map(drop)?)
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

    /// What a lane that lists sessions leaves in its folder.
    fn sessions(&self) -> Vec<Session> {
        let bytes = std::fs::read(TaskFolder(self.folder.0.clone()).sessions()).unwrap_or_default();
        ListSessionsResponse::decode(&*bytes).unwrap_or_default().sessions
    }
}

/// Says that a lane could not get its worker, and later that another may be tried.
pub async fn report_obstacle(engine: Engine, lane: LaneId, error: anyhow::Error) {
    let why = format!("{error:#}");
    tracing::warn!(error = why, "cannot start a lane");
    while engine.execute(Command::NeverStarted { lane, obstacle: Some(why.clone()) }).await.is_err()
    {
        sleep(RETRY).await;
    }
    sleep(OBSTACLE_PAUSE).await;
    while missing_program().is_some() {
        sleep(OBSTACLE_PAUSE).await;
    }
    // It takes effect whether or not the starts that follow can be stored.
    let _ = engine.execute(Command::CanStart).await;
}

async fn command(
    mut worker: LaneClient<Channel>,
    mut directives: watch::Receiver<Directive>,
) -> Result<()> {
    loop {
        let directive = directives.borrow_and_update().clone();
        let idle = || Orders { protocol: lanes_proto::WORKER_PROTOCOL, ..Orders::default() };
        if let Directive::Follow(orders) = directive
            && *orders != idle()
            && Box::pin(worker.direct(*orders)).await.is_err()
        {
            // The health stream must stay open: it may be about to say why.
            sleep(RETRY).await;
            continue;
        }
        directives.changed().await?;
    }
}
