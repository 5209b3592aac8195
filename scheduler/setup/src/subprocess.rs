//! Runs a short-lived program with limits on its time and output, and leaves nothing of it behind.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

const STDERR_LIMIT: usize = 2000;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub time: Duration,
    /// How many bytes of standard output are kept.
    pub output: usize,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// Its start, trimmed.
    pub stderr: String,
}

pub async fn run(command: &mut Command, input: &[u8], bounds: Bounds) -> Result<Output> {
    let program = command.as_std().get_program().display().to_string();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut group = Group(command.spawn().with_context(|| format!("cannot start `{program}`"))?);
    let child = &mut group.0;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.context("a child process has no pipes")?;
    let work = async {
        // A program need not read its input.
        let write = async move { stdin.write_all(input).await.or(Ok(())) };
        let ((), stdout, stderr) =
            tokio::try_join!(write, head(stdout, bounds.output), head(stderr, STDERR_LIMIT))?;
        let stderr = String::from_utf8_lossy(&stderr).trim().to_owned();
        Ok(Output { status: child.wait().await?, stdout, stderr })
    };
    tokio::time::timeout(bounds.time, work).await.ok().with_context(|| {
        format!("`{program}` did not end in {}", humantime::format_duration(bounds.time))
    })?
}

async fn head(mut pipe: impl AsyncRead + Unpin, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    (&mut pipe).take(limit as u64).read_to_end(&mut kept).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(kept)
}

/// Dropping it kills a program that has not been waited for, with its process group.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        let Some(leader) = self.0.id() else { return };
        let _ = killpg(Pid::from_raw(leader as i32), Signal::SIGKILL);
        // Tokio would collect it later, but not if the scheduler is about to restart in place.
        for _ in 0..100 {
            if !matches!(self.0.try_wait(), Ok(None)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
