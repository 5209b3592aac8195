//! A worker from another release, played by this process and a `sleep` that holds its lock.

use std::fs::{self, File};
use std::os::unix::net::UnixListener;

use futures_util::stream::{self, BoxStream, StreamExt};
use lane_shared::tree::Mark;
use lanes_core::LaneId;
use lanes_proto::worker::lane_server::{Lane, LaneServer};
use lanes_proto::worker::*;
use lanes_tests::home::{Home, Running, Setup};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

/// Keeps quiet until the gate opens, and then names its protocol.
struct Foreign(tokio::sync::watch::Receiver<bool>);

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Lane for Foreign {
    async fn get_environment(
        &self,
        _: Request<lanes_proto::worker::GetEnvironmentRequest>,
    ) -> Result<Response<lanes_proto::v1::Environment>, Status> {
        Err(Status::unimplemented("another protocol"))
    }

    type WatchHealthStream = BoxStream<'static, Result<Health, Status>>;
    type WatchTranscriptStream = BoxStream<'static, Result<Grown, Status>>;

    async fn direct(&self, _: Request<Orders>) -> Reply<Accepted> {
        Err(Status::failed_precondition("another protocol"))
    }

    async fn watch_health(&self, _: Request<WatchHealthRequest>) -> Reply<Self::WatchHealthStream> {
        self.0.clone().wait_for(|&open| open).await.unwrap();
        let health = Health { protocol: 999, ..Health::default() };
        Ok(Response::new(stream::iter([Ok(health)]).chain(stream::pending()).boxed()))
    }

    async fn watch_transcript(
        &self,
        _: Request<WatchTranscriptRequest>,
    ) -> Reply<Self::WatchTranscriptStream> {
        Ok(Response::new(stream::pending().boxed()))
    }
}

#[test]
fn a_worker_of_another_protocol_is_counted_and_then_stopped_with_a_true_state() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.start_hanging("old", "say one");
    let worker = home.worker_pid("old");
    home.kill(home.scheduler_pid());
    home.kill(worker);

    let folder = home.paths.lane(LaneId(1));
    let lock = File::open(folder.lock()).unwrap();
    lock.lock().unwrap();
    let mut command = home.program("sleep");
    Mark::of(&folder).apply(command.arg("600").stdin(lock));
    let mut holder = Running::start(&mut command);
    drop(command);
    fs::remove_file(folder.socket()).unwrap();
    let listener = UnixListener::bind(folder.socket()).unwrap();
    let (gate, opened) = tokio::sync::watch::channel(false);
    std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let routes = Routes::new(LaneServer::new(Foreign(opened)));
        runtime.block_on(lane_shared::rpc::serve(listener, routes, std::future::pending()))
    });

    home.start("new", "say two");
    assert_eq!(home.states("new"), ["queued/lane"]);
    gate.send_replace(true);
    home.run(&["wait", "old"]).exits(5);
    assert!(home.turn("old", 1)["message"].to_string().contains("protocol 999"));
    assert!(!holder.is_running());
    assert_eq!(home.outcomes("new"), ["completed"]);
    assert_eq!(home.ledger().prompts().len(), 2);
}
