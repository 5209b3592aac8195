//! A scheduler and folders that last as long as one trial.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result, bail, ensure};
use lane_shared::folder::LaneFolder;
use lane_shared::tree::{Mark, bind_to_parent, in_own_session};
use lanes_proto::v1::{GetStatusRequest, Lane, ShutdownRequest};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tonic::transport::Channel;

use super::{Mode, Probe};
use lanes_client::{self as client, Client};
use lanes_setup::home::Home;
use lanes_setup::programs;

pub const POLL: Duration = Duration::from_millis(100);
/// A longer `TMPDIR` leaves no room for the sockets' paths.
const LONGEST_TMPDIR: usize = 52;
/// For the scheduler to start, or to stop its lanes.
const GRACE: Duration = Duration::from_secs(30);

pub struct Scratch {
    pub prompts: Cell<u32>,
    channel: Channel,
    scheduler: Scheduler,
}

struct Scheduler {
    process: Child,
    home: Home,
    /// Every lane that a turn has had.
    lanes: RefCell<BTreeSet<u64>>,
    root: TempDir,
}

impl Scratch {
    pub async fn start(probe: &Probe<'_>, mode: Mode) -> Result<Self> {
        let mut scheduler = Scheduler::spawn(&config(probe, mode))?;
        let deadline = Instant::now() + GRACE;
        loop {
            if let Some(channel) = client::running(&scheduler.home).await {
                return Ok(Self { prompts: Cell::new(0), channel, scheduler });
            }
            if scheduler.process.try_wait()?.is_some() {
                let complaint = scheduler.process.stderr.take().map(io::read_to_string);
                bail!("no scratch scheduler: {}", complaint.transpose()?.unwrap_or_default());
            }
            ensure!(Instant::now() < deadline, "the scratch scheduler does not answer");
            tokio::time::sleep(POLL).await;
        }
    }

    pub fn client(&self) -> Client {
        client::client(self.channel.clone())
    }

    /// A new, empty one.
    pub fn directory(&self, name: &str) -> Result<PathBuf> {
        let directory = self.scheduler.root.path().join(name);
        fs::create_dir(&directory)?;
        Ok(directory)
    }

    pub async fn lanes(&self) -> Result<Vec<Lane>> {
        Ok(self.client().get_status(GetStatusRequest::default()).await?.into_inner().lanes)
    }

    pub fn note_lane(&self, lane: u64) {
        self.scheduler.lanes.borrow_mut().insert(lane);
    }

    /// The processes of one lane, its worker included, by the process table.
    pub fn members(&self, lane: u64) -> Vec<u32> {
        Mark::of(&self.scheduler.home.lane(lane)).members()
    }

    /// Stops every lane, and gives the processes that outlived that.
    pub async fn shut_down(&self) -> Result<Vec<u32>> {
        self.client().shutdown(ShutdownRequest {}).await?;
        Ok(self.scheduler.lanes.borrow().iter().flat_map(|&lane| self.members(lane)).collect())
    }
}

/// The person's own table for the harness, but none of their limits and no `notify`.
fn config(probe: &Probe, mode: Mode) -> String {
    let at_once = if mode == Mode::SideBySide { 8 } else { 1 };
    let startup = format!("{}ms", probe.startup.as_millis());
    let mut table = probe.table.clone();
    table.retain(|key, _| !["max_cost", "max_tokens"].contains(&key));
    table.insert("max_concurrent".into(), at_once.into());
    table.insert("timeouts".into(), toml::toml! { startup = startup }.into());
    let harnesses = toml::Table::from_iter([(probe.harness.name.clone(), table.into())]);
    toml::toml! {
        lanes = at_once
        checkout = "shared"
        on_limit = "fail"
        harness = harnesses
    }
    .to_string()
}

impl Scheduler {
    fn spawn(config: &str) -> Result<Self> {
        let tmp = Some(env::temp_dir()).filter(|tmp| tmp.as_os_str().len() <= LONGEST_TMPDIR);
        let tmp = tmp.unwrap_or("/tmp".into());
        let root = tempfile::Builder::new()
            .prefix("lanes-probe-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&tmp)
            .with_context(|| format!("cannot make a folder in {}", tmp.display()))?;
        let home = Home::at(&root.path().canonicalize()?);
        fs::write(&home.config, config)?;
        let mut command = Command::new(programs::client());
        command.arg("serve").current_dir("/").env_clear().env("LANES_HOME", &home.state);
        command.envs(env::vars_os().filter(|(name, _)| name == "HOME" || name == "PATH"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        in_own_session(&mut command);
        bind_to_parent(&mut command);
        let process = command.spawn().context("cannot start a scratch scheduler")?;
        Ok(Self { process, home, lanes: RefCell::default(), root })
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        // Gently first, so that an agent can put its own files in order.
        let deadline = Instant::now() + GRACE;
        while matches!(self.process.try_wait(), Ok(None)) && Instant::now() < deadline {
            let _ = kill(Pid::from_raw(self.process.id().cast_signed()), Signal::SIGINT);
            thread::sleep(POLL);
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
        let present = fs::read_dir(self.home.lanes()).into_iter().flatten().flatten();
        let past = self.lanes.take().into_iter().map(|lane| self.home.lane(lane));
        for folder in present.map(|entry| LaneFolder(entry.path())).chain(past) {
            while Mark::of(&folder).kill() > 0 && Instant::now() < deadline + GRACE {
                thread::sleep(POLL);
            }
        }
    }
}
