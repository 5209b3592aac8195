//! The storm's metered shift: tasks on a provider that keeps running into limits and outages, some
//! of them under a budget. Their agents' own ledger and bills are the judge.

use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime};

use ::lanes_client::Client as Stub;
use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use lanes_proto::v1::*;
use lanes_tests::agent::{Folder, Refusal};
use serde_json::json;

use super::client::Client;
use super::rig::Rig;
use super::say;

const HARNESS: &str = "metered";
const WORK: &str = "call; think hmm; sleep 30ms; call; say Done.";
/// Only its budget ends it.
const RUNAWAY: &str = "repeat times=6 call; repeat every=100ms think .";
const BOUND: f64 = 1.0;
const ATTEMPTS: usize = 40;

pub struct Metered<'a> {
    rig: &'a Rig<'a>,
    agent: Folder,
    /// As each was when its work was done.
    tasks: Mutex<Vec<Task>>,
}

impl<'a> Metered<'a> {
    pub fn new(rig: &'a Rig) -> Result<Self> {
        let home = &rig.home;
        let agent = Folder::create(home.root().join("metered-agent"))?;
        let command = json!([
            home.binaries.join("scripted-agent"),
            "--dir",
            agent.path(),
            "--on-prose",
            WORK
        ]);
        let table = format!(
            "[harness.{HARNESS}]\ncommand = {command}\nmax_concurrent = 2\nreports = ['cost']\n"
        );
        fs::write(&home.paths.config, fs::read_to_string(&home.paths.config)? + &table)?;
        Ok(Self { rig, agent, tasks: Mutex::default() })
    }

    /// Has the provider refuse about a third of the time, until the storm is over.
    pub fn trouble(&self, is_over: &AtomicBool) -> Result<()> {
        let mut random = Rng::with_seed(!self.rig.plan.seed);
        for round in (0..).take_while(|_| !is_over.load(Relaxed)) {
            let span = Duration::from_millis(random.u64(500..2000));
            let kinds = [
                Refusal::Limit(Some(SystemTime::now() + span)),
                Refusal::Outage,
                Refusal::Limit(None),
            ];
            self.agent.refuse(Some(kinds[round % kinds.len()]))?;
            thread::sleep(span);
            self.agent.refuse(None)?;
            thread::sleep(span * 2);
        }
        Ok(())
    }

    /// Sees one task with a follow-up after another through, with `Retry` for whatever ends it early.
    pub fn work(&self, user: u64, is_over: &AtomicBool) -> Result<()> {
        let mut client = Client::new(self.rig)?;
        for number in (0..).take_while(|_| !is_over.load(Relaxed)) {
            let name = format!("metered-{user}-{number}");
            self.queue(&mut client, &name, number % 3 == 2)?;
            self.see_through(&mut client, &name)?;
            let request = GetTaskRequest { task: name, turn_limit: 1000, ..Default::default() };
            let task = client.call(Stub::get_task, request)?;
            self.tasks.lock().expect("no thread has panicked").push(task);
        }
        Ok(())
    }

    fn queue(&self, client: &mut Client, name: &str, is_bounded: bool) -> Result<()> {
        let environment = Some(self.rig.home.environment());
        let prompt = |steps, turn| {
            Some(Prompt { text: format!("{steps} # {name}/{turn}."), files: Vec::new() })
        };
        let first = SubmitRequest {
            name: name.into(),
            harness: HARNESS.into(),
            directory: self.rig.home.project.display().to_string(),
            prompt: prompt(if is_bounded { RUNAWAY } else { WORK }, "first"),
            budget: is_bounded.then_some(Budget { max_cost: Some(BOUND), max_tokens: None }),
            environment: environment.clone(),
            request_id: format!("{name}/first"),
            ..Default::default()
        };
        client.call(Stub::submit, first)?;
        let second = SendRequest {
            task: name.into(),
            prompt: prompt(WORK, "second"),
            environment,
            request_id: format!("{name}/second"),
            ..Default::default()
        };
        client.call(Stub::send, second).map(drop)
    }

    fn see_through(&self, client: &mut Client, name: &str) -> Result<()> {
        let mut refused = Vec::new();
        for _ in 0..ATTEMPTS {
            let task = client.wait(name)?;
            if task.state() == State::Completed && task.held == 0 {
                return Ok(());
            }
            let request = RetryRequest {
                tasks: vec![name.into()],
                budget: Some(Budget { max_cost: Some(100.0), max_tokens: None }),
                environment: Some(self.rig.home.environment()),
                ..Default::default()
            };
            refused = client.call(Stub::retry, request)?.refused;
        }
        self.rig.show(&["show", name]);
        bail!("{name} does not complete: {refused:?}")
    }

    pub fn judge(&self) -> Result<()> {
        let tasks = self.tasks.lock().expect("no thread has panicked").clone();
        let turns: Vec<_> =
            tasks.iter().flat_map(|task| task.turns.iter().map(move |it| (task, it))).collect();
        let ended_by = |cause| turns.iter().filter(|(_, turn)| turn.cause() == cause).count();
        let dealt =
            [Cause::RateLimited, Cause::ProviderUnavailable, Cause::OverBudget].map(ended_by);
        let [limits, outages, budgets] = dealt;
        let continued = turns.iter().filter(|(_, turn)| turn.continued_by > 0).count();
        let retried = turns.iter().filter(|(_, turn)| turn.continues > 0).count() - continued;
        say(format!(
            "{} metered tasks completed, through {limits} limits, {outages} outages and {budgets} \
             budgets, with {continued} continuations unasked and {retried} by `retry`.",
            tasks.len()
        ));

        let ledger = self.agent.ledger()?;
        let prompts = ledger.prompts();
        let requests = tasks
            .iter()
            .flat_map(|task| ["first", "second"].map(|it| format!("{}/{it}.", task.name)));
        let not_once =
            requests.filter(|mark| prompts.iter().filter(|it| it.contains(mark)).count() != 1);

        // A pause is stored no later than the continuation is.
        let pauses: Vec<_> = (turns.iter().filter(|(_, turn)| turn.continued_by > 0))
            .filter_map(|(task, turn)| {
                let continuation = task.turns.iter().find(|it| it.seq == turn.continued_by)?;
                SystemTime::try_from(continuation.create_time?)
                    .ok()
                    .zip(SystemTime::try_from(turn.reset_time?).ok())
            })
            .collect();
        let is_early = |turn: &Turn| {
            turn.started()
                .is_some_and(|start| pauses.iter().any(|&(from, to)| from < start && start < to))
        };
        let is_unasked = |turn: &Turn| {
            turn.continued_by > 0
                && !matches!(turn.cause(), Cause::RateLimited | Cause::ProviderUnavailable)
        };
        let named = |which: &dyn Fn(&Turn) -> bool| {
            let found = turns.iter().filter(|(_, turn)| which(turn));
            Vec::from_iter(found.map(|(task, turn)| format!("turn {} of {}", turn.seq, task.name)))
        };
        let is_overbilled = |task: &&Task| {
            let counted = task.usage.as_ref().and_then(|usage| usage.cost).unwrap_or(0.0);
            counted > self.agent.bill(&task.session_id)
        };
        super::verdict::report(&[
            ("requests that the agent had never or twice", not_once.collect()),
            ("turns started against a known limit", named(&is_early)),
            ("other failures continued unasked", named(&is_unasked)),
            (
                "tasks that count more than their bill",
                tasks.iter().filter(is_overbilled).map(|it| it.name.clone()).collect(),
            ),
            (
                "overlaps in a metered session",
                ledger.overlaps().iter().map(|entry| format!("{entry:?}")).collect(),
            ),
        ])?;
        ensure!(
            self.rig.plan.brief || !dealt.contains(&0),
            "a limit, an outage or a budget was never met"
        );
        Ok(())
    }
}
