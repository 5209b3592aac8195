//! A scratch home, with a record of what was asked of it and what was done to it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use lanes_tests::agent::{Event, Ledger};
use lanes_tests::home::{Home, Output, Setup};

use super::disk::Disk;
use super::fault::Hit;
use super::table::{self, Census, Process};
use super::{Plan, say};

/// Limits short enough to see them act, and long enough for a healthy lane on a busy machine.
pub const WATCHFUL: &str = r#"[timeouts]
pulse = "3s"
idle = "4s"
tool = "4s"
startup = "10s"
cancel = "300ms"
background = "100ms"
backoff = "100ms""#;

/// A prompt for the scripted agent, unlike any other.
#[derive(Clone, Debug)]
pub struct Script {
    pub text: String,
    /// The first and the last thing that the agent says, if it is known.
    pub marks: Option<[String; 2]>,
}

/// A turn that Lanes has acknowledged.
#[derive(Clone, Debug)]
pub struct Sent {
    pub task: String,
    pub seq: u32,
    pub script: Script,
}

#[derive(Default)]
pub struct Record {
    pub sent: Vec<Sent>,
    pub hits: Vec<Hit>,
}

pub struct Rig<'a> {
    /// Before `home`, which cannot be deleted while this is mounted in it.
    pub disk: Option<Disk>,
    pub home: Home,
    pub plan: &'a Plan,
    pub cap: u32,
    pub census: Option<Census>,
    /// Held by the one client that is starting a scheduler.
    pub starter: Mutex<()>,
    record: Mutex<Record>,
    scripts: AtomicUsize,
}

impl<'a> Rig<'a> {
    pub fn new(plan: &'a Plan, cap: u32, config: &str) -> Self {
        let binaries = Some(plan.install.installation.path().to_owned());
        let setup = Setup { binaries, lanes: Some(cap), config: config.into(), ..Setup::default() };
        Self {
            disk: None,
            home: Home::with(setup),
            plan,
            cap,
            census: Some(Census::start()),
            starter: Mutex::default(),
            record: Mutex::default(),
            scripts: AtomicUsize::new(0),
        }
    }

    /// Moves the state to a disk of its own. The agents' ledger stays where it is.
    pub fn on_small_disk(mut self) -> Result<Self> {
        let config = std::fs::read(&self.home.paths.config)?;
        self.disk = Some(Disk::mount(&self.home.paths.state)?);
        std::fs::write(&self.home.paths.config, config)?;
        Ok(self)
    }

    pub fn disk(&self) -> Result<&Disk> {
        self.disk.as_ref().context("this home has no disk of its own")
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn script(&self, steps: &str) -> Script {
        let number = self.scripts.fetch_add(1, Ordering::Relaxed);
        let [first, last] = [format!("<{number}>"), format!("</{number}>")];
        Script { text: format!("say '{first}'; {steps}; say '{last}'"), marks: Some([first, last]) }
    }

    /// With each prompt as it was submitted, less the briefing that Lanes adds in a family of tasks.
    pub fn ledger(&self) -> Ledger {
        let mut ledger = self.home.ledger();
        for entry in &mut ledger.entries {
            if let Event::Prompt { text } = &mut entry.event
                && let Some((prompt, _)) = text.split_once("<lanes>")
            {
                *text = prompt.trim_end().to_owned();
            }
        }
        ledger
    }

    /// Waits until the turn's prompt has reached an agent, and gives that agent's worker.
    pub fn worker_of(&self, turn: &Sent) -> Result<Process> {
        let delivery = || Some(self.home.ledger().delivery(&turn.script.text)?.parent);
        let pid = self.home.until_some(&format!("the prompt of {}", turn.task), delivery);
        Process::find(pid).with_context(|| format!("the worker of {} is gone", turn.task))
    }

    pub fn scheduler(&self) -> Process {
        self.home.until_some("exactly one scheduler", || {
            let [only] = table::schedulers().try_into().ok()?;
            Some(only)
        })
    }

    /// Runs `lanes ARGS`, and puts what a person would see in the account.
    pub fn show(&self, args: &[&str]) -> Output {
        let output = self.home.run(args);
        say(format!("$ lanes {}", args.join(" ")));
        let lines = output.stdout.lines().chain(output.stderr.lines());
        lines.for_each(|line| say(format!("  {line}")));
        output
    }
}

/// Steps that keep an agent visibly at work until a gate opens.
pub fn busy_until(gate: &str) -> String {
    format!("repeat every=100ms until={gate} think .")
}
