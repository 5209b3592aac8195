//! One real harness against each way in which a model fails.

use std::fmt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::{Fault, Harness, Rig};

/// Each chain has a task of its own, so one start of the adapter serves a cell's next turn and the
/// next cell. The chains run at once, and each begins with a fault that harnesses retry at length.
const CHAINS: [&[Fault]; 6] = [
    &[Fault::RetryAfter, Fault::Refused],
    &[Fault::RateLimited, Fault::BadRequest],
    &[Fault::ServerError, Fault::Forbidden],
    &[Fault::Overloaded, Fault::OutputLimit],
    &[Fault::Unauthorized, Fault::Filtered, Fault::Empty],
    &[Fault::CutStream, Fault::Overflow, Fault::Loop],
];
/// Claude's retries take over three minutes.
const PATIENCE: Duration = Duration::from_secs(600);
/// A turn that makes more model requests than this has run away.
const MOST_REQUESTS: usize = 45;

/// How one harness met one fault.
pub struct Cell {
    pub fault: Fault,
    /// The turn, as in `result --json`.
    pub turn: Value,
    pub requests: usize,
    pub time: Duration,
    /// The promise that it breaks, if any.
    pub problem: Option<String>,
}

/// Runs every cell, or only those of the faults in `only` if there are any.
pub fn run(harness: Harness, only: &[Fault]) -> Vec<Cell> {
    let wanted = |fault: &Fault| only.is_empty() || only.contains(fault);
    let chains = CHAINS.map(|chain| chain.iter().copied().filter(wanted).collect::<Vec<_>>());
    let mut cells: Vec<_> = thread::scope(|scope| {
        let chains = chains.iter().filter(|chain| !chain.is_empty());
        let threads: Vec<_> = chains.map(|chain| scope.spawn(|| follow(harness, chain))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a finished chain")).collect()
    });
    cells.sort_by_key(|cell| cell.fault);
    cells
}

fn follow(harness: Harness, chain: &[Fault]) -> Vec<Cell> {
    let rig = Rig::patient(harness);
    rig.write_config("on_limit = 'fail'");
    let mut cells: Vec<Cell> = Vec::new();
    let mut task = String::new();
    for &fault in chain {
        let (start, earlier) = (Instant::now(), rig.model.request_count());
        rig.model.force(Some(fault.script()));
        rig.model.refuse_connections(fault == Fault::Refused).expect("a model that stops");
        // A cell that went wrong may have spoilt its session.
        if cells.last().is_none_or(|cell| cell.problem.is_some()) {
            task = format!("t{}", cells.len());
            rig.ok(&["run", "-d", "-a", harness.name(), "-n", &task, "--approve", "all", "Begin."]);
        } else {
            rig.ok(&["send", "-d", &task, "Do the next thing."]);
        }
        let turn = settled(&rig, &task)["turn"].take();
        let (requests, time) = (rig.model.request_count() - earlier, start.elapsed());

        rig.model.force(None);
        rig.model.refuse_connections(false).expect("a model that listens again");
        let problem = judge(harness, fault, &turn).or_else(|| next_turn(&rig, &task));
        cells.push(Cell { fault, turn, requests, time, problem });
    }
    cells
}

/// The task's `result --json` once it has settled, which it is made to do if it runs away.
fn settled(rig: &Rig, task: &str) -> Value {
    let (start, earlier) = (Instant::now(), rig.model.request_count());
    let mut wait = rig.command(&["wait", task]);
    let mut wait = wait.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("lanes starts");
    while wait.try_wait().expect("a child of this process").is_none() {
        if start.elapsed() > PATIENCE || rig.model.request_count() - earlier > MOST_REQUESTS {
            rig.run(&["interrupt", task]);
        }
        thread::sleep(Duration::from_millis(100));
    }
    rig.run(&["result", "--json", task]).json()
}

fn judge(harness: Harness, fault: Fault, turn: &Value) -> Option<String> {
    let recipe = harness.recipe();
    let is_vague = recipe.hides_cause.contains(&fault);
    let problem = match turn["state"].as_str() {
        Some("completed") => "it is falsely completed",
        Some("failed") if !has_true_reset(harness, fault, turn) => "its reset is not the true one",
        Some("failed") if is_vague || fault.is_named_by(turn) => return None,
        Some("failed") => "the cause is not named",
        Some("interrupted") if turn["cause"] == "user" => "it does not end by itself",
        _ => "it does not end as failed",
    };
    Some(problem.to_owned())
}

fn has_true_reset(harness: Harness, fault: Fault, turn: &Value) -> bool {
    let reset = turn["reset_time"].as_str().and_then(|time| humantime::parse_rfc3339(time).ok());
    let minutes = reset
        .map(|reset| reset.duration_since(SystemTime::now()).unwrap_or_default().as_secs() / 60);
    match fault == Fault::RetryAfter && harness.recipe().tells_retry_after {
        true => matches!(minutes, Some(235..=240)),
        false => reset.is_none(),
    }
}

fn next_turn(rig: &Rig, task: &str) -> Option<String> {
    rig.ok(&["send", "-d", task, "script: say Better."]);
    let result = settled(rig, task);
    let works = result["turn"]["state"] == "completed" && result["final_message"] == "Better.";
    (!works).then(|| format!("the next turn does not work: {result}"))
}

/// A row of a Markdown table.
impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { fault, turn, requests, time, problem } = self;
        let word = |key: &str| turn[key].as_str().unwrap_or_default();
        let ending = if word("cause").is_empty() { word("state") } else { word("cause") };
        let message: String = word("message").replace('\n', " ").chars().take(200).collect();
        let verdict = problem.as_ref().map_or("ok".into(), |problem| format!("WRONG: {problem}"));
        let (fault, seconds) = (fault.name(), time.as_secs());
        write!(out, "| {fault} | {verdict} | {ending} | {requests} | {seconds} s | {message} |")
    }
}

pub fn table(harness: Harness, cells: &[Cell]) -> String {
    let head = format!("| {} | Verdict | Ending | Requests | Time | Message |", harness.name());
    let rows = cells.iter().map(|cell| format!("{cell}\n"));
    format!("{head}\n|{}\n{}", " --- |".repeat(6), rows.collect::<String>())
}
