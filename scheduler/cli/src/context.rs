//! What every verb is given: the home, the output format, and a connection that heals.

use std::error::Error;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use lanes_proto::json::to_json;
use lanes_proto::v1::{GetTaskRequest, Task};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tonic::{Code, Request, Response, Status, Streaming};

use super::exit::{Exit, Refusal, reason};
use super::output;
use lanes_client::origin;
use lanes_client::{self as client, Client};
use lanes_setup::home::Home;

/// How long a scheduler that went away has to come back, before a command starts another.
const RESTART_GRACE: Duration = Duration::from_secs(2);
/// A command gives up after this many failures with no calm `RESTART_GRACE` between them.
const FAILURE_LIMIT: u32 = 200;
const RETRY_PAUSE: Duration = Duration::from_millis(25);

pub struct Context {
    pub home: Home,
    pub json: bool,
    client: Option<Client>,
    failures: u32,
    recovered: Instant,
    began: SystemTime,
}

impl Context {
    pub fn new(home: Home, json: bool) -> Self {
        Self {
            home,
            json,
            client: None,
            failures: 0,
            recovered: Instant::now(),
            began: SystemTime::now(),
        }
    }

    /// Prints the message with `--json`, and otherwise the text, which must be clean.
    pub fn print<M: prost::Name>(&self, message: &M, text: impl FnOnce(&M) -> String) {
        if self.json { output::json(&to_json(message)) } else { output::line(text(message)) }
    }

    /// As [`Self::print`], for an array.
    pub fn print_all<M: prost::Name>(&self, messages: &[M], text: impl FnOnce(&[M]) -> String) {
        match self.json {
            true => output::json(&messages.iter().map(to_json).collect()),
            false => output::line(text(messages)),
        }
    }

    /// Makes a call that does no harm when it arrives twice, again if the connection breaks.
    pub async fn call<Q: Clone, A>(
        &mut self,
        rpc: impl AsyncFn(&mut Client, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A> {
        loop {
            match rpc(self.client().await?, request.clone()).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => self.recover(Some(status)).await?,
            }
        }
    }

    /// As [`Self::call`], for one that makes a turn: the turn's trace begins with this command.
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
        let request = GetTaskRequest { task: task.into(), turn_limit: 1, before_turn: 0 };
        self.call(Client::get_task, request).await
    }

    /// The task with all its turns.
    pub async fn whole_task(&mut self, task: &str) -> Result<Task> {
        const PAGE: u32 = 1000;
        let mut request = GetTaskRequest { task: task.into(), turn_limit: PAGE, before_turn: 0 };
        let mut task = self.call(Client::get_task, request.clone()).await?;
        while let Some(oldest) = task.turns.first().filter(|turn| turn.seq > 1) {
            request.before_turn = oldest.seq;
            let page = self.call(Client::get_task, request.clone()).await?;
            if page.turns.is_empty() {
                break;
            }
            task.turns.splice(..0, page.turns);
        }
        Ok(task)
    }

    /// The next message of a stream that should not end, or `None` when it must be opened again.
    pub async fn next<A>(&mut self, stream: &mut Streaming<A>) -> Result<Option<A>> {
        match stream.message().await {
            Ok(Some(message)) => return Ok(Some(message)),
            ended => self.recover(ended.err()).await?,
        }
        Ok(None)
    }

    /// Gets ready for another try if the scheduler crashed or restarts; any other status is an
    /// error. `None` stands for a stream that just ended.
    pub async fn recover(&mut self, status: Option<Status>) -> Result<()> {
        match status {
            Some(status) if reason(&status).as_deref() == Some("RESTARTING") => {
                self.reconnect(RESTART_GRACE).await
            }
            Some(status) if !is_broken(&status) => Err(Refusal(status).into()),
            _ => self.reconnect(Duration::ZERO).await,
        }
    }

    /// Connects, and starts a scheduler if none runs.
    pub async fn client(&mut self) -> Result<&mut Client> {
        let client = match self.client.take() {
            Some(client) => client,
            None => client::client(client::reach(&self.home).await?),
        };
        Ok(self.client.insert(client))
    }

    async fn reconnect(&mut self, grace: Duration) -> Result<()> {
        let calm = self.recovered.elapsed() > RESTART_GRACE;
        self.failures = if calm { 1 } else { self.failures + 1 };
        if self.failures > FAILURE_LIMIT {
            bail!("the scheduler keeps going away; see {}", self.home.log().display());
        }
        let deadline = Instant::now() + grace;
        self.client = loop {
            sleep(RETRY_PAUSE).await;
            let channel = client::running(&self.home).await;
            if channel.is_some() || Instant::now() >= deadline {
                break channel.map(client::client);
            }
        };
        self.recovered = Instant::now();
        Ok(())
    }
}

/// An id that nobody else has, with which a request can safely be sent again.
pub fn fresh_id() -> String {
    format!("{:x}-{:016x}", std::process::id(), fastrand::u64(..))
}

/// Whether the transport made this status up: one that the scheduler sent has no source.
fn is_broken(status: &Status) -> bool {
    status.source().is_some()
}

/// Does the work, unless Ctrl-C comes first.
pub async fn detachable(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    tokio::select! {
        biased;
        _ = ctrl_c.recv() => Ok(Exit::Detached),
        exit = work => exit,
    }
}
