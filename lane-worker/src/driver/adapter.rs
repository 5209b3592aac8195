//! The adapter's process and its three pipes.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::task::Poll;

use lanes_proto::worker::Launch;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::environment;
use crate::acp::Session;
use crate::machine::{Event, Input};
use lane_shared::tree;

const STDERR_TAIL: usize = 8 << 10;
const READ_BYTES: usize = 64 << 10;
/// Enough reads to empty the largest pipe, and an end if an orphan keeps filling it.
const DRAIN_READS: usize = 16;

pub struct Adapter {
    pub pid: u32,
    pub session: Session,
    stdin: Option<Sender>,
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    stderr_tail: VecDeque<u8>,
    buffer: Vec<u8>,
    search_path: String,
}

impl Adapter {
    /// The error is a sentence for the turn's outcome.
    pub fn spawn(launch: Launch) -> Result<Self, String> {
        let environment = environment::of(&launch)
            .map_err(|error| format!("The task's environment cannot be read: {error}."))?;
        let search_path = environment.get("PATH").unwrap_or_default().display().to_string();
        let (program, arguments) =
            launch.command.split_first().ok_or("The harness's command is empty.")?;
        if !Path::new(&launch.directory).is_dir() {
            return Err(format!("The directory {} does not exist.", launch.directory));
        }
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&launch.directory);
        command.env_clear().envs(environment.pairs());
        // This also keeps the lane's lock and socket, the worker's stdin and stdout, from it.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        tree::in_own_session(&mut command);
        let cannot = |error: io::Error| {
            let hint = match error.kind() {
                io::ErrorKind::NotFound => {
                    " A script fails so when its `#!` line is wrong or ends in CRLF."
                }
                _ => "",
            };
            format!("`{program}` cannot be started: {error}.{hint} PATH was {search_path}.")
        };
        let mut child = command.spawn().map_err(cannot)?;
        let receiver = |pipe: Option<OwnedFd>| pipe.map(Receiver::from_owned_fd).transpose();
        let stdin = child.stdin.take().map(|pipe| Sender::from_owned_fd(pipe.into()));
        Ok(Self {
            pid: child.id(),
            stdin: stdin.transpose().map_err(cannot)?,
            stdout: receiver(child.stdout.take().map(Into::into)).map_err(cannot)?,
            stderr: receiver(child.stderr.take().map(Into::into)).map_err(cannot)?,
            stderr_tail: VecDeque::new(),
            buffer: vec![0; READ_BYTES],
            search_path,
            session: Session::new(launch, &environment),
        })
    }

    /// Waits until a pipe has work. Stdout counts only while `reading`.
    pub async fn ready(&self, reading: bool) {
        poll_fn(|cx| {
            let stdin = self.stdin.iter().filter(|_| !self.session.outbox.front().is_empty());
            let mut outputs = self.stdout.iter().filter(|_| reading).chain(&self.stderr);
            let ready = outputs.any(|pipe| pipe.poll_read_ready(cx).is_ready()) || { stdin }
                .any(|pipe| pipe.poll_write_ready(cx).is_ready());
            if ready { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// Reads stdout once, and returns how many bytes came.
    pub fn read(&mut self, now: u64, inputs: &mut VecDeque<Input>) -> usize {
        let Some(stdout) = &self.stdout else { return 0 };
        let count = match stdout.try_read(&mut self.buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return 0,
            result => result.unwrap_or(0),
        };
        inputs.extend(self.take_output(now, count).into_iter().map(Input::Agent));
        if count == 0 {
            inputs.push_back(Input::OutputClosed);
        }
        count
    }

    fn take_output(&mut self, now: u64, count: usize) -> Vec<Event> {
        if count == 0 {
            self.stdout = None;
            // The last line may lack its end.
            return self.session.receive(now, b"\n");
        }
        self.session.receive(now, &self.buffer[..count])
    }

    /// Reads stderr once, and returns how many bytes came.
    pub fn read_stderr(&mut self) -> usize {
        match self.stderr.as_ref().map(|pipe| pipe.try_read(&mut self.buffer)) {
            Some(Ok(count @ 1..)) => return self.keep_stderr(count),
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.stderr = None,
        }
        0
    }

    fn keep_stderr(&mut self, count: usize) -> usize {
        self.stderr_tail.extend(&self.buffer[count.saturating_sub(STDERR_TAIL)..count]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        count
    }

    pub fn stderr_tail(&mut self) -> String {
        for _ in 0..DRAIN_READS {
            let Some(count) = read_now(&self.stderr, &mut self.buffer) else { break };
            self.keep_stderr(count);
        }
        String::from_utf8_lossy(self.stderr_tail.make_contiguous()).into_owned()
    }

    /// Writes as much as the pipe takes.
    pub fn write(&mut self) {
        while let (Some(stdin), bytes @ [_, ..]) = (&self.stdin, self.session.outbox.front()) {
            match stdin.try_write(bytes) {
                Ok(count) => self.session.outbox.consume(count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // Whether it has died or only stopped listening shows by itself.
                Err(_) => self.stdin = None,
            }
        }
    }

    pub fn close_stdin(&mut self) {
        self.write();
        self.stdin = None;
    }

    /// The adapter lives on without the process that does its work, and would never answer.
    pub fn lost_agent(&self) -> Option<Input> {
        let has_child = || tree::descendants().iter().any(|process| process.parent == self.pid);
        let detail = || "The agent's process died under its adapter.".to_owned();
        (self.session.needs_child()
            && self.stdin.is_some()
            && self.stdout.is_some()
            && !has_child())
        .then(|| Input::AdapterExited { detail: detail(), retry: true })
    }

    /// What it wrote before it exited comes first.
    pub fn exited(&mut self, now: u64, status: ExitStatus, inputs: &mut VecDeque<Input>) {
        for _ in 0..DRAIN_READS {
            let Some(count) = read_now(&self.stdout, &mut self.buffer) else { break };
            inputs.extend(self.take_output(now, count).into_iter().map(Input::Agent));
        }
        inputs.extend(self.session.receive(now, b"\n").into_iter().map(Input::Agent));
        let not_runnable = matches!(status.code(), Some(126 | 127));
        let mut detail = format!("The adapter {}.", ending(status));
        if not_runnable {
            detail +=
                &format!(" A program is missing or cannot run; PATH was {}.", self.search_path);
        }
        inputs.push_back(Input::AdapterExited { detail, retry: !not_runnable });
    }
}

/// Asks the kernel, where `try_read` would trust readiness that tokio has not updated yet.
fn read_now(pipe: &Option<Receiver>, buffer: &mut [u8]) -> Option<usize> {
    nix::unistd::read(pipe.as_ref()?, buffer).ok().filter(|&count| count > 0)
}

/// How a process ended, as the rest of a sentence.
pub(crate) fn ending(status: ExitStatus) -> String {
    let signal = status.signal().and_then(|number| nix::sys::signal::Signal::try_from(number).ok());
    match (status.code(), signal) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was killed by {signal}"),
        (None, None) => format!("ended with {status}"),
    }
}
