//! What Lanes adds to the start of a real harness, and how much of that start it hides.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use lanes_tests::agent::Ledger;
use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::gauge::{millis, time};
use super::tap::{self, Call};
use super::targets::{self, Target, row};
use super::{Plan, waits};

const SAMPLES: usize = 3;
const SAY: &str = "script: say ok";
const PROMPT: &str = "session/prompt";
/// What any client must ask.
const NEEDED: [&str; 4] = ["initialize", "session/new", "session/load", PROMPT];
const ALLOWED: f64 = 20.0;
/// A person's time to write the next prompt, and the length of a turn that another waits for.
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

/// The milliseconds until a prompt was with its adapter, and those that this adapter took to start
/// and to open its session, whenever it did.
struct Wait {
    waited: f64,
    cold: f64,
}

impl Wait {
    fn since(start: Duration, calls: &[Call]) -> Result<Self> {
        let began = calls.iter().rposition(|call| call.method == NEEDED[0]);
        let cold = time_in(&calls[began.context("no adapter was started")?..], &NEEDED[..3]);
        Ok(Self { waited: millis(last_prompt(calls)?.asked - start), cold })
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
        let reads = harness.facts().reads_at_start.map(|it| format!("reads_at_start = {it:?}"));
        let home = (harness == Harness::Gemini).then(|| rig.raise_gemini_home());
        rig.write_config(&format!(
            "{config}\n[harness.{}]\ncommand = {}\n{}\n{}",
            harness.name(),
            json!(command),
            reads.unwrap_or_default(),
            home.unwrap_or_default()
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

    /// From a command's start.
    fn after_command(&self, args: &[&str]) -> Result<Wait> {
        let start = Ledger::now();
        time(self.rig.command(args))?;
        Wait::since(start, &tap::calls(&self.log)?)
    }

    /// From the end of a turn of `a`, which the command's turn has to wait for.
    fn after_turn(&self, args: &[&str]) -> Result<Wait> {
        self.begin(&format!("sleep {}s; say ok", TYPING.as_secs()));
        let (calls, _) = self.during(args)?;
        let ahead = calls.iter().find(|call| call.method == PROMPT).context("no turn ahead")?;
        Wait::since(ahead.answered, &calls)
    }

    /// Brings a turn of `a` as far as the model.
    fn begin(&self, steps: &str) {
        let mark = format!("at-{}", Ledger::now().as_micros());
        self.rig.ok(&["send", "-d", "a", &format!("script: say {mark}; {steps}")]);
        self.rig.until("the model to be asked", || self.rig.model.request_for(&mark).is_some());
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
    harnesses.iter().try_for_each(|&harness| hidden(plan, harness))?;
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

fn hidden(plan: &Plan, harness: Harness) -> Result<()> {
    let name = harness.name();
    let report = |what: &str, sample: &dyn Fn() -> Result<Wait>| -> Result<()> {
        let mut samples = (0..SAMPLES).map(|_| sample()).collect::<Result<Vec<_>>>()?;
        samples
            .sort_by(|one, other| (one.waited / one.cold).total_cmp(&(other.waited / other.cold)));
        let Wait { waited, cold } = samples[SAMPLES / 2];
        row(&format!("{name}, {what}"), "ms", waited, Some(cold), Some(Target("half", cold / 2.0)));
        Ok(())
    };
    let with_two_tasks = |config| -> Result<Tapped> {
        let tapped = Tapped::new(plan, harness, config)?;
        tapped.rig.init_git();
        for task in ["a", "b"] {
            tapped.rig.ok(&["run", "-a", name, "-n", task, SAY]);
        }
        Ok(tapped)
    };

    let tapped = with_two_tasks("")?;
    report("a `send` 5 s after an interrupt", &|| {
        tapped.begin("gate never");
        tapped.rig.ok(&["interrupt", "a"]);
        sleep(TYPING);
        tapped.after_command(&["send", "a", SAY])
    })?;
    report("a `send --now`", &|| {
        tapped.begin("gate never");
        tapped.after_command(&["send", "--now", "a", SAY])
    })?;
    report("next for the checkout", &|| {
        tapped.rig.ok(&["close", "b"]);
        tapped.after_turn(&["send", "b", SAY])
    })?;
    tapped.rig.ok(&["close", "b"]);
    report("`--after` another task", &|| {
        let wait = tapped.after_turn(&["run", "-a", name, "-n", "c", "--after", "a", SAY]);
        tapped.rig.ok(&["rm", "c"]);
        wait
    })?;
    drop(tapped);

    let tapped = with_two_tasks("lanes = 2")?;
    report("next for the checkout, with every place taken", &|| {
        tapped.rig.ok(&["close", "b"]);
        tapped.rig.ok(&["run", "-a", name, SAY]);
        tapped.after_turn(&["send", "b", SAY])
    })?;
    drop(tapped);

    let tapped = with_two_tasks("lanes = 1")?;
    report("next for the only place", &|| tapped.after_turn(&["send", "b", SAY]))
}
