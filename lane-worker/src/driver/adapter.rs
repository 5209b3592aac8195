//! The adapter's process and its three pipes.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::task::Poll;

use lane_harnesses::Disk;
use lane_shared::scope::LaneScope;
use lane_shared::{inherited, tree};
use lanes_proto::v1::{Cause, Environment};
use lanes_proto::worker::{Launch, Outcome};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::premises::Premises;
use super::store::write_private;
use super::{environment, yielding};
use crate::acp::{Session, cause_in};
use crate::exit::{self, ending};
use crate::machine::{Event, Input};

const STDERR_TAIL: usize = 8 << 10;
const READ_BYTES: usize = 64 << 10;
/// A buffer is this small until a read has filled it.
const FIRST_READ_BYTES: usize = 4 << 10;
/// Enough reads to empty the largest pipe, and an end if an orphan keeps filling it.
const DRAIN_READS: usize = 17;

pub struct Adapter {
    pub pid: u32,
    pub session: Session,
    stdin: Option<Sender>,
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    stderr_tail: VecDeque<u8>,
    buffer: Vec<u8>,
    stderr_buffer: Vec<u8>,
    search_path: String,
    has_exited: bool,
    started_elsewhere: bool,
    /// Until its first turn, if it started without one.
    pub premises: Option<Premises>,
}

impl Adapter {
    /// The error is a sentence for the turn's outcome.
    pub fn spawn(
        mut launch: Launch,
        submitted: &Environment,
        scope: Option<&LaneScope>,
        elsewhere: Option<PathBuf>,
    ) -> Result<Self, String> {
        environment::add_mcp_servers(&mut launch, submitted);
        let environment = environment::for_adapter(&launch, submitted);
        let search_path = environment.get("PATH").unwrap_or_default().display().to_string();
        let (program, arguments) =
            launch.command.split_first().ok_or("The harness's command is empty.")?;
        if !Path::new(&launch.directory).is_dir() {
            return Err(format!("The directory {} does not exist.", launch.directory));
        }
        let dialect = lane_harnesses::dialect(&launch, &environment, Rc::new(Disk));
        let start = dialect.start();
        for (path, content) in &start.files {
            write_private(path, content.as_bytes())
                .map_err(|error| format!("{} cannot be written: {error}.", path.display()))?;
        }
        let mut command = Command::new(program);
        command.args(arguments).args(start.arguments);
        command.current_dir(elsewhere.as_deref().unwrap_or(launch.directory.as_ref()));
        environment::apply(&environment, &mut command);
        command.envs(start.variables);
        yielding::apply(launch.limits.is_some_and(|limits| limits.keeps_priority), &mut command);
        inherited::reset_signals(&mut command);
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
        scope.map(|scope| scope.admit(&mut command)).transpose().map_err(cannot)?;
        let mut child = command.spawn().map_err(cannot)?;
        let receiver = |pipe: Option<OwnedFd>| pipe.map(Receiver::from_owned_fd).transpose();
        let stdin = child.stdin.take().map(|pipe| Sender::from_owned_fd(pipe.into()));
        Ok(Self {
            pid: child.id(),
            stdin: stdin.transpose().map_err(cannot)?,
            stdout: receiver(child.stdout.take().map(Into::into)).map_err(cannot)?,
            stderr: receiver(child.stderr.take().map(Into::into)).map_err(cannot)?,
            stderr_tail: VecDeque::new(),
            buffer: vec![0; FIRST_READ_BYTES],
            stderr_buffer: vec![0; FIRST_READ_BYTES],
            search_path,
            has_exited: false,
            started_elsewhere: elsewhere.is_some(),
            premises: None,
            session: Session::new(launch, dialect),
        })
    }

    /// What ends it, if it started ahead of its first turn from files that are no longer so.
    pub fn meet_turn(&mut self) -> Option<Input> {
        self.session.has_turn = true;
        self.premises.take().filter(|premises| !premises.hold())?;
        let detail = "Files that the adapter had read as it started have changed.".to_owned();
        Some(Input::AdapterExited { detail, retry: true })
    }

    /// One that started elsewhere may not say what is wrong in its directory, as the next will.
    fn input(&self, event: Event) -> Input {
        match event {
            Event::Failed(it) if self.started_elsewhere && it.cause() == Cause::StartupFailed => {
                Input::AdapterExited { detail: it.detail, retry: true }
            }
            event => Input::Agent(event),
        }
    }

    /// Waits until a pipe has work. Stdout counts only while `reading`.
    pub async fn ready(&self, reading: bool) {
        poll_fn(|cx| {
            let mut stdin = self.stdin.iter().filter(|_| !self.session.outbox.front().is_empty());
            let mut outputs = self.stdout.iter().filter(|_| reading).chain(&self.stderr);
            let can_read = outputs.any(|pipe| pipe.poll_read_ready(cx).is_ready());
            let can_write = stdin.any(|pipe| pipe.poll_write_ready(cx).is_ready());
            if can_read || can_write { Poll::Ready(()) } else { Poll::Pending }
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
        let events = self.take_output(now, count);
        inputs.extend(events.into_iter().map(|event| self.input(event)));
        if count == 0 {
            inputs.push_back(Input::OutputClosed);
        }
        count
    }

    fn take_output(&mut self, now: u64, count: usize) -> Vec<Event> {
        // What it logged before it wrote this is seen first.
        self.drain_stderr();
        if count == 0 {
            self.stdout = None;
            // The last line may lack its end.
            return self.session.receive(now, b"\n");
        }
        grow_if_full(&mut self.buffer, count);
        self.session.receive(now, &self.buffer[..count])
    }

    /// Reads stderr once, and returns how many bytes came.
    pub fn read_stderr(&mut self) -> usize {
        match self.stderr.as_ref().map(|pipe| pipe.try_read(&mut self.stderr_buffer)) {
            Some(Ok(count @ 1..)) => return self.keep_stderr(count),
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.stderr = None,
        }
        0
    }

    fn keep_stderr(&mut self, count: usize) -> usize {
        grow_if_full(&mut self.stderr_buffer, count);
        let bytes = &self.stderr_buffer[..count];
        self.session.receive_log(bytes);
        self.stderr_tail.extend(&bytes[count.saturating_sub(STDERR_TAIL)..]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        count
    }

    fn drain_stderr(&mut self) {
        for _ in 0..DRAIN_READS {
            let Some(count) = read_now(&self.stderr, &mut self.stderr_buffer) else { break };
            self.keep_stderr(count);
        }
    }

    /// Adds the end of standard error to a failure, and the line of it that tells the cause where
    /// the agent has told none.
    pub fn explain(&mut self, outcome: &mut Outcome) {
        self.drain_stderr();
        let tail = String::from_utf8_lossy(self.stderr_tail.make_contiguous());
        let tail = self.session.secrets.masked(&tail);
        let is_unexplained = match outcome.cause() {
            Cause::AgentCrashed | Cause::NoOutput | Cause::StartupTimeout => true,
            Cause::StartupFailed if self.stdout.is_none() || self.has_exited => true,
            _ => outcome.detail.ends_with(": Internal error."),
        };
        let cause = cause_in(&tail).filter(|cause| !outcome.detail.contains(cause));
        if let Some(cause) = cause.filter(|_| is_unexplained) {
            // The first sentence says how it ended. Hints may follow it.
            let detail = outcome.detail.trim_end_matches('.');
            outcome.detail = match detail.split_once(". ") {
                Some((ended, hints)) => format!("{ended}. It printed \"{cause}\". {hints}."),
                None => format!("{detail}. It printed \"{cause}\"."),
            };
        }
        outcome.stderr_tail.insert_str(0, &tail);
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
        let has_child =
            || tree::descendants().iter().any(|it| it.parent == self.pid && !it.is_dying);
        let detail = || "The agent's process died under its adapter.".to_owned();
        (self.session.needs_child()
            && self.stdin.is_some()
            && self.stdout.is_some()
            && !has_child())
        .then(|| Input::AdapterExited { detail: detail(), retry: true })
    }

    /// What it wrote before it exited comes first.
    pub fn exited(&mut self, now: u64, status: ExitStatus, inputs: &mut VecDeque<Input>) {
        self.has_exited = true;
        inputs.extend((exit::number(status) == Some(exit::KILLED)).then_some(Input::AdapterKilled));
        for _ in 0..DRAIN_READS {
            let Some(count) = read_now(&self.stdout, &mut self.buffer) else { break };
            inputs.extend(self.take_output(now, count).into_iter().map(Input::Agent));
        }
        inputs.extend(self.session.receive(now, b"\n").into_iter().map(Input::Agent));
        inputs.extend(self.session.closed().into_iter().map(Input::Agent));
        let not_runnable = matches!(status.code(), Some(126 | 127));
        let mut detail = format!("The adapter {}.", ending(status));
        if not_runnable {
            detail +=
                &format!(" A program is missing or cannot run; PATH was {}.", self.search_path);
        }
        inputs.push_back(Input::AdapterExited { detail, retry: !not_runnable });
    }
}

fn grow_if_full(buffer: &mut Vec<u8>, count: usize) {
    if count == buffer.len() {
        buffer.resize(READ_BYTES, 0);
    }
}

/// Asks the kernel, where `try_read` would trust readiness that tokio has not updated yet.
fn read_now(pipe: &Option<Receiver>, buffer: &mut [u8]) -> Option<usize> {
    nix::unistd::read(pipe.as_ref()?, buffer).ok().filter(|&count| count > 0)
}
