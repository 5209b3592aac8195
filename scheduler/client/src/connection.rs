//! A connection that heals: it outlasts a restart or a crash of the scheduler, but not a shutdown.

use std::error::Error;
use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use lanes_proto::v1::{
    Approval, GetResultRequest, GetTaskRequest, ListApprovalsRequest, Task, TurnResult,
};
use lanes_setup::home::Home;
use tokio::time::sleep;
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_types::StatusExt;

use crate::origin;
use crate::reach::{Client, client, reach, running};

/// How long a scheduler that restarts has to come back, before a client starts another.
const RESTART_GRACE: Duration = Duration::from_secs(2);
/// A client gives up after this many failures with no calm `RESTART_GRACE` between them.
const FAILURE_LIMIT: u32 = 200;
const RETRY_PAUSE: Duration = Duration::from_millis(25);
/// The most turns that one call gives.
const TURN_PAGE: u32 = 1000;

/// A status as an error that reads as its message alone.
#[derive(Debug)]
pub struct CallError(pub Status);

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.message())
    }
}

impl Error for CallError {}

pub fn status_of(error: &anyhow::Error) -> Option<&Status> {
    error.downcast_ref().map(|CallError(status)| status)
}

/// The `ErrorInfo` reason, such as `RESTARTING`.
pub fn reason(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

/// An id that nobody else has, with which a request can safely be sent again.
pub fn fresh_id() -> String {
    format!("{:x}-{:016x}", std::process::id(), fastrand::u64(..))
}

/// How a scheduler went away that is to be replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    Restart,
    Crash,
}

impl Outage {
    /// `None` for any other status, such as a refusal or a shutdown.
    pub(crate) fn of(status: &Status) -> Option<Self> {
        if reason(status).as_deref() == Some("RESTARTING") {
            return Some(Self::Restart);
        }
        is_broken(status).then_some(Self::Crash)
    }
}

/// Whether the transport made this status up: one that the scheduler sent has no source.
fn is_broken(status: &Status) -> bool {
    status.source().is_some()
}

/// What is still to come of a final message.
pub struct Rest(Streaming<TurnResult>);

impl Rest {
    pub async fn next(&mut self) -> Result<Option<String>> {
        let piece = self.0.message().await.map_err(CallError);
        Ok(piece.context("only the start of the message was read")?.map(|it| it.final_message))
    }
}

/// It connects at its first call. Its clones share what is connected by then.
#[derive(Clone)]
pub struct Connection {
    home: Home,
    client: Option<Client>,
    may_start: bool,
    failures: u32,
    recovered: Instant,
    began: SystemTime,
}

impl Connection {
    pub fn new(home: Home) -> Self {
        let began = SystemTime::now();
        Self { home, client: None, may_start: true, failures: 0, recovered: Instant::now(), began }
    }

    /// A connection to the scheduler that runs, if one does. It never starts another.
    pub async fn if_running(home: &Home) -> Option<Self> {
        let client = client(running(home).await?);
        Some(Self { client: Some(client), may_start: false, ..Self::new(home.clone()) })
    }

    /// Connects, and starts a scheduler if none runs. A call on the client is tried only once.
    pub async fn client(&mut self) -> Result<&mut Client> {
        let client = match self.client.take() {
            Some(client) => client,
            None if self.may_start => client(reach(&self.home).await?),
            None => bail!("the scheduler has gone away"),
        };
        Ok(self.client.insert(client))
    }

    /// Makes a call that does no harm when it arrives twice, again if the connection breaks.
    pub async fn call<Q: Clone, A>(
        &mut self,
        rpc: impl AsyncFn(&mut Client, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A> {
        loop {
            let status = match rpc(self.client().await?, request.clone()).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            let outage = Outage::of(&status).ok_or(CallError(status))?;
            self.reconnect(outage).await?;
        }
    }

    /// As [`Self::call`], for one that makes a turn: the turn's trace begins with this connection.
    pub async fn call_traced<Q: Clone, A>(
        &mut self,
        rpc: impl AsyncFn(&mut Client, Request<Q>) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A> {
        let began = self.began;
        let traced =
            async |client: &mut Client, request| rpc(client, origin::attach(request, began)).await;
        self.call(traced, request).await
    }

    /// Makes a call that is repeated only when it is known to have had no effect.
    pub async fn call_once<Q: Clone, A>(
        &mut self,
        rpc: impl AsyncFn(&mut Client, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A> {
        let guarded = async |client: &mut Client, request| match rpc(client, request).await {
            // A broken call that is `Unavailable` never connected.
            Err(status) if is_broken(&status) && status.code() != Code::Unavailable => {
                Err(Status::unknown(
                    "the scheduler went away before it answered; `lanes ls` shows whether the command took effect",
                ))
            }
            answer => answer,
        };
        self.call(guarded, request).await
    }

    /// The task with its newest turn.
    pub async fn task(&mut self, task: &str) -> Result<Task> {
        self.task_with_turns(task, 1).await
    }

    /// The task with up to this many of its newest turns.
    pub async fn task_with_turns(&mut self, task: &str, turn_limit: u32) -> Result<Task> {
        let request = GetTaskRequest { task: task.into(), turn_limit, ..GetTaskRequest::default() };
        self.call(Client::get_task, request).await
    }

    /// The task with all its turns.
    pub async fn whole_task(&mut self, task: &str) -> Result<Task> {
        let mut task = self.task_with_turns(task, TURN_PAGE).await?;
        self.add_earlier_turns(&mut task, 1).await?;
        Ok(task)
    }

    /// Adds those that the task lacks, down to the turn numbered `lowest`.
    pub async fn add_earlier_turns(&mut self, task: &mut Task, lowest: u32) -> Result<()> {
        while let Some(oldest) = task.turns.first().filter(|turn| turn.seq > lowest) {
            let request = GetTaskRequest {
                task: task.id.clone(),
                turn_limit: TURN_PAGE.min(oldest.seq - lowest),
                before_turn: oldest.seq,
                look_afresh: false,
            };
            let page = self.call(Client::get_task, request).await?;
            if page.turns.is_empty() {
                break;
            }
            task.turns.splice(..0, page.turns);
        }
        Ok(())
    }

    /// What a turn came to, with the start of its final message; and the rest of that.
    pub async fn result(&mut self, request: GetResultRequest) -> Result<(TurnResult, Rest)> {
        let open = async |client: &mut Client, request| {
            let mut pieces = client.read_result(request).await?.into_inner();
            let first = pieces.message().await?;
            let first = first.ok_or_else(|| Status::unknown("the scheduler gave no result"))?;
            Ok(Response::new((first, Rest(pieces))))
        };
        self.call(open, request).await
    }

    /// The requests that wait for a person, oldest first. An empty name stands for every task.
    pub async fn approvals(&mut self, task: &str) -> Result<Vec<Approval>> {
        let request = ListApprovalsRequest { task: task.into() };
        Ok(self.call(Client::list_approvals, request).await?.approvals)
    }

    /// Gets ready for another try. If no scheduler is back by then, that try starts one.
    pub(crate) async fn reconnect(&mut self, outage: Outage) -> Result<()> {
        let calm = self.recovered.elapsed() > RESTART_GRACE;
        self.failures = if calm { 1 } else { self.failures + 1 };
        if self.failures > FAILURE_LIMIT {
            bail!("the scheduler keeps going away; see {}", self.home.log().display());
        }
        let grace = if outage == Outage::Restart { RESTART_GRACE } else { Duration::ZERO };
        let deadline = Instant::now() + grace;
        self.client = loop {
            sleep(RETRY_PAUSE).await;
            let channel = running(&self.home).await;
            if channel.is_some() || Instant::now() >= deadline {
                break channel.map(client);
            }
        };
        self.recovered = Instant::now();
        Ok(())
    }
}
