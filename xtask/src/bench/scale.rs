//! What must stay flat as history, time, load and watchers grow.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lanes_proto::v1::{TurnRequest, WatchRequest};
use lanes_tests::home::Home;
use prost::Message;

use super::Plan;
use super::contender::{self, NO_OP};
use super::driver::Driver;
use super::gauge::{self, sample, time};

const SAMPLES: usize = 49;
/// Of each task in a history.
const TURNS: usize = 10;

/// Milliseconds for a submit, `ls` and `show`.
fn commands(home: &Home, shown: &str) -> Result<[f64; 3]> {
    let timed = |args: &[&str]| sample(SAMPLES, |_| time(home.command(args)));
    let ls = timed(&["ls"])?;
    let show = timed(&["show", shown])?;
    Ok([timed(&["run", "-d", NO_OP])?, ls, show])
}

pub async fn history(plan: &Plan) -> Result<()> {
    println!("| Stored | submit | `ls` | `show` | start-up |\n| --- | --- | --- | --- | --- |");
    for tasks in [1, plan.size(10_000)] {
        let home = contender::home(&plan.binaries, 1);
        home.ok(&["run", "-n", "first", NO_OP]);
        for _ in 1..TURNS {
            home.ok(&["send", "first", NO_OP]);
        }
        // With the one lane taken, a turn is only stored, and a submit is measured alone.
        home.start_hanging("busy", "");
        let mut driver = Driver::new(&home).await;
        for task in 1..tasks {
            store_cancelled(&mut driver, &format!("old-{task}")).await?;
        }
        home.ok(&["shutdown"]);
        let start_up = sample(SAMPLES, |_| {
            time(home.command(&["show", "first"])).inspect(|_| _ = home.ok(&["shutdown"]))
        })?;
        home.start_hanging("busy-again", "");
        let [submit, ls, show] = commands(&home, "first")?;
        let label = format!("{tasks} × {TURNS} turns");
        println!("| {label} | {submit:.1} ms | {ls:.1} ms | {show:.1} ms | {start_up:.1} ms |");
    }
    println!();
    Ok(())
}

/// Adds a settled task to the history, far sooner than running its turns would.
pub async fn store_cancelled(driver: &mut Driver, name: &str) -> Result<()> {
    driver.submit(name, NO_OP).await?;
    for _ in 1..TURNS {
        driver.send(name, NO_OP).await?;
    }
    driver.client.cancel(TurnRequest { task: name.into(), turn: 0 }).await?;
    Ok(())
}

pub async fn endurance(plan: &Plan) -> Result<()> {
    let home = contender::home(&plan.binaries, 1);
    home.ok(&["run", "-n", "a", NO_OP]);
    let mut driver = Driver::new(&home).await;
    // Its environment is not a command's, so this turn gets another lane.
    driver.turn("a").await?;
    let own = contender::own(&home);
    println!("| After | Memory of scheduler and worker | Descriptors |\n| --- | --- | --- |");
    for turn in 1..=plan.size(10_000) {
        driver.turn("a").await?;
        if [100, 1000, 5000, 10_000].contains(&turn) {
            ensure!(
                contender::own(&home).iter().all(|pid| own.contains(pid)),
                "the lane was replaced"
            );
            println!(
                "| {turn} turns | {:.1} MB | {} |",
                gauge::memory(&own),
                gauge::descriptors(&own)
            );
        }
    }
    println!();
    Ok(())
}

/// Counts the bytes that a watcher gets after its snapshot, with gRPC's framing.
async fn watch(home: &Home, bytes: Arc<AtomicUsize>) -> Result<()> {
    let mut events = home.client().await.watch(WatchRequest::default()).await?.into_inner();
    events.message().await?;
    tokio::spawn(async move {
        while let Ok(Some(event)) = events.message().await {
            bytes.fetch_add(event.encoded_len() + 5, Ordering::Relaxed);
        }
    });
    Ok(())
}

pub async fn crowd(plan: &Plan) -> Result<()> {
    let home = Arc::new(contender::home(&plan.binaries, 64));
    let mut driver = Driver::new(&home).await;
    let mut tasks = Vec::new();
    for _ in 0..100 {
        watch(&home, Arc::default()).await?;
    }
    for task in 0..1064 {
        let script = if task < 64 { "repeat every=100ms until=go say ." } else { NO_OP };
        let name = format!("t{task}");
        driver.submit(&name, script).await?;
        tasks.push(name);
    }
    let measured = home.clone();
    // The watchers go on reading meanwhile.
    let [submit, ls, show] =
        tokio::task::spawn_blocking(move || commands(&measured, "t0")).await??;
    let scheduler = [home.scheduler_pid()];
    let all = contender::own(&home);
    let workers = all.len() - 1;
    let memory = gauge::memory(&scheduler);
    let before = gauge::cpu(&scheduler);
    tokio::time::sleep(Duration::from_secs(10)).await;
    let busy = (gauge::cpu(&scheduler) - before) / 100.0;
    println!(
        "{workers} lanes streaming, 1,000 turns queued, 100 watchers: submit {submit:.1} ms, `ls` {ls:.1} ms, `show` {show:.1} ms."
    );
    println!(
        "The scheduler takes {memory:.1} MB and {busy:.1}% of a core; with its workers, {:.0} MB.",
        gauge::memory(&all)
    );
    let start = Instant::now();
    home.open_gate("go");
    driver.complete(tasks).await?;
    println!(
        "The queue, each turn in a new lane, drains in {:.1} s.\n",
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

pub async fn watching(plan: &Plan) -> Result<()> {
    let watched = contender::home(&plan.binaries, 1);
    let alone = contender::home(&plan.binaries, 1);
    for home in [&watched, &alone] {
        home.start("a", "repeat every=20ms say .");
        home.until_task("a", "activity", |task| task["activity"] == "working");
    }
    let bytes = Arc::new(AtomicUsize::new(0));
    let scheduler = alone.scheduler_pid();
    watch(&watched, bytes.clone()).await?;
    tokio::time::sleep(super::race::SETTLE).await;
    let bytes_before = bytes.load(Ordering::Relaxed);
    let cpu_before = gauge::cpu(&[scheduler]);
    let written_before = gauge::written(scheduler);
    let wakes_before = gauge::wakes(&[scheduler]);
    // A single minute may fall between two messages.
    tokio::time::sleep(Duration::from_secs(180)).await;
    println!(
        "In three minutes of an agent streaming 50 chunks a second, a watcher gets {} bytes.",
        bytes.load(Ordering::Relaxed) - bytes_before
    );
    let cpu = gauge::cpu(&[scheduler]) - cpu_before;
    let written = gauge::written(scheduler) - written_before;
    let wakes = gauge::wakes(&[scheduler]) - wakes_before;
    println!(
        "With no watcher the scheduler wakes {wakes} times, uses {cpu:.0} ms of CPU and writes {written} bytes to disk.\n"
    );
    Ok(())
}
