//! Keeps the machine from idle sleep while a turn runs.
//!
//! The system's own program holds the lock for as long as a `cat` runs, and that ends with its
//! input. So the lock goes with this process, however this ends.

use std::process::Stdio;
use std::time::Duration;

use lanes_core::World;
use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::configuration::Configuration;
use crate::engine::{Observer, Reader};

#[cfg(target_os = "linux")]
const HOLDER: &[&str] =
    &["systemd-inhibit", "--what=idle", "--who=Lanes", "--why=An agent is at work", "cat"];
#[cfg(target_os = "macos")]
const HOLDER: &[&str] = &["/usr/bin/caffeinate", "-i", "/bin/cat"];

/// The lock follows the work this much later, so that a short turn, or a gap between two, starts nothing.
const DELAY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Vigil {
    finish: oneshot::Sender<()>,
    keeper: JoinHandle<()>,
}

impl Vigil {
    pub fn start(configuration: Configuration) -> (Self, Observer) {
        let (sender, wanted) = watch::channel(false);
        let observer = move |reader: &Reader, _: &[_]| {
            let is_wanted = has_work(reader.world) && configuration.get().keep_awake;
            sender.send_if_modified(|was| std::mem::replace(was, is_wanted) != is_wanted);
            true
        };
        let (finish, finishing) = oneshot::channel();
        let keeper = tokio::spawn(async move {
            let mut holder = None;
            tokio::select! {
                _ = keep(wanted, &mut holder) => {}
                _ = finishing => {}
            }
            release(&mut holder).await;
        });
        (Self { finish, keeper }, Box::new(observer))
    }

    /// After a restart in place, nobody would wait for the holder.
    pub async fn finish(self) {
        drop(self.finish);
        let _ = self.keeper.await;
    }
}

fn has_work(world: &World) -> bool {
    world.lanes.values().any(|lane| world.is_busy(lane))
}

async fn keep(mut wanted: watch::Receiver<bool>, holder: &mut Option<Child>) -> Option<()> {
    let mut holds = false;
    loop {
        wanted.wait_for(|&is_wanted| is_wanted != holds).await.ok()?;
        sleep(DELAY).await;
        if *wanted.borrow() == holds {
            continue;
        }
        holds = !holds;
        release(holder).await;
        if let Some(child) = holds.then(hold).flatten().map(|child| holder.insert(child)) {
            // Waiting would close its input. It ends early where the system refuses the lock.
            let input = child.stdin.take();
            tokio::select! {
                status = child.wait() => tracing::info!(?status, "the machine is not kept awake"),
                _ = wanted.wait_for(|&is_wanted| !is_wanted) => {}
            }
            child.stdin = input;
        }
    }
}

fn hold() -> Option<Child> {
    let mut command = Command::new(HOLDER[0]);
    command.args(&HOLDER[1..]).current_dir("/").env_remove("NOTIFY_SOCKET");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().ok()
}

async fn release(holder: &mut Option<Child>) {
    if let Some(child) = holder
        && timeout(PATIENCE, child.wait()).await.is_err()
    {
        let _ = child.kill().await;
    }
    *holder = None;
}
