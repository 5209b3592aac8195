//! `lanes.v1`: turns each request into a query or a command, and what comes of it into a response.

mod approvals;
mod budget;
mod check;
mod control;
mod diff;
mod handoff;
mod harnesses;
mod landing;
mod last_words;
mod limits;
mod list;
mod presence;
mod project;
mod remove;
mod request;
mod result;
mod retry;
mod send;
mod sessions;
mod status;
mod steer;
mod submit;
mod tasks;
mod transcript;
mod undo;
mod usage;
mod wait;
mod watch;
mod worktree;

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::stream::{BoxStream, Stream, StreamExt};
use lanes_core::{Caller, Command, EnvironmentRef, Origin, TaskId};
use lanes_git::Snapshots;
use lanes_proto::v1::lanes_server::Lanes;
use lanes_proto::v1::*;
use lanes_setup::config::Config;
use lanes_setup::home::Home;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Code, Request, Response, Status};

use crate::configuration::Configuration;
use crate::engine::Engine;
use crate::environments;
use crate::error::{Error, Leaving, Result, off_loop};
use crate::search::Search;
use crate::telemetry::origin;

#[derive(Clone)]
pub struct Api {
    engine: Engine,
    home: Home,
    configuration: Configuration,
    snapshots: Snapshots,
    search: Search,
    on_demand: bool,
    started: SystemTime,
    feed: Arc<watch::Feed>,
    /// Set once, when the scheduler is to stop serving.
    leaving: tokio::sync::watch::Sender<Option<Leaving>>,
}

/// A request with what is known of its sender.
struct Call<T> {
    caller: Caller,
    origin: Origin,
    request: T,
}

impl Api {
    pub fn new(
        engine: Engine,
        home: Home,
        configuration: Configuration,
        search: Search,
        on_demand: bool,
    ) -> Self {
        Self {
            engine,
            snapshots: Snapshots::new(&home),
            home,
            configuration,
            search,
            on_demand,
            started: SystemTime::now(),
            feed: Arc::default(),
            leaving: Default::default(),
        }
    }

    /// Ends every open call. The first reason stands.
    pub fn leave(&self, leaving: Leaving) {
        self.leaving.send_modify(|reason| _ = reason.get_or_insert(leaving));
    }

    pub async fn left(&self) -> Leaving {
        let mut leaving = self.leaving.subscribe();
        let reason = leaving.wait_for(Option::is_some).await.ok().and_then(|reason| *reason);
        reason.unwrap_or(Leaving::Restart)
    }

    /// Runs work that may last, until the scheduler goes away.
    async fn while_serving<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            leaving = self.left() => Err(leaving.into()),
        }
    }

    /// Looks at the person's files, any of which may be on a disk that does not answer.
    async fn on_disk<T: Send + 'static>(
        &self,
        look: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.while_serving(off_loop(look)).await
    }

    fn stream<T: Send + 'static>(
        &self,
        items: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Status>> {
        let next = |(api, mut items): (Self, BoxStream<'static, Result<T>>)| async move {
            let item = api.while_serving(async { items.next().await.transpose() }).await?;
            Ok::<_, Error>(item.map(|item| (item, (api, items))))
        };
        futures_util::stream::try_unfold((self.clone(), items.boxed()), next)
            .map(|item| Ok(item?))
            .boxed()
    }

    async fn identify<T>(&self, request: Request<T>) -> Result<Call<T>> {
        let peer = request.extensions().get::<UdsConnectInfo>();
        let pid = peer.and_then(|peer| peer.peer_cred?.pid()).map(|pid| pid as u32);
        let origin = origin::read(request.metadata());
        let caller = self.engine.read(move |reader| reader.caller(pid)).await?;
        Ok(Call { caller, origin, request: request.into_inner() })
    }

    async fn resolve(&self, caller: Caller, name: &str) -> Result<TaskId> {
        let name = name.to_owned();
        self.engine.read(move |reader| Ok(reader.records().resolve(caller, &name)?)).await
    }

    async fn task(&self, id: TaskId) -> Result<lanes_core::Task> {
        self.engine.read(move |reader| Ok(reader.records().task(id)?.into_owned())).await
    }

    async fn reference(&self, id: TaskId, given: &Option<Environment>) -> Result<EnvironmentRef> {
        Ok(environments::reference(given.as_ref(), &self.task(id).await?.spec.harness))
    }

    async fn view_task(&self, id: TaskId) -> Result<Task> {
        self.engine.read(move |reader| reader.view_task(id)).await
    }

    /// The config file as it is now. A bad one refuses the call.
    async fn config(&self) -> Result<Arc<Config>> {
        let api = self.clone();
        let bad = |error| Error::Rejected(Code::FailedPrecondition, format!("{error:#}"));
        // It goes through even if the client leaves, or the core would miss a change.
        let reload = tokio::spawn(async move {
            let configuration = api.configuration.clone();
            if off_loop(move || configuration.reload().map_err(bad)).await? {
                // The settings take effect whether or not what follows from them can be stored.
                let _ = api.engine.execute(Command::Configure(api.configuration.settings())).await;
            }
            Ok(api.configuration.get())
        });
        self.while_serving(async { reload.await.map_err(|_| Leaving::Restart)? }).await
    }
}

/// Routes each RPC to the method of the same name.
macro_rules! route {
    ($($rpc:ident($request:ty) -> $response:ty;)*) => {
        #[tonic::async_trait]
        impl Lanes for Api {
            type WatchStream = BoxStream<'static, Result<WatchResponse, Status>>;
            type ReadTranscriptStream = BoxStream<'static, Result<ReadTranscriptResponse, Status>>;
            type ReadResultStream = BoxStream<'static, Result<TurnResult, Status>>;

            $(async fn $rpc(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                let call = self.identify(request).await?;
                Ok(Response::new(Api::$rpc(self, call).await?))
            })*
        }
    };
}

route! {
    submit(SubmitRequest) -> SubmitResponse;
    send(SendRequest) -> SubmitResponse;
    steer(SteerRequest) -> SteerResponse;
    get_task(GetTaskRequest) -> Task;
    list_tasks(ListTasksRequest) -> ListTasksResponse;
    watch(WatchRequest) -> Self::WatchStream;
    read_transcript(ReadTranscriptRequest) -> Self::ReadTranscriptStream;
    get_result(GetResultRequest) -> TurnResult;
    read_result(GetResultRequest) -> Self::ReadResultStream;
    wait(WaitRequest) -> WaitResponse;
    get_diff(TaskRequest) -> Diff;
    get_timeline(GetTimelineRequest) -> Timeline;
    get_usage(GetUsageRequest) -> UsageReport;
    retry(RetryRequest) -> RetryResponse;
    interrupt(TurnRequest) -> InterruptResponse;
    resume(TaskRequest) -> TurnsResponse;
    cancel(TurnRequest) -> TurnsResponse;
    mark_seen(TurnRequest) -> Task;
    share(TaskRequest) -> Task;
    close(TaskRequest) -> Task;
    remove(RemoveRequest) -> RemoveResponse;
    prune(PruneRequest) -> RemoveResponse;
    get_project(GetProjectRequest) -> Project;
    trust(Project) -> Project;
    run_check(TaskRequest) -> Task;
    undo(UndoRequest) -> UndoResponse;
    land(LandRequest) -> LandResponse;
    list_approvals(ListApprovalsRequest) -> ListApprovalsResponse;
    answer(AnswerRequest) -> Approval;
    list_harnesses(ListHarnessesRequest) -> ListHarnessesResponse;
    pause_harness(HarnessRequest) -> Harness;
    resume_harness(HarnessRequest) -> Harness;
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
