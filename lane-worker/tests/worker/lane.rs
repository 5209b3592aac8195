//! Starts the real worker the way the scheduler does.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use lane_shared::folder::{LaneFolder, TaskFolder};
use lane_shared::tree::Mark;
use lane_shared::{journal, transcript};
use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::{Prompt, TurnResult};
use lanes_proto::worker::lane_client::LaneClient;
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Assignment, Ended, Health, Launch, Limits, Orders, WatchHealthRequest};
use tempfile::TempDir;
use tonic::transport::Channel;

const PATIENCE: Duration = Duration::from_secs(60);

/// As in the scenarios, `LANES_TEST_BINARIES` names a folder with another build.
fn worker() -> String {
    match std::env::var("LANES_TEST_BINARIES") {
        Ok(folder) => format!("{folder}/lane-worker"),
        Err(_) => env!("CARGO_BIN_EXE_lane-worker").to_owned(),
    }
}

pub struct Lane {
    pub folder: LaneFolder,
    pub task: TaskFolder,
    pub client: LaneClient<Channel>,
    pub worker: Child,
    mark: Mark,
    _scratch: TempDir,
}

pub async fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let wait = async {
        loop {
            match look() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never happened")
}

pub fn turn(seq: u32, text: &str) -> Option<Assignment> {
    let prompt = Some(Prompt { text: text.into(), files: Vec::new() });
    Some(Assignment { seq, prompt, ..Assignment::default() })
}

impl Lane {
    pub async fn start(task: &TempDir) -> Self {
        Self::start_after(task, ":").await
    }

    /// From a shell that has run these commands.
    pub async fn start_after(task: &TempDir, commands: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let folder = LaneFolder(scratch.path().canonicalize().unwrap());
        let lock = File::create(folder.lock()).unwrap();
        lock.lock().unwrap();
        fs::write(folder.journal(), "").unwrap();
        let listener = OwnedFd::from(UnixListener::bind(folder.socket()).unwrap());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("{commands}; exec \"$0\" \"$@\""), &worker()]);
        command.arg("hold").arg(&folder.0).stdin(lock).stdout(listener).stderr(Stdio::inherit());
        let mark = Mark::create(&folder).unwrap();
        mark.apply(&mut command);
        let worker = command.spawn().unwrap();
        let client = LaneClient::new(lanes_proto::connect(&folder.socket()).await.unwrap());
        let task = TaskFolder(task.path().canonicalize().unwrap());
        Self { folder, task, client, worker, mark, _scratch: scratch }
    }

    /// The shell agent, working in the task's folder.
    pub fn shell(&self) -> Launch {
        let folder = self.task.0.to_str().unwrap().to_owned();
        Launch {
            command: vec![worker(), "shell".into(), folder.clone()],
            directory: folder.clone(),
            task_folder: folder,
            dialect: "shell".into(),
            trust_load: true,
            limits: Some(Limits { cancel: 200, ..Limits::default() }),
            ..Launch::default()
        }
    }

    pub async fn direct(&mut self, orders: Orders) {
        self.client.direct(Orders { protocol: WORKER_PROTOCOL, ..orders }).await.unwrap();
    }

    pub async fn begin(&mut self, launch: Launch, seq: u32, text: &str) {
        self.direct(Orders { launch: Some(launch), turn: turn(seq, text), ..Orders::default() })
            .await;
    }

    pub async fn health(&mut self, wanted: impl Fn(&Health) -> bool) -> Health {
        let request = WatchHealthRequest { scheduler: true };
        let mut stream = self.client.watch_health(request).await.unwrap().into_inner();
        let wait = async {
            loop {
                let health = stream.message().await.unwrap().expect("the lane ended");
                if wanted(&health) {
                    return health;
                }
            }
        };
        tokio::time::timeout(PATIENCE, wait).await.expect("it never had that health")
    }

    pub fn facts(&self) -> Vec<Fact> {
        let records = journal::read(&self.folder.journal(), 0).unwrap().records;
        records.into_iter().filter_map(|record| record.fact).collect()
    }

    pub async fn ended(&self, seq: u32) -> Ended {
        eventually(|| {
            self.facts().into_iter().find_map(|fact| match fact {
                Fact::Ended(ended) if ended.seq == seq => Some(ended),
                _ => None,
            })
        })
        .await
    }

    pub fn result(&self, seq: u32) -> TurnResult {
        transcript::result(&self.task, seq).unwrap()
    }

    pub async fn said(&self, seq: u32, text: &str) {
        eventually(|| self.result(seq).text.contains(text).then_some(())).await;
    }

    /// Waits for the lock, as the scheduler does.
    pub async fn gone(&self) {
        eventually(|| File::open(self.folder.lock()).unwrap().try_lock().ok()).await;
    }

    /// The lane's processes, less the worker.
    pub fn tree(&self) -> Vec<u32> {
        let mut members = self.mark.members();
        members.retain(|&pid| pid != self.worker.id());
        members
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        while self.mark.kill() > 0 {}
        let _ = self.worker.wait();
    }
}
