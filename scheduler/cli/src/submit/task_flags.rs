//! The flags that say what a new task is.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, ValueHint};
use clap_complete::ArgValueCandidates;
use lanes_proto::Timeout;
use lanes_proto::v1::{self, Checkout, Environment, Policy, SubmitRequest, Timeouts};
use prost_types::Duration;

use super::TurnFlags;
use crate::{args, completions};

#[derive(Args)]
pub struct TaskFlags {
    /// The harness to use; `lanes harness ls` lists them
    #[arg(short = 'a', long, add = ArgValueCandidates::new(completions::harnesses))]
    harness: Option<String>,
    /// The task's name [default: made from the prompt]
    #[arg(short, long)]
    name: Option<String>,
    /// Where the agent works
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// Work in this task's directory, such as its worktree
    #[arg(long = "in", value_name = "TASK", conflicts_with = "directory")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    #[arg(add = ArgValueCandidates::new(completions::tasks))]
    in_task: Option<String>,
    #[command(flatten)]
    options: args::OptionFlags,
    /// Who answers the agent's permission requests
    #[arg(long, value_name = "POLICY")]
    approve: Option<Approve>,
    /// What to do about the agent's questions [default: ask]
    #[arg(long, value_name = "ACTION")]
    questions: Option<Questions>,
    /// Work in a git worktree and branch of its own
    #[arg(long, conflicts_with = "shared")]
    worktree: bool,
    /// Work in this checkout, whatever .lanes.toml says
    #[arg(long, conflicts_with_all = ["worktree", "base"])]
    no_worktree: bool,
    /// Work in a worktree that starts from this task's work, or from this git revision
    #[arg(long, value_name = "TASK|REF", conflicts_with = "shared")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    #[arg(add = ArgValueCandidates::new(completions::tasks_and_branches))]
    base: Option<String>,
    /// Run beside other tasks in the same checkout
    #[arg(long)]
    shared: bool,
    /// Run this command in the task's directory before its first prompt; '' for none
    #[arg(long, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    setup: Option<String>,
    /// Run this command when the agent has finished, to say whether the work is done
    #[arg(long, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    #[arg(value_parser = check)]
    check: Option<String>,
    /// Run no check, whatever .lanes.toml says
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// How often a failed check goes back to the agent [default: 2]
    #[arg(long, value_name = "N")]
    repairs: Option<u32>,
    /// Start once this task has completed (repeatable)
    #[arg(long, value_name = "TASK", add = ArgValueCandidates::new(completions::tasks))]
    after: Vec<String>,
    /// Let the agent start child tasks
    #[arg(long)]
    delegate: bool,
    /// What to do about a usage limit, an outage or a refused login [default: wait]
    #[arg(long, value_name = "ACTION")]
    on_limit: Option<OnLimit>,
    #[command(flatten)]
    budget: args::BudgetFlags,
    #[arg(help = format!("Set a limit for this task: {} (repeatable)", timeout_names()))]
    #[arg(long = "timeout", value_name = "NAME=DURATION", value_parser = timeout)]
    timeouts: Vec<(Timeout, Duration)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Approve {
    /// You answer every request
    Ask,
    /// Reads and searches are allowed; you answer the rest
    Reads,
    /// Everything is allowed
    All,
    /// Everything is denied
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum OnLimit {
    /// Pause the harness, and go on when that is over
    Wait,
    /// Fail the turn
    Fail,
}

#[derive(Clone, Copy, ValueEnum)]
enum Questions {
    /// Each waits for your answer
    Ask,
    /// Each is declined, and the agent goes on
    Skip,
}

/// A variable that was never set must not switch the check off.
fn check(command: &str) -> Result<String, &'static str> {
    match command.trim() {
        "" => Err("the command is empty; --no-check runs none"),
        _ => Ok(command.into()),
    }
}

fn task_timeouts() -> impl Iterator<Item = Timeout> {
    Timeout::ALL.iter().copied().filter(|timeout| timeout.is_per_task())
}

fn timeout_names() -> String {
    task_timeouts().map(Timeout::name).collect::<Vec<_>>().join(", ")
}

fn timeout(text: &str) -> Result<(Timeout, Duration), String> {
    let (name, duration) = args::pair(text)?;
    let timeout = task_timeouts().find(|timeout| timeout.name() == name);
    let timeout = timeout.ok_or_else(|| format!("the limits are {}", timeout_names()))?;
    Ok((timeout, args::duration(&duration)?))
}

impl TaskFlags {
    pub fn request(self, turn: &TurnFlags) -> Result<SubmitRequest> {
        Ok(SubmitRequest { request_id: turn.request_id(), ttl: turn.ttl, ..self.settings()? })
    }

    /// All that does not depend on the first turn.
    pub fn settings(self) -> Result<SubmitRequest> {
        let mut timeouts = Timeouts::default();
        for (timeout, duration) in self.timeouts {
            timeouts.set(timeout, duration);
        }
        let approve = match self.approve {
            None => Policy::Unspecified,
            Some(Approve::Ask) => Policy::Ask,
            Some(Approve::Reads) => Policy::Reads,
            Some(Approve::All) => Policy::All,
            Some(Approve::None) => Policy::None,
        };
        let checkout = match (self.worktree || self.base.is_some(), self.shared, self.no_worktree) {
            (true, ..) => Checkout::Worktree,
            (_, true, _) => Checkout::Shared,
            (.., true) => Checkout::Exclusive,
            _ => Checkout::Unspecified,
        };
        let on_limit = match self.on_limit {
            None => v1::OnLimit::Unspecified,
            Some(OnLimit::Wait) => v1::OnLimit::Wait,
            Some(OnLimit::Fail) => v1::OnLimit::Fail,
        };
        let questions = match self.questions {
            None => v1::Questions::Unspecified,
            Some(Questions::Ask) => v1::Questions::Ask,
            Some(Questions::Skip) => v1::Questions::Skip,
        };
        let directory = self.directory.map(|path| args::directory(Some(&path))).transpose()?;
        Ok(SubmitRequest {
            harness: self.harness.unwrap_or_default(),
            name: self.name.unwrap_or_default(),
            directory_is_default: directory.is_none(),
            directory: directory.unwrap_or_default(),
            in_task: self.in_task.unwrap_or_default(),
            environment: Some(Environment::current()),
            options: self.options.given(),
            approve: approve.into(),
            checkout: checkout.into(),
            after: self.after,
            delegate: self.delegate,
            timeouts: Some(timeouts),
            setup: self.setup,
            check: self.check.or(self.no_check.then(String::new)),
            repairs: self.repairs,
            base: self.base.unwrap_or_default(),
            on_limit: on_limit.into(),
            questions: questions.into(),
            budget: self.budget.given(),
            max_memory_bytes: self.budget.memory(),
            ..SubmitRequest::default()
        })
    }
}
