//! A lock on a folder that lasts as long as the work on it, even if the caller or the scheduler does not.
//!
//! It is a `flock`, which a git that outlives the scheduler keeps as its standard input.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use crate::command::{Command, TIME_LIMIT};
use crate::disk;

const POLL: Duration = Duration::from_millis(10);
/// How much of the end of a command's output is kept.
const TAIL: u64 = 8 << 10;

#[derive(Clone)]
pub struct Hold(Arc<File>);

pub struct Outcome {
    pub succeeded: bool,
    /// The end of all that it and its hooks printed.
    pub output: String,
}

impl Outcome {
    pub fn require(self, what: &str) -> Result<()> {
        ensure!(self.succeeded, "{what}: {}", self.output);
        Ok(())
    }
}

impl Hold {
    pub async fn take(folder: &Path) -> Result<Self> {
        let file = disk::with(folder, |folder| Ok(File::open(folder)?)).await?;
        // Any other error is of a file system without such locks. Git's own must then do.
        let wait = async {
            while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                sleep(POLL).await;
            }
        };
        timeout(TIME_LIMIT, wait).await.ok().with_context(|| {
            format!(
                "an earlier git is still at work in {}; end it, and try again",
                folder.display()
            )
        })?;
        Ok(Self(Arc::new(file)))
    }

    /// For a command that takes effect in one step. It runs to its end if the caller is dropped.
    pub async fn run(&self, command: Command) -> Result<()> {
        self.finish(command.run()).await
    }

    /// The same for any work.
    pub async fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let hold = self.clone();
        tokio::spawn(async move {
            let _hold = hold;
            work.await
        })
        .await?
    }

    /// For a command that writes many files. It runs to its end even if the scheduler is killed.
    pub async fn run_regardless(&self, command: Command) -> Result<Outcome> {
        let (mut child, output) = self.spawn(command.process())?;
        outcome(&mut child, output).await
    }

    /// For a command whose hooks may take long. It ends with the caller, and may then leave git's locks.
    pub async fn run_interruptibly(&self, command: Command) -> Result<Outcome> {
        let mut process = command.process();
        lane_shared::tree::bind_to_parent(process.as_std_mut());
        let (child, output) = self.spawn(process)?;
        outcome(&mut Group(child).0, output).await
    }

    /// The output goes to a file: a pipe would break with the scheduler, or be kept open by a hook's daemon.
    fn spawn(&self, mut process: tokio::process::Command) -> Result<(Child, File)> {
        let output = tempfile::tempfile().context("cannot make a temporary file")?;
        process.stdin(self.0.try_clone()?).stdout(output.try_clone()?).stderr(output.try_clone()?);
        Ok((process.process_group(0).spawn().context("cannot start `git`")?, output))
    }
}

async fn outcome(child: &mut Child, mut output: File) -> Result<Outcome> {
    let status = timeout(TIME_LIMIT, child.wait()).await.ok().with_context(|| {
        format!("git or one of its hooks did not end in {} s", TIME_LIMIT.as_secs())
    })??;
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(TAIL)))?;
    let mut tail = Vec::new();
    output.take(TAIL).read_to_end(&mut tail)?;
    let output = String::from_utf8_lossy(&tail).trim().to_owned();
    Ok(Outcome { succeeded: status.success(), output })
}

/// Dropping it kills a git that has not ended, with its hooks.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id() {
            let _ = killpg(Pid::from_raw(leader as i32), Signal::SIGKILL);
        }
    }
}
