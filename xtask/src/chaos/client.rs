//! A blocking client that tries again for as long as a fault stands in its way.

use std::any::Any;
use std::error::Error;
use std::time::{Duration, Instant};
use std::{mem, thread};

use ::lanes_client::{self as client, Client as Stub};
use anyhow::{Context, Result, bail, ensure};
use lanes_proto::v1::*;
use lanes_tests::home::PATIENCE;
use tokio::runtime::{Builder, Runtime};
use tonic::{Code, Response, Status};

use super::rig::{Rig, Script, Sent};

const RETRY: Duration = Duration::from_millis(20);

pub struct Client<'a> {
    rig: &'a Rig<'a>,
    stub: Option<Stub>,
    /// Streams that nobody reads.
    neglected: Vec<Box<dyn Any>>,
    /// It runs only during a call, so in between not even the socket is read.
    runtime: Runtime,
}

impl<'a> Client<'a> {
    pub fn new(rig: &'a Rig) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { rig, stub: None, neglected: Vec::new(), runtime })
    }

    /// Makes a task, and records the acknowledgement.
    pub fn run(&mut self, task: &str, steps: &str) -> Result<Sent> {
        let script = self.rig.script(steps);
        let (prompt, environment, request_id) = self.contents(&script);
        let directory = self.rig.home.project.display().to_string();
        let name = task.into();
        let request = SubmitRequest {
            name,
            directory,
            prompt,
            environment,
            request_id,
            ..Default::default()
        };
        let answer = self.call(Stub::submit, request)?;
        self.acknowledged(task, script, answer)
    }

    /// Queues a further turn, and records the acknowledgement.
    pub fn send(&mut self, task: &str, steps: &str) -> Result<Sent> {
        let script = self.rig.script(steps);
        let (prompt, environment, request_id) = self.contents(&script);
        let request = SendRequest {
            task: task.into(),
            prompt,
            environment,
            request_id,
            ..Default::default()
        };
        let answer = self.call(Stub::send, request)?;
        self.acknowledged(task, script, answer)
    }

    fn contents(&self, script: &Script) -> (Option<Prompt>, Option<Environment>, String) {
        let command = self.rig.home.program("");
        let pairs = command.get_envs().filter_map(|(name, value)| {
            Some((name.to_str()?.to_owned(), value?.to_str()?.to_owned()))
        });
        (
            Some(Prompt { text: script.text.clone(), files: Vec::new() }),
            Some(Environment {
                vars: pairs.collect(),
                raw_vars: Vec::new(),
                ..Environment::default()
            }),
            script.marks.iter().flatten().cloned().collect(),
        )
    }

    fn acknowledged(&self, task: &str, script: Script, answer: SubmitResponse) -> Result<Sent> {
        let seq = answer.turn.context("an acknowledgement names no turn")?.seq;
        let sent = Sent { task: task.into(), seq, script };
        self.rig.record().sent.push(sent.clone());
        Ok(sent)
    }

    /// Waits until the task has settled.
    pub fn wait(&mut self, task: &str) -> Result<Task> {
        let request = WaitRequest { tasks: vec![task.into()], ..Default::default() };
        match self.call(Stub::wait, request) {
            Ok(mut answer) => answer.tasks.pop().context("`Wait` names no task"),
            Err(error) => {
                self.rig.show(&["show", task]);
                Err(error.context(format!("{task} does not settle")))
            }
        }
    }

    /// Waits until every turn of the task has ended, releasing those that are held.
    pub fn drain(&mut self, task: &str) -> Result<()> {
        while self.wait(task)?.held > 0 {
            self.call(Stub::resume, TaskRequest { task: task.into(), ..TaskRequest::default() })?;
        }
        Ok(())
    }

    /// Nothing if Lanes does not know the turn.
    pub fn result(&mut self, turn: &Sent) -> Result<Option<TurnResult>> {
        let request = GetResultRequest { task: turn.task.clone(), turn: turn.seq };
        match self.call(Stub::get_result, request) {
            Err(error) if is_status(&error, Code::NotFound) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Follows every task and this turn's transcript, and reads neither.
    pub fn neglect(&mut self, turn: &Sent) -> Result<()> {
        let tasks = self.call(Stub::watch, WatchRequest::default())?;
        let task = turn.task.clone();
        let turn = turn.seq;
        let request = ReadTranscriptRequest { task, turn, cursor: 0, follow: true };
        let transcript = self.call(Stub::read_transcript, request)?;
        self.neglected.push(Box::new((tasks, transcript)));
        Ok(())
    }

    /// Makes a call that does no harm when it arrives twice.
    pub fn call<Q: Clone, A>(
        &mut self,
        rpc: impl AsyncFn(&mut Stub, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A> {
        let deadline = Instant::now() + 2 * PATIENCE;
        loop {
            let mut stub = self.connect(deadline)?;
            let answer = self.runtime.block_on(async {
                tokio::time::timeout_at(deadline.into(), rpc(&mut stub, request.clone())).await
            });
            let status = match answer.context("the scheduler does not answer")? {
                Ok(response) => {
                    self.stub = Some(stub);
                    return Ok(response.into_inner());
                }
                Err(status) => status,
            };
            let is_gone = status.source().is_some() || status.code() == Code::Unavailable;
            let is_full = status.code() == Code::Internal && self.rig.disk.is_some();
            if !(is_gone || is_full) || Instant::now() > deadline {
                bail!(status);
            }
            self.stub = Some(stub).filter(|_| !is_gone);
            thread::sleep(RETRY);
        }
    }

    fn connect(&mut self, deadline: Instant) -> Result<Stub> {
        if let Some(stub) = mem::take(&mut self.stub) {
            return Ok(stub);
        }
        let _one_at_a_time = self.rig.starter.lock();
        loop {
            if let Some(channel) = self.runtime.block_on(client::running(&self.rig.home.paths)) {
                return Ok(client::client(channel));
            }
            let start = self.rig.home.run(&["status"]);
            ensure!(Instant::now() < deadline, "no scheduler starts: {}", start.stderr);
        }
    }
}

pub fn is_status(error: &anyhow::Error, code: Code) -> bool {
    error.downcast_ref::<Status>().is_some_and(|status| status.code() == code)
}
