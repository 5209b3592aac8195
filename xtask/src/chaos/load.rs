//! Too much output, and readers that do not keep up with it.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lanes_tests::home::Signal;

use super::client::Client;
use super::fault::Fault;
use super::rig::Rig;
use super::table::Process;
use super::{Plan, say};

const MEMORY_LIMIT_MB: u64 = 50;
/// The code of a debug scheduler alone is 45 MB, and what it has run counts as resident.
const DEBUG_MEMORY_LIMIT_MB: u64 = 60;
const OUTPUT_LIMIT: u64 = 32 << 20;
const LATENCY_LIMIT: Duration = Duration::from_millis(100);

/// A turn that floods once the gate `go` opens, and then waits for the gate `end`.
fn flood_steps(chunks: u64, size: u64) -> String {
    format!("gate go; flood {chunks} size={size}; append flooded x; gate end")
}

fn has_flooded(rig: &Rig) -> bool {
    rig.home.project.join("flooded").exists()
}

pub fn flood(plan: &Plan) -> Result<()> {
    let (chunks, size) = if plan.brief { (64_000, 1000) } else { (1 << 24, 64) };
    let rig = Rig::new(plan, 2, "");
    let mut client = Client::new(&rig)?;
    let worker = rig.worker_of(&client.run("flood", &flood_steps(chunks, size))?)?;
    client.run("other", "think first")?;
    client.wait("other")?;
    let id = rig.home.show("flood")["id"].as_str().map(String::from).unwrap_or_default();
    let folder = rig.home.paths.tasks().join(id).join("turns");
    rig.home.open_gate("go");

    let start = Instant::now();
    let mut most_kept = 0;
    let mut listings = Vec::new();
    let mut interrupts = Vec::new();
    while interrupts.is_empty() || !has_flooded(&rig) {
        ensure!(worker.is_alive(), "the flood has killed its worker");
        let other = client.send("other", "hang")?;
        rig.worker_of(&other)?;
        listings.push(timed(&rig, &["ls"])?);
        rig.note_turn(Fault::Interrupt, &other);
        interrupts.push(timed(&rig, &["interrupt", "other"])?);
        most_kept = most_kept.max(bytes_in(&folder));
    }
    let megabytes = chunks * size / 1_000_000;
    let took = start.elapsed();
    say(format!("One turn writes {megabytes} MB in chunks of {size} bytes, in {took:.1?}."));
    rig.home.open_gate("end");
    client.wait("flood")?;
    check_memory(plan, &rig, &worker)?;
    most_kept = most_kept.max(bytes_in(&folder));
    say(format!("At most {:.1} MiB of it is on disk.", most_kept as f64 / f64::from(1 << 20)));
    ensure!((1..=OUTPUT_LIMIT).contains(&most_kept), "a turn keeps up to 32 MiB of its output");

    let mut is_quick = true;
    for (what, mut times) in [("ls", listings), ("interrupt other", interrupts)] {
        times.sort();
        let [median, p99] = [50, 99].map(|rank| times[(times.len() * rank).div_ceil(100) - 1]);
        let count = times.len();
        say(format!(
            "`lanes {what}`, {count} times: median {median:.1?}, 99th percentile {p99:.1?}."
        ));
        is_quick &= p99 <= LATENCY_LIMIT;
    }
    drop(client);
    rig.judge()?;
    ensure!(is_quick || plan.brief, "a command took longer than {LATENCY_LIMIT:?}");
    Ok(())
}

pub fn slow_watcher(plan: &Plan) -> Result<()> {
    const WATCHERS: usize = 8;
    const TURNS: usize = 20;
    let rig = Rig::new(plan, 2, "");
    let mut client = Client::new(&rig)?;
    let flood = client.run("flood", &flood_steps(64_000, 1000))?;
    let worker = rig.worker_of(&flood)?;
    let mut watchers = Vec::new();
    for _ in 0..WATCHERS {
        let mut watcher = Client::new(&rig)?;
        watcher.neglect(&flood)?;
        watchers.push(watcher);
    }
    let mut table = rig.home.spawn(&["ls", "--watch", "--json"]);
    table.until_printed("flood");
    table.signal(Signal::SIGSTOP);
    say(format!("{WATCHERS} clients and `lanes ls --watch` follow a turn, and stop reading."));

    rig.home.open_gate("go");
    for task in (1..=TURNS).map(|number| format!("task-{number}")) {
        client.run(&task, "think brief")?;
        client.wait(&task)?;
    }
    rig.home.open_gate("end");
    client.wait("flood")?;
    say(format!("That turn writes 64 MB and ends, and so do {TURNS} other tasks."));
    check_memory(plan, &rig, &worker)?;
    table.signal(Signal::SIGCONT);
    table.until_printed(&format!("task-{TURNS}"));
    say("`lanes ls --watch` reads again, and catches up.");
    drop((table, watchers, client));
    rig.judge()
}

fn check_memory(plan: &Plan, rig: &Rig, worker: &Process) -> Result<()> {
    let limit = if plan.brief { DEBUG_MEMORY_LIMIT_MB } else { MEMORY_LIMIT_MB };
    for (name, process) in [("worker", worker), ("scheduler", &rig.scheduler())] {
        let peak = process.peak_memory()?;
        say(format!("The {name}'s resident memory peaks at {:.1} MB.", peak as f64 / 1e6));
        ensure!(peak < limit * 1_000_000, "the {name} took more than {limit} MB");
    }
    Ok(())
}

/// From the start of the command's process to its end.
fn timed(rig: &Rig, args: &[&str]) -> Result<Duration> {
    let start = Instant::now();
    let output = rig.home.command(args).output()?;
    ensure!(output.status.success(), "`lanes {}` failed: {output:?}", args.join(" "));
    Ok(start.elapsed())
}

/// The bytes below a path. A file that is deleted meanwhile counts for nothing.
fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |metadata| metadata.len()),
    }
}
