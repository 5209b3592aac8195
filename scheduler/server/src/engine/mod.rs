//! The one loop that changes anything: apply, plan, commit, and only then reply, publish, command.

mod baseline;
mod core;
mod digest;
mod direct;
mod environment;
mod error;
mod lookup;

use std::time::{Duration, SystemTime};

use tokio::sync::{mpsc, oneshot};

pub use self::core::{Core, Observer};
pub use environment::fingerprint;
pub use error::{Ending, Error, Result};
pub use lookup::Caller;

use lanes_core::{Changed, Millis, TaskId};

/// How many jobs may wait for the loop before their senders do.
const BACKLOG: usize = 256;

type Job = Box<dyn FnOnce(&mut Core) + Send>;

/// The way into the loop.
#[derive(Clone)]
pub struct Engine(mpsc::Sender<Job>);

pub fn now() -> Millis {
    Millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
}

impl Engine {
    /// Opens the store, re-adopts the lanes and starts the loop. `observer` misses no step.
    pub async fn start(home: lanes_setup::home::Home, observer: Observer) -> anyhow::Result<Self> {
        let (sender, mut jobs) = mpsc::channel::<Job>(BACKLOG);
        let mut core = Core::open(home, Self(sender.clone()), observer).await?;
        tokio::spawn(async move {
            loop {
                let pause = core
                    .deadline()
                    .map(|deadline| Duration::from_millis(deadline.0.saturating_sub(now().0)));
                tokio::select! {
                    Some(job) = jobs.recv() => job(&mut core),
                    Some(()) = async { tokio::time::sleep(pause?).await; Some(()) } => core.tick(),
                    else => break,
                }
                core.world.evict();
            }
        });
        Ok(Self(sender))
    }

    /// Runs `job` between steps. It may load rows, and must change none.
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Core) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let job = move |core: &mut Core| drop(reply.send(job(core)));
        self.0.send(Box::new(job)).await.map_err(|_| Ending::Restart)?;
        answer.await.map_err(|_| Ending::Restart)?
    }

    /// Runs `job` as one step. Its changes are on disk if this succeeds, and undone if not.
    pub async fn change<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Core, Millis) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read(|core| core.step(job)).await
    }

    /// Resolves once `check` gives an answer. It is asked now and after each step that changes
    /// one of `tasks`, or any task if none is named.
    pub async fn until<T: Send + 'static>(
        &self,
        tasks: Vec<TaskId>,
        mut check: impl FnMut(&Core) -> Result<Option<T>> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let (mut reply, mut first) = (Some(reply), true);
        let observer = move |core: &Core, changed: &Changed| {
            let concerned = std::mem::take(&mut first)
                || tasks.is_empty()
                || tasks.iter().any(|task| changed.tasks.contains(task));
            if concerned
                && let Some(outcome) = check(core).transpose()
                && let Some(reply) = reply.take()
            {
                drop(reply.send(outcome));
            }
            reply.as_ref().is_some_and(|reply| !reply.is_closed())
        };
        let observed = self.read(|core| {
            core.observe(observer);
            Ok(())
        });
        observed.await?;
        answer.await.map_err(|_| Ending::Restart)?
    }
}
