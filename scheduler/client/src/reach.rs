//! Reaching the scheduler, and starting one when none runs.

use std::env;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use lane_shared::scope::RUNTIME_VARIABLE;
use lanes_proto::MESSAGE_LIMIT;
use lanes_proto::v1::lanes_client::LanesClient;
use nix::unistd::fork;
use tonic::transport::Channel;

use lanes_setup::home::Home;
use lanes_setup::programs;

pub type Client = LanesClient<Channel>;

pub fn client(channel: Channel) -> Client {
    LanesClient::new(channel).max_decoding_message_size(MESSAGE_LIMIT)
}

/// The scheduler's channel, if one is listening.
pub async fn running(home: &Home) -> Option<Channel> {
    lanes_proto::connect(&home.socket()).await.ok()
}

/// The scheduler's channel. Starts a scheduler if none is listening.
pub async fn reach(home: &Home) -> Result<Channel> {
    if let Some(channel) = running(home).await {
        return Ok(channel);
    }
    // A scheduler started from a lane would be part of that lane, and end with it.
    if home.is_inside_lane() {
        return await_return(home).await;
    }
    start(home)?;
    let socket = home.socket();
    // The transport's error has the same words at three levels.
    let channel = lanes_proto::connect(&socket).await.map_err(anyhow::Error::from);
    channel.map_err(|error| anyhow!("{}", error.root_cause())).with_context(|| {
        format!("cannot reach the scheduler at {}; see {}", socket.display(), home.log().display())
    })
}

/// Gives a scheduler that restarts a moment to come back.
async fn await_return(home: &Home) -> Result<Channel> {
    const PAUSE: Duration = Duration::from_millis(50);
    for _ in 0..200 {
        tokio::time::sleep(PAUSE).await;
        if let Some(channel) = running(home).await {
            return Ok(channel);
        }
    }
    bail!("the scheduler is not running at the moment; try again shortly")
}

/// The new process closes its standard error once a scheduler listens, or explains itself there.
fn start(home: &Home) -> Result<()> {
    let program = programs::scheduler();
    let mut command = Command::new(&program);
    command.arg("--on-demand").current_dir("/");
    command.env_clear().envs(env::vars_os().filter(|(name, _)| is_kept(name)));
    command.envs(env::var_os(RUNTIME_VARIABLE).map(|folder| (RUNTIME_VARIABLE, folder)));
    if env::var_os("LANES_HOME").is_some_and(|home| !home.is_empty()) {
        command.env("LANES_HOME", &home.state);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    disown(&mut command);
    let mut child = command.spawn().with_context(|| {
        format!("cannot start {}, which is installed beside `lanes`", program.display())
    })?;
    let complaint =
        std::io::read_to_string(child.stderr.take().context("no pipe from the scheduler")?)?;
    // This fails if the caller ignores SIGCHLD, and then there is nothing to collect.
    let _ = child.wait();
    match complaint.trim() {
        "" => Ok(()),
        complaint => bail!("{}", complaint.trim_start_matches("lanes: ")),
    }
}

/// Runs the program as an orphan. An editor that closes may kill all that descends from its agent,
/// which would be the scheduler with every lane.
#[allow(unsafe_code)]
fn disown(command: &mut Command) {
    // SAFETY: between fork and exec there is one thread, which only forks again and exits.
    unsafe {
        command.pre_exec(|| match fork()?.is_parent() {
            true => nix::libc::_exit(0),
            false => Ok(()),
        });
    }
}

/// What a scheduler keeps of the environment of the command that starts it.
pub fn is_kept(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    ["HOME", "PATH", "LANG", "LANGUAGE", "XDG_CONFIG_HOME", "XDG_STATE_HOME"].contains(&&*name)
        || ["LC_", "LANES_", "OTEL_"].iter().any(|prefix| name.starts_with(prefix))
}
