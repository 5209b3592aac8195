//! What Lanes adds to the start of a real harness, and how much of that start it hides.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use lanes_tests::agent::Ledger;
use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::gauge::{median, millis, time};
use super::tap::{self, Call};
use super::targets::{self, Target, row};
use super::{Plan, waits};

const SAMPLES: usize = 3;
const SAY: &str = "script: say ok";
const PROMPT: &str = "session/prompt";
/// What any client must ask.
const NEEDED: [&str; 4] = ["initialize", "session/new", "session/load", PROMPT];
const ALLOWED: f64 = 20.0;
/// A person's time to write the next prompt.
const TYPING: Duration = Duration::from_secs(5);

/// Where a turn's milliseconds went.
struct Split {
    taken: f64,
    /// To start and initialize, to open the session, and to answer the prompt.
    adapter: [f64; 3],
    before: f64,
    after: f64,
}

impl Split {
    fn floor(&self) -> f64 {
        self.adapter.iter().sum()
    }

    fn added(&self) -> f64 {
        self.taken - self.floor()
    }
}

struct Tapped {
    rig: Rig,
    log: PathBuf,
}

impl Tapped {
    fn new(plan: &Plan, harness: Harness, config: &str) -> Result<Self> {
        let rig = Rig::of(&plan.binaries, harness);
        let log = rig.root().join("calls");
        let mut command = vec![
            json!(std::env::current_exe()?),
            json!("bench"),
            json!("--tap"),
            json!(log),
            json!("--"),
        ];
        command.extend(harness.facts().command.iter().map(|word| json!(word)));
        rig.write_config(&format!(
            "{config}\n[harness.{}]\ncommand = {}",
            harness.name(),
            json!(command)
        ));
        rig.ok(&["ls"]);
        Ok(Self { rig, log })
    }

    /// The calls that were answered during a command, and the milliseconds that it took.
    fn during(&self, args: &[&str]) -> Result<(Vec<Call>, f64)> {
        fs::write(&self.log, "")?;
        let taken = time(self.rig.command(args))?;
        Ok((tap::calls(&self.log)?, taken))
    }

    fn turn(&self, args: &[&str]) -> Result<Split> {
        let start = Ledger::now();
        let (calls, taken) = self.during(args)?;
        let before = millis(calls.first().context("no call was answered")?.asked - start);
        let after = taken - millis(last_prompt(&calls)?.answered - start);
        let adapter = [&NEEDED[..1], &NEEDED[1..3], &NEEDED[3..]].map(|it| time_in(&calls, it));
        Ok(Split { taken, adapter, before, after })
    }

    /// Milliseconds from a command's start until its prompt is with the adapter.
    fn until_prompted(&self, args: &[&str]) -> Result<f64> {
        let start = Ledger::now();
        Ok(millis(last_prompt(&self.during(args)?.0)?.asked - start))
    }

    fn hang(&self, task: &str, number: usize) {
        let script = format!("script: say hanging-{number}; gate never");
        self.rig.ok(&["send", "-d", task, &script]);
        let is_asked = || self.rig.model.request_for(&format!("hanging-{number}")).is_some();
        self.rig.until("the model to be asked", is_asked);
    }
}

fn time_in(calls: &[Call], methods: &[&str]) -> f64 {
    let calls = calls.iter().filter(|call| methods.contains(&&*call.method));
    millis(calls.map(|call| call.answered - call.asked).sum())
}

fn last_prompt(calls: &[Call]) -> Result<&Call> {
    calls.iter().rfind(|call| call.method == PROMPT).context("no prompt was answered")
}

pub fn run(plan: &Plan, harnesses: &[Harness]) -> Result<()> {
    println!(
        "| Turn | Floor, ms: start + session + prompt | Added, ms: before + between + after | {ALLOWED} ms |"
    );
    println!("| --- | --- | --- | --- |");
    for &harness in harnesses {
        first_and_reloaded(&Tapped::new(plan, harness, "")?, "")?;
    }
    let &harness = harnesses.first().context("no harness")?;
    for files in [1000, plan.size(50_000)] {
        let tapped = Tapped::new(plan, harness, "")?;
        waits::make_checkout(&tapped.rig, files)?;
        first_and_reloaded(&tapped, &format!(", in {files} files"))?;
    }
    println!();
    targets::heading("A cold adapter");
    hidden(&Tapped::new(plan, harness, "lanes = 1")?)?;
    println!();
    Ok(())
}

fn first_and_reloaded(tapped: &Tapped, place: &str) -> Result<()> {
    let harness = tapped.rig.harness.name();
    let (mut first, mut reloaded) = (Vec::new(), Vec::new());
    for task in (0..SAMPLES).map(|number| format!("t{number}")) {
        first.push(tapped.turn(&["run", "-a", harness, "-n", &task, SAY])?);
        tapped.rig.ok(&["close", &task]);
        reloaded.push(tapped.turn(&["send", &task, SAY])?);
        tapped.rig.ok(&["close", &task]);
    }
    for (what, mut samples) in [("first", first), ("reloading", reloaded)] {
        samples.sort_by(|one, other| one.added().total_cmp(&other.added()));
        let split = &samples[SAMPLES / 2];
        let Split { adapter: [start, open, prompt], before, after, .. } = *split;
        let (floor, added) = (split.floor(), split.added());
        println!(
            "| {harness}, {what}{place} | {floor:.0} = {start:.0} + {open:.0} + {prompt:.0} | {added:.0} = {before:.0} + {:.0} + {after:.0} | {} |",
            added - before - after,
            targets::verdict(added, ALLOWED)
        );
    }
    Ok(())
}

/// With one lane, so that a second task waits for the place of the first.
fn hidden(tapped: &Tapped) -> Result<()> {
    let (rig, harness) = (&tapped.rig, tapped.rig.harness.name());
    for task in ["a", "b"] {
        rig.ok(&["run", "-a", harness, "-n", task, SAY]);
    }
    let mut samples = [const { Vec::new() }; 4];
    for round in 0..SAMPLES {
        let cold = time_in(&tapped.during(&["send", "a", SAY])?.0, &["initialize", "session/load"]);
        tapped.hang("a", 2 * round);
        rig.ok(&["interrupt", "a"]);
        sleep(TYPING);
        let after_interrupt = tapped.until_prompted(&["send", "a", SAY])?;
        tapped.hang("a", 2 * round + 1);
        let at_once = tapped.until_prompted(&["send", "--now", "a", SAY])?;
        rig.ok(&["send", "-d", "a", "script: sleep 2s; say ok"]);
        let (calls, _) = tapped.during(&["send", "b", SAY])?;
        let ahead = calls.iter().find(|call| call.method == PROMPT).context("no turn ahead")?;
        let queued = millis(last_prompt(&calls)?.asked - ahead.answered);
        for (samples, value) in samples.iter_mut().zip([cold, after_interrupt, at_once, queued]) {
            samples.push(value);
        }
    }
    let [cold, after_interrupt, at_once, queued] = samples.map(median);
    let waits = [
        ("from a `send` 5 s after an interrupt", after_interrupt),
        ("from a `send --now`", at_once),
        ("from the end of the turn that had the only place", queued),
    ];
    for (what, wait) in waits {
        let work = format!("{harness}: to the prompt, {what}");
        row(&work, "ms", wait, Some(cold), Some(Target("half", cold / 2.0)));
    }
    Ok(())
}
