//! Runs one command, and streams what it prints.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::state::Session;
use lane_shared::tree;

/// Linux takes no argument over 128 KiB.
const ARGUMENT_BYTES: usize = 100 << 10;
const READ_BYTES: usize = 64 << 10;
/// Enough reads to empty the largest pipe, and an end if a background job keeps filling it.
const DRAIN_READS: usize = 16;
const TERM_WAIT: Duration = Duration::from_secs(1);

/// `None` if it was cancelled.
pub async fn run(
    session: &Session,
    script: &str,
    mut cancelled: oneshot::Receiver<()>,
    say: impl Fn(&str),
) -> Result<Option<ExitStatus>> {
    let directory = session.directory()?;
    let last_directory = session.scratch_file()?;
    let long_script =
        (script.len() > ARGUMENT_BYTES).then(|| session.scratch_file()).transpose()?;
    let body = match &long_script {
        Some(file) => {
            fs::write(file, script)?;
            format!(". {}", quote(file.path())?)
        }
        None => script.to_owned(),
    };
    let on_exit = format!("{{ pwd >|{}; }} 2>/dev/null", quote(last_directory.path())?);
    let (mut child, mut output) =
        spawn(&format!("trap {} EXIT; {body}", quote(&on_exit)?), &directory)
            .context("`sh` cannot be started")?;
    let group = Pid::from_raw(child.id() as i32);
    let mut ended = spawn_blocking(move || child.wait());

    let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
    let mut pass_on = |bytes: &[u8], last: bool| {
        let mut text = String::with_capacity(3 * (bytes.len() + 4));
        let _ = decoder.decode_to_string(bytes, &mut text, last);
        if !text.is_empty() {
            say(&text);
        }
    };
    let mut buffer = vec![0; READ_BYTES];
    let mut open = true;
    let status = loop {
        tokio::select! {
            status = &mut ended => break Some(status??),
            _ = &mut cancelled => {
                stop(group).await;
                break None;
            }
            count = output.read(&mut buffer), if open => {
                let count = count?;
                open = count > 0;
                pass_on(&buffer[..count], false);
                tokio::task::yield_now().await;
            }
        }
    };
    for _ in 0..DRAIN_READS {
        let Ok(count @ 1..) = nix::unistd::read(&output, &mut buffer) else { break };
        pass_on(&buffer[..count], false);
    }
    pass_on(&[], true);
    // A job left by `cmd &` would die of SIGPIPE if nobody read on.
    tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });

    let printed = fs::read(&last_directory)?;
    let last = printed.strip_suffix(b"\n").map(|path| Path::new(OsStr::from_bytes(path)));
    if let Some(last) = last.filter(|&last| last != directory && last.is_absolute()) {
        session.move_to(last)?;
    }
    Ok(status)
}

fn spawn(script: &str, directory: &Path) -> io::Result<(Child, Receiver)> {
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).current_dir(directory).env("PWD", directory);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    tree::in_own_session(&mut command);
    Ok((command.spawn()?, Receiver::from_owned_fd(reader.into())?))
}

/// TERM lets programs clean up; KILL follows if the group outlasts it.
async fn stop(group: Pid) {
    let _ = killpg(group, Signal::SIGTERM);
    let emptied = async {
        while killpg(group, None).is_ok() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    if timeout(TERM_WAIT, emptied).await.is_err() {
        let _ = killpg(group, Signal::SIGKILL);
    }
}

fn quote(word: impl AsRef<OsStr>) -> Result<String> {
    let word =
        word.as_ref().to_str().context("The session's folder has a name that is not UTF-8")?;
    Ok(shlex::try_quote(word)?.into_owned())
}
