//! A gRPC server on a Unix socket, as the scheduler and the workers both run it.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::server::NamedService;
use tonic::service::{InterceptorLayer, Routes};
use tonic::transport::Server;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Code, Request, Status};
use tonic_health::ServingStatus;
use tonic_reflection::server::Builder;
use tower::{Service, ServiceExt};
use tower_http::trace::TraceLayer;

/// How long calls may go on after `shutdown`.
const GRACE: Duration = Duration::from_millis(250);

/// Each service of Lanes, with one of its methods.
const OURS: [(&str, &str); 2] =
    [("lanes.v1.Lanes", "GetStatus"), ("lanes.worker.v1.Lane", "WatchHealth")];
const STANDARD: [&str; 3] = [
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
];

/// Serves `routes` with health and reflection, to this user alone, until `shutdown`.
pub async fn serve(
    listener: std::os::unix::net::UnixListener,
    routes: Routes,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let incoming = UnixListenerStream::new(tokio::net::UnixListener::from_std(listener)?);
    let incoming = incoming.then(|accepted| async {
        // Out of descriptors, `accept` fails at once and for ever.
        if accepted.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        accepted
    });

    let served = served(&routes).await?;
    let (reporter, health) = tonic_health::server::health_reporter();
    for name in &served {
        reporter.set_service_status(name, ServingStatus::Serving).await;
    }
    let also_served = served.clone();
    let routes = routes
        .add_service(health)
        .add_service(OnDemand(Arc::new(move || reflection(&served).build_v1().expect(BUILT_IN))))
        .add_service(OnDemand(Arc::new(move || {
            reflection(&also_served).build_v1alpha().expect(BUILT_IN)
        })));

    let trace = TraceLayer::new_for_grpc().on_failure(()).make_span_with(
        |request: &http::Request<Body>| tracing::info_span!("rpc", method = request.uri().path()),
    );
    let shutdown = shutdown.shared();
    let server = Server::builder()
        .layer(trace)
        .layer(InterceptorLayer::new(same_user))
        .add_routes(routes)
        .serve_with_incoming_shutdown(incoming, shutdown.clone());
    tokio::select! {
        result = server => Ok(result?),
        () = shutdown.then(|()| tokio::time::sleep(GRACE)) => Ok(()),
    }
}

fn same_user(request: Request<()>) -> Result<Request<()>, Status> {
    let peer = request.extensions().get::<UdsConnectInfo>().and_then(|info| info.peer_cred);
    if peer.is_some_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw()) {
        Ok(request)
    } else {
        Err(Status::permission_denied("this socket belongs to another user"))
    }
}

/// `Routes` does not list its services. A call with no message shows one, and reaches no handler.
async fn served(routes: &Routes) -> anyhow::Result<Vec<&'static str>> {
    let mut served = Vec::new();
    for (service, method) in OURS {
        let call = http::Request::post(format!("/{service}/{method}")).body(Body::empty())?;
        let answer = routes.clone().oneshot(call).await?;
        let status = Status::from_header_map(answer.headers());
        if status.is_none_or(|status| status.code() != Code::Unimplemented) {
            served.push(service);
        }
    }
    Ok(served)
}

const BUILT_IN: &str = "the built-in descriptors are valid";

fn reflection(served: &[&str]) -> Builder<'static> {
    let descriptors = [
        lanes_proto::DESCRIPTORS,
        tonic_types::pb::FILE_DESCRIPTOR_SET,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    ];
    let builder = descriptors
        .into_iter()
        .fold(Builder::configure(), Builder::register_encoded_file_descriptor_set);
    served.iter().chain(&STANDARD).fold(builder, |builder, name| builder.with_service_name(*name))
}

/// A service that is built for each call, and so costs nothing between calls.
#[derive(Clone)]
struct OnDemand<S>(Arc<dyn Fn() -> S + Send + Sync>);

impl<S: NamedService> NamedService for OnDemand<S> {
    const NAME: &'static str = S::NAME;
}

impl<S: Service<R>, R> Service<R> for OnDemand<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = tower::util::Oneshot<S, R>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> Self::Future {
        (self.0)().oneshot(request)
    }
}
