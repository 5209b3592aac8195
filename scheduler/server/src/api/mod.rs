//! `lanes.v1`: checks each request, and hands it to the engine.

mod approvals;
mod control;
mod diff;
mod handoff;
mod harnesses;
mod placement;
mod presence;
mod remove;
mod request;
mod sessions;
mod status;
mod submit;
mod tasks;
mod transcript;
mod watch;

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::stream::{BoxStream, Stream, StreamExt};
use lanes_proto::v1::lanes_server::Lanes;
use lanes_proto::v1::*;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Response, Status};

use crate::engine::{Caller, Ending, Engine, Error, Result};
use crate::telemetry::origin;
use lanes_core::Origin;
use lanes_setup::home::Home;

#[derive(Clone)]
pub struct Api {
    engine: Engine,
    home: Home,
    on_demand: bool,
    started: SystemTime,
    feed: Arc<watch::Feed>,
    /// See [`Api::with_worktrees`].
    worktrees: Arc<tokio::sync::Mutex<()>>,
    /// Set once, when the scheduler is to stop serving.
    ending: tokio::sync::watch::Sender<Option<Ending>>,
}

/// A request with what is known of its sender.
struct Call<T> {
    caller: Caller,
    origin: Origin,
    request: T,
}

impl<T> From<Request<T>> for Call<T> {
    fn from(request: Request<T>) -> Self {
        let peer =
            request.extensions().get::<UdsConnectInfo>().and_then(|info| info.peer_cred?.pid());
        Self {
            caller: Caller(peer.map(|pid| pid as u32)),
            origin: origin::read(request.metadata()),
            request: request.into_inner(),
        }
    }
}

impl Api {
    pub fn new(engine: Engine, home: Home, on_demand: bool) -> Self {
        Self {
            engine,
            home,
            on_demand,
            started: SystemTime::now(),
            feed: Arc::default(),
            worktrees: Arc::default(),
            ending: Default::default(),
        }
    }

    /// Ends every open call. The first reason stands.
    pub fn end(&self, ending: Ending) {
        self.ending.send_modify(|reason| _ = reason.get_or_insert(ending));
    }

    pub async fn ended(&self) -> Ending {
        let mut ending = self.ending.subscribe();
        ending
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|ending| *ending)
            .unwrap_or(Ending::Restart)
    }

    /// Runs work that may last, until the scheduler goes away.
    async fn unless_ended<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            ending = self.ended() => Err(ending.into()),
        }
    }

    fn stream<T: Send + 'static>(
        &self,
        items: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Status>> {
        let next = |(api, mut items): (Self, BoxStream<'static, Result<T>>)| async move {
            let item = api.unless_ended(async { items.next().await.transpose() }).await?;
            Ok::<_, Error>(item.map(|item| (item, (api, items))))
        };
        futures_util::stream::try_unfold((self.clone(), items.boxed()), next)
            .map(|item| Ok(item?))
            .boxed()
    }
}

/// Routes each RPC to the method of the same name.
macro_rules! route {
    ($($rpc:ident($request:ty) -> $response:ty;)*) => {
        #[tonic::async_trait]
        impl Lanes for Api {
            type WatchStream = BoxStream<'static, Result<WatchResponse, Status>>;
            type ReadTranscriptStream = BoxStream<'static, Result<ReadTranscriptResponse, Status>>;

            $(async fn $rpc(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                Ok(Response::new(Api::$rpc(self, request.into()).await?))
            })*
        }
    };
}

route! {
    submit(SubmitRequest) -> SubmitResponse;
    send(SendRequest) -> SubmitResponse;
    get_task(GetTaskRequest) -> Task;
    list_tasks(ListTasksRequest) -> ListTasksResponse;
    watch(WatchRequest) -> Self::WatchStream;
    read_transcript(ReadTranscriptRequest) -> Self::ReadTranscriptStream;
    get_result(GetResultRequest) -> TurnResult;
    wait(WaitRequest) -> WaitResponse;
    get_diff(TaskRequest) -> Diff;
    get_timeline(GetTimelineRequest) -> Timeline;
    interrupt(TurnRequest) -> InterruptResponse;
    resume(TaskRequest) -> TurnsResponse;
    cancel(TurnRequest) -> TurnsResponse;
    mark_seen(TurnRequest) -> Task;
    share(TaskRequest) -> Task;
    close(TaskRequest) -> Task;
    remove(RemoveRequest) -> RemoveResponse;
    prune(PruneRequest) -> RemoveResponse;
    list_approvals(ListApprovalsRequest) -> ListApprovalsResponse;
    answer(AnswerRequest) -> Approval;
    list_harnesses(ListHarnessesRequest) -> ListHarnessesResponse;
    record_verdict(RecordVerdictRequest) -> Harness;
    list_sessions(ListSessionsRequest) -> ListSessionsResponse;
    report(ReportRequest) -> Task;
    list_presence(ListPresenceRequest) -> ListPresenceResponse;
    check_in(CheckInRequest) -> Presence;
    heartbeat(Guest) -> Presence;
    check_out(Guest) -> Presence;
    get_status(GetStatusRequest) -> SchedulerStatus;
    restart(RestartRequest) -> StopResponse;
    shutdown(ShutdownRequest) -> StopResponse;
}
