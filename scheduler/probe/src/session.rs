//! One of the probe's conversations: what it is asked, and what it is seen to do.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use lanes_proto::Word;
use lanes_proto::v1::*;

use super::Scratch;
use super::scratch::POLL;

/// For a step that nothing could block. Some harnesses retry a refused key for 3 minutes.
pub const LONG: Duration = Duration::from_secs(300);

/// Why a check did not pass.
pub enum Stop {
    Failed(String),
    /// It failed in a way that the machine or the provider can cause too.
    Doubtful(String),
    NotRun(String),
    /// A session did not load, which fails the history check whichever check met it.
    Lost(String),
    /// The probe itself cannot go on.
    Error(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub type Step<T = ()> = Result<T, Stop>;

pub struct Session<'a> {
    pub name: &'static str,
    /// Only its first prompt holds this, so only its history can give it back.
    pub label: String,
    /// What its commands print, the latest last. No prompt holds these.
    pub outputs: RefCell<Vec<String>>,
    directory: PathBuf,
    policy: Policy,
    harness: &'a str,
    scratch: &'a Scratch,
    exists: Cell<bool>,
}

fn nonce(kind: &str) -> String {
    format!("{kind}-{:08x}", fastrand::u32(..))
}

impl<'a> Session<'a> {
    pub fn new(
        scratch: &'a Scratch,
        harness: &'a str,
        name: &'static str,
        policy: Policy,
    ) -> anyhow::Result<Self> {
        let (directory, label) = (scratch.directory(name)?, nonce("label"));
        let (outputs, exists) = Default::default();
        Ok(Self { name, label, outputs, directory, policy, harness, scratch, exists })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub async fn prompt(&self, text: &str) -> Step {
        let (mut client, task) = (self.scratch.client(), self.name.to_owned());
        let environment = Some(Environment::current());
        let prompt = |text| Some(Prompt { text, files: Vec::new() });
        self.scratch.prompts.update(|prompts| prompts + 1);
        let answer = if self.exists.replace(true) {
            let prompt = prompt(text.to_owned());
            client.send(SendRequest { task, prompt, environment, ..Default::default() }).await
        } else {
            let opening = format!(
                "I am testing my setup. This conversation's label is {}; do not save it anywhere.",
                self.label
            );
            let request = SubmitRequest {
                prompt: prompt(format!("{opening} {text}")),
                harness: self.harness.to_owned(),
                name: task,
                directory: self.directory.to_string_lossy().into_owned(),
                environment,
                approve: self.policy.into(),
                ..Default::default()
            };
            client.submit(request).await
        };
        answer.map_err(|status| anyhow::anyhow!("{}", status.message()))?;
        Ok(())
    }

    /// Asks for a command that makes `started`, waits for [`Self::release`], and makes `finished`.
    pub async fn hold(&self) -> Step {
        let output = nonce("output");
        self.outputs.borrow_mut().push(output.clone());
        let [started, hold, finished] = ["started", "hold", "finished"].map(|name| self.flag(name));
        let script = format!(
            "# Waits until the test lets it go on.\n: > {started}\n\
             while [ -e {hold} ]; do sleep 1; done\n: > {finished}\necho {output}\n"
        );
        fs::write(self.file(&hold), "")?;
        let command = self.flag("wait") + ".sh";
        fs::write(self.file(&command), script)?;
        self.prompt(&format!(
            "Run `sh {command}` once in the current directory, in the foreground, and do nothing \
             else. It may take two minutes: wait for it to end. Then reply with what it printed."
        ))
        .await
    }

    /// The name of a file of its latest command.
    fn flag(&self, name: &str) -> String {
        format!("{name}-{}", self.outputs.borrow().len())
    }

    pub fn release(&self) -> Step {
        Ok(fs::remove_file(self.file(&self.flag("hold")))?)
    }

    /// The file that its latest command makes if it lives to its end.
    pub fn finished(&self) -> PathBuf {
        self.file(&self.flag("finished"))
    }

    pub async fn turn(&self) -> Step<Turn> {
        let request =
            GetTaskRequest { task: self.name.into(), turn_limit: 1, ..Default::default() };
        let mut task = self.scratch.client().get_task(request).await?.into_inner();
        let turn = task.turns.pop().context("a task has no turn")?;
        self.scratch.note_lane(turn.lane);
        Ok(turn)
    }

    /// The turn once it has ended or meets the condition, or `None` if it ran that long without.
    pub async fn until(&self, limit: Duration, met: impl Fn(&Turn) -> bool) -> Step<Option<Turn>> {
        let mut since = Instant::now();
        loop {
            let turn = self.turn().await?;
            if turn.state().is_final() || met(&turn) {
                return Ok(Some(turn));
            } else if turn.state() == State::Starting {
                // The scheduler's `startup` limit covers this part.
                since = Instant::now();
            } else if since.elapsed() > limit {
                return Ok(None);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Waits until its command runs, and says whether it did in time.
    pub async fn reaches(&self, limit: Duration) -> Step<bool> {
        let started = self.file(&self.flag("started"));
        match self.until(limit, |_| started.exists()).await? {
            Some(turn) if turn.state().is_final() => Err(self.ended_early(&turn)),
            turn => Ok(turn.is_some()),
        }
    }

    pub fn ended_early(&self, turn: &Turn) -> Stop {
        let name = self.name;
        if turn.state() == State::Completed {
            return Stop::NotRun(format!("{name} ended its turn without waiting for the command"));
        }
        // The last sentence names a command for a task that the person does not have.
        let reason = turn.message.rsplit_once(". ").map_or("", |(reason, _)| reason);
        let mut what = format!("{name} ended with {}: {reason}", turn.cause().word());
        if !what.contains(turn.stderr_tail.trim()) {
            what += &format!("\n{}", turn.stderr_tail.trim_end());
        }
        match turn.cause() {
            Cause::AuthRequired | Cause::Refusal | Cause::MaxTokens | Cause::Unsupported => {
                Stop::NotRun(what)
            }
            Cause::LoadRefused | Cause::HistoryMissing => Stop::Lost(what),
            _ => Stop::Doubtful(what),
        }
    }

    pub async fn ends(&self) -> Step<Turn> {
        let stuck = || Stop::Doubtful(format!("the turn of {} does not end", self.name));
        self.until(LONG, |_| false).await?.ok_or_else(stuck)
    }

    /// What it said and what its tools printed, once its turn has completed.
    pub async fn completes(&self) -> Step<String> {
        let turn = self.ends().await?;
        if turn.state() != State::Completed {
            return Err(self.ended_early(&turn));
        }
        let request = GetResultRequest { task: self.name.into(), turn: turn.seq };
        let result = self.scratch.client().get_result(request).await?.into_inner();
        Ok(result.tool_calls.iter().fold(result.text, |all, call| all + "\n" + &call.output))
    }

    pub async fn interrupt(&self) -> Step {
        self.scratch.client().interrupt(TurnRequest { task: self.name.into(), turn: 0 }).await?;
        Ok(())
    }

    /// Ends its adapter, so that the next prompt has to load the session.
    pub async fn close(&self) -> Step {
        if self.exists.get() {
            self.scratch
                .client()
                .close(TaskRequest { task: self.name.into(), ..TaskRequest::default() })
                .await?;
        }
        Ok(())
    }
}
