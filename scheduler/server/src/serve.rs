//! The scheduler's process: becoming the only one, serving, and going away.

use std::fs::{self, File, TryLockError};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use lane_shared::{log, rpc};
use lanes_proto::MESSAGE_LIMIT;
use lanes_proto::v1::GetStatusRequest;
use lanes_proto::v1::lanes_server::LanesServer;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, setsid};
use tokio::signal::unix::{SignalKind, signal};
use tonic::service::Routes;

use crate::api::Api;
use crate::awake::Vigil;
use crate::configuration::Configuration;
use crate::error::Leaving;
use crate::notify::Notifier;
use crate::search::Search;
use crate::telemetry::Telemetry;
use crate::{driver, process, terminal};
use lanes_client as client;
use lanes_setup::home::Home;
use lanes_setup::programs;

/// How long another scheduler may hold the lock without serving.
const PATIENCE: Duration = Duration::from_secs(60);

/// With `on_demand`, a command started it: it detaches, closes its standard error once a scheduler
/// listens, and gives way to `lanes serve`.
pub fn run(mut home: Home, on_demand: bool) -> Result<()> {
    let mut successor = Command::new(programs::scheduler());
    if on_demand {
        // It fails only if this process already leads a session, as it does after a restart.
        let _ = setsid();
    }
    process::shed_inheritance();
    let configuration = Configuration::load(home.config.clone())?;
    home.prepare()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_io_events_per_tick(128)
        .thread_keep_alive(Duration::from_millis(500))
        .build()?;
    let Some(lock) = runtime.block_on(take_lock(&home, on_demand))? else { return Ok(()) };
    let restart = runtime.block_on(serve(home, lock.try_clone()?, configuration, on_demand))?;
    // Dropping the engine closes the database.
    runtime.shutdown_background();
    if restart {
        // The lock goes along, so no other scheduler can slip in between.
        let error = successor.args(std::env::args_os().skip(1)).stdin(lock).exec();
        bail!("cannot restart as {}: {error}", programs::scheduler().display());
    }
    Ok(())
}

/// Returns whether to start again in place.
async fn serve(
    home: Home,
    lock: File,
    configuration: Configuration,
    on_demand: bool,
) -> Result<bool> {
    let log = log::init("lanes", &home.log(), log::Registry::default());
    if on_demand {
        terminal::leave(&home);
    }
    let telemetry = Telemetry::start();
    let mut interrupts = signal(SignalKind::interrupt())?;
    let (mut terminations, mut hangups) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let (notifier, notifying) = Notifier::start(configuration.clone());
    let (vigil, waking) = Vigil::start(configuration.clone());
    let observers = vec![telemetry.observer(home.clone()), notifying, waking];
    let search = Search::new(home.clone());
    let engine =
        driver::start(home.clone(), lock, configuration.clone(), search.clone(), observers).await?;
    search.follow(&engine).await?;
    let socket = home.socket();
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket)
        .with_context(|| format!("cannot listen on {}", socket.display()))?;
    if on_demand {
        dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    } else {
        eprintln!("Lanes is serving on {}, and logs to {}", socket.display(), home.log().display());
        let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
    }

    let api = Api::new(engine.clone(), home.clone(), configuration, search, on_demand);
    let service = LanesServer::new(api.clone()).max_decoding_message_size(MESSAGE_LIMIT);
    let mut restart = false;
    let ending = async {
        tokio::select! {
            leaving = api.left() => restart = leaving == Leaving::Restart,
            _ = async { interrupts.recv().await; api.stop_everything().await } => {}
            // Nobody could reach this scheduler again. The next one makes a new socket.
            () = process::socket_lost(&engine, &home) => {
                restart = true;
                api.leave(Leaving::Restart);
            }
            _ = terminations.recv() => api.leave(Leaving::Restart),
            _ = hangups.recv() => api.leave(Leaving::Restart),
        }
        let _ = fs::remove_file(&socket);
    };
    rpc::serve(listener, Routes::new(service), ending).await?;
    vigil.finish().await;
    notifier.finish().await;
    telemetry.finish().await;
    log.finish().await;
    Ok(restart)
}

/// Returns nothing if a command started this process and a scheduler already serves.
async fn take_lock(home: &Home, on_demand: bool) -> Result<Option<File>> {
    let path = home.lock();
    let lock = File::options().append(true).create(true).open(&path);
    let lock = inherited(lock.with_context(|| format!("cannot open {}", path.display()))?)?;
    let (deadline, mut asked) = (Instant::now() + PATIENCE, None);
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => {}
            Err(error) => bail!("cannot lock {}: {error}", path.display()),
        }
        ensure!(
            Instant::now() < deadline,
            "a scheduler holds {} and does not answer; see {}",
            path.display(),
            home.log().display()
        );
        if let Some(channel) = client::running(home).await {
            if on_demand {
                return Ok(None);
            }
            let mut other = client::client(channel);
            if let Ok(Ok(status)) =
                tokio::time::timeout(PATIENCE, other.get_status(GetStatusRequest::default())).await
            {
                let status = status.into_inner();
                ensure!(
                    status.on_demand,
                    "`lanes serve` is already running here, as process {}",
                    status.pid
                );
                if asked.replace(status.pid) != Some(status.pid) {
                    // It has just said that this is its pid. Its turns go on.
                    let _ = kill(Pid::from_raw(status.pid as i32), Signal::SIGTERM);
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// After a restart, standard input is the lock file, already locked. Nothing else may inherit it.
fn inherited(lock: File) -> Result<File> {
    let stdin = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    dup2_stdin(File::open("/dev/null")?)?;
    let identity = |file: &File| file.metadata().map(|metadata| (metadata.dev(), metadata.ino()));
    Ok(if identity(&stdin)? == identity(&lock)? { stdin } else { lock })
}
