//! The processes that steps start.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{SigHandler, Signal, signal};

use super::call::Call;
use super::folder::{Folder, open_append};
use super::ledger::Event;
use super::script::Linger;

/// Runs a command in its own process group; gives its success and output.
pub fn shell(call: &Call, command: &str) -> Result<(bool, String)> {
    // A file and not a pipe, which a job left in the background would hold open.
    let mut output: File = tempfile::tempfile_in(call.agent.folder.path())?;
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .current_dir(call.cwd())
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()?;
    let group = -child.id().cast_signed();
    call.record(Event::Child { child: child.id() });
    call.progress().children.push(group);
    call.poll(|| !matches!(child.try_wait(), Ok(None)))?;
    call.progress().children.retain(|&other| other != group);
    let mut bytes = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut bytes)?;
    Ok((child.wait()?.success(), String::from_utf8_lossy(&bytes).into_owned()))
}

/// Starts a lingering process, and returns once it has become what `linger` asks.
pub fn spawn(call: &Call, linger: &Linger) -> Result<()> {
    // Sharing the session's lock makes a survivor show as an overlap at the next load.
    let lock = call.session().ok().map(|session| session.lock.try_clone()).transpose()?;
    let mut child = command(&call.agent.folder, linger)?
        .current_dir(call.cwd())
        .stdin(lock.map_or(Stdio::null(), Stdio::from))
        .stdout(if linger.keep_stdout { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(child.stderr.take().context("no stderr")?).read_line(&mut line)?;
    let pid: u32 = line.trim().parse().with_context(|| format!("the child said: {line}"))?;
    if linger.orphan {
        child.wait()?;
    } else {
        call.progress().children.push(pid.cast_signed());
    }
    call.record(Event::Child { child: pid });
    Ok(())
}

fn command(folder: &Folder, linger: &Linger) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--dir").arg(folder.path()).arg("--linger").arg(serde_json::to_string(linger)?);
    Ok(command)
}

/// The life of a process that [`spawn`] started.
pub fn linger(folder: &Folder, linger: Linger) -> Result<()> {
    if linger.orphan {
        command(folder, &Linger { orphan: false, ..linger })?.spawn()?;
        return Ok(());
    }
    if linger.setsid {
        nix::unistd::setsid()?;
    }
    if linger.deaf {
        ignore_term()?;
    }
    io::stderr().write_all(format!("{}\n", std::process::id()).as_bytes())?;
    stay(folder, linger.write.as_deref())
}

/// Lasts as long as the folder, so that even a failed test leaves no process for good.
pub fn stay(folder: &Folder, write: Option<&Path>) -> Result<()> {
    let file = write.map(open_append).transpose()?;
    while folder.path().exists() {
        if let Some(mut file) = file.as_ref() {
            file.write_all(b"x")?;
        }
        thread::sleep(Duration::from_millis(if file.is_some() { 5 } else { 500 }));
    }
    Ok(())
}

#[allow(unsafe_code)]
pub fn ignore_term() -> Result<()> {
    // SAFETY: no handler is installed, and none was there before.
    unsafe { signal(Signal::SIGTERM, SigHandler::SigIgn) }?;
    Ok(())
}
