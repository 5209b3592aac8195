//! The worker's gRPC service. It only passes messages to and from the main loop.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use futures_util::{Stream, StreamExt};
use lanes_proto::v1::Environment;
use lanes_proto::worker::lane_server::{Lane, LaneServer};
use lanes_proto::worker::{
    Accepted, GetEnvironmentRequest, Grown, Health, Orders, WatchHealthRequest,
    WatchTranscriptRequest,
};
use lanes_proto::{MESSAGE_LIMIT, WORKER_PROTOCOL};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::WatchStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

/// The main loop's end of the service. Dropping it ends every stream.
pub struct Link {
    pub calls: mpsc::Receiver<Call>,
    pub health: watch::Sender<Health>,
    pub transcript: watch::Sender<()>,
    /// Each scheduler's stream holds a receiver.
    pub schedulers: watch::Sender<()>,
    /// What the lane was launched with.
    pub environment: Arc<OnceLock<Environment>>,
}

/// Answered once any orders are applied and fresh health is published.
pub struct Call {
    pub orders: Option<Box<Orders>>,
    pub done: oneshot::Sender<()>,
}

struct Service {
    calls: mpsc::Sender<Call>,
    health: watch::Receiver<Health>,
    transcript: watch::Receiver<()>,
    schedulers: watch::Sender<()>,
    environment: Arc<OnceLock<Environment>>,
}

pub fn new() -> (Link, Routes) {
    let (caller, calls) = mpsc::channel(8);
    let link = Link {
        calls,
        health: watch::Sender::default(),
        transcript: watch::Sender::default(),
        schedulers: watch::Sender::default(),
        environment: Arc::default(),
    };
    let service = Service {
        calls: caller,
        health: link.health.subscribe(),
        transcript: link.transcript.subscribe(),
        schedulers: link.schedulers.clone(),
        environment: link.environment.clone(),
    };
    (link, Routes::new(LaneServer::new(service).max_decoding_message_size(MESSAGE_LIMIT)))
}

impl Service {
    async fn call(&self, orders: Option<Box<Orders>>) -> Result<(), Status> {
        let (done, answer) = oneshot::channel();
        // A call that is not taken is dropped, and so is its `done`.
        let _ = self.calls.send(Call { orders, done }).await;
        answer.await.map_err(|_| Status::unavailable("the lane has ended"))
    }
}

type Updates<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

#[tonic::async_trait]
impl Lane for Service {
    async fn direct(&self, request: Request<Orders>) -> Result<Response<Accepted>, Status> {
        let orders = request.into_inner();
        if orders.protocol != WORKER_PROTOCOL {
            return Err(Status::failed_precondition(format!(
                "this worker speaks protocol {WORKER_PROTOCOL}, not {}",
                orders.protocol
            )));
        }
        self.call(Some(Box::new(orders))).await?;
        Ok(Response::new(Accepted {}))
    }

    async fn get_environment(
        &self,
        _: Request<GetEnvironmentRequest>,
    ) -> Result<Response<Environment>, Status> {
        let environment = self.environment.get().cloned().map(Response::new);
        environment.ok_or_else(|| Status::failed_precondition("the lane has not been launched"))
    }

    type WatchHealthStream = Updates<Health>;

    async fn watch_health(
        &self,
        request: Request<WatchHealthRequest>,
    ) -> Result<Response<Updates<Health>>, Status> {
        let presence = request.get_ref().scheduler.then(|| self.schedulers.subscribe());
        self.call(None).await?;
        Ok(Response::new(Box::pin(WatchStream::new(self.health.clone()).map(move |health| {
            let _held_by_the_stream = &presence;
            Ok(health)
        }))))
    }

    type WatchTranscriptStream = Updates<Grown>;

    async fn watch_transcript(
        &self,
        _: Request<WatchTranscriptRequest>,
    ) -> Result<Response<Updates<Grown>>, Status> {
        let changes = WatchStream::new(self.transcript.clone());
        Ok(Response::new(Box::pin(changes.map(|()| Ok(Grown {})))))
    }
}
