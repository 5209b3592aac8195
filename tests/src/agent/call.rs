//! One playing of a script: the answer it owes, how it waits, and how it takes a cancel.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::ledger::Event;
use super::script::{Reaction, Step};
use super::server::{Agent, State};
use super::session::Session;
use super::wire;

/// How often a step looks at a file or a process.
pub const POLL: Duration = Duration::from_millis(5);

pub enum Reply {
    SetUp { id: Value, result: Value },
    Prompt { id: Value, blocks: Value },
}

pub enum Answer<'a> {
    Stop(&'a str),
    Raw(&'a [u8]),
    Error(anyhow::Error),
}

pub struct Call {
    pub agent: Arc<Agent>,
    /// Absent while `--on-start` plays, like the reply.
    session: Option<Arc<Session>>,
    pub reply: Option<Reply>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub struct Progress {
    pub reaction: Reaction,
    pub background: Vec<JoinHandle<Result<()>>>,
    /// What a cancel kills; a negative number is a process group.
    pub children: Vec<i32>,
    pub lock: Option<File>,
    cancelled: bool,
    answered: bool,
}

impl Call {
    pub fn new(
        agent: &Arc<Agent>,
        session: Option<Arc<Session>>,
        reply: Option<Reply>,
    ) -> Arc<Self> {
        Arc::new(Self { agent: agent.clone(), session, reply, progress: Mutex::default() })
    }

    pub fn run(self: &Arc<Self>, steps: &[Step]) {
        let played = steps.iter().try_for_each(|step| self.play(step));
        self.progress().lock = None;
        match played {
            _ if self.is_stopped() => self.react(),
            Ok(()) => self.answer(Answer::Stop("end_turn")),
            Err(error) => self.answer(Answer::Error(error)),
        }
        // What `--on-start` leaves in the background must not keep stdin from being read.
        if self.reply.is_some()
            && let Err(error) = self.join()
        {
            self.answer(Answer::Error(error));
        }
    }

    pub fn join(&self) -> Result<()> {
        let threads = std::mem::take(&mut self.progress().background);
        threads.into_iter().try_for_each(|thread| thread.join().expect("a step panicked"))
    }

    fn react(&self) {
        let reaction = self.progress().reaction;
        if reaction == Reaction::Stop {
            for &child in &self.progress().children {
                let _ = kill(Pid::from_raw(child), Signal::SIGKILL);
            }
        }
        self.answer(match reaction {
            Reaction::Wedge => {
                self.agent.state().wedged = true;
                Answer::Error(anyhow!("Internal error"))
            }
            Reaction::Complete => Answer::Stop("end_turn"),
            _ => Answer::Stop("cancelled"),
        });
    }

    /// Only the first answer is sent. A later error goes to stderr, so that it is not lost.
    pub fn answer(&self, answer: Answer) {
        let first = !std::mem::replace(&mut self.progress().answered, true);
        let Some(reply) = self.reply.as_ref().filter(|_| first) else {
            if let (Answer::Error(error), false) = (answer, self.is_stopped()) {
                eprintln!("{error:#}");
            }
            return;
        };
        let (Reply::SetUp { id, .. } | Reply::Prompt { id, .. }) = reply;
        let success = |result: &Value| wire::frame(json!({"id": id, "result": result}));
        let (outcome, line) = match (answer, reply) {
            (Answer::Stop(reason), Reply::SetUp { result, .. }) => (reason, success(result)),
            (Answer::Stop(reason), _) => (reason, success(&json!({"stopReason": reason}))),
            (Answer::Error(error), _) => ("error", wire::frame(wire::error(id, &error))),
            (Answer::Raw(result), _) => {
                let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#);
                ("raw", [head.as_bytes(), result, b"}\n"].concat())
            }
        };
        if let Reply::Prompt { .. } = reply {
            self.record(Event::End { outcome: outcome.into() });
        }
        let _ = self.agent.wire.write(&line);
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap()
    }

    pub fn cancel(&self) {
        self.progress().cancelled = true;
    }

    pub fn is_open(&self) -> bool {
        !self.progress().answered
    }

    fn is_stopped(&self) -> bool {
        let progress = self.progress();
        progress.cancelled && progress.reaction != Reaction::Ignore
    }

    /// Fails once a cancel has stopped the script.
    pub fn go_on(&self) -> Result<()> {
        ensure!(!self.is_stopped(), "cancelled");
        Ok(())
    }

    /// Waits for `ready` to give a value, without waking in between.
    pub fn wait<T>(&self, mut ready: impl FnMut(&mut State) -> Option<T>) -> Result<T> {
        let mut state = self.agent.state();
        loop {
            self.go_on()?;
            if let Some(value) = ready(&mut state) {
                return Ok(value);
            }
            state = self.agent.changed.wait(state).unwrap();
        }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        let mut state = self.agent.state();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.go_on()?;
            state = self.agent.changed.wait_timeout(state, left).unwrap().0;
        }
        Ok(())
    }

    pub fn poll(&self, mut ready: impl FnMut() -> bool) -> Result<()> {
        while !ready() {
            self.sleep(POLL)?;
        }
        Ok(())
    }

    pub fn session(&self) -> Result<&Session> {
        self.session.as_deref().context("this step needs a session")
    }

    pub fn session_id(&self) -> Option<&str> {
        self.session.as_ref().map(|session| session.id.as_str())
    }

    pub fn cwd(&self) -> &Path {
        self.session.as_ref().map_or(Path::new("."), |session| &session.cwd)
    }

    pub fn record(&self, event: Event) {
        self.agent.ledger.record(self.session_id(), event);
    }

    pub fn update(&self, update: Value) {
        self.agent.wire.send(wire::update(self.session_id(), update));
    }
}
