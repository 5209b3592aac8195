//! What must stay flat as history, time, load and watchers grow.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanes_client::Client;
use lanes_core::{TaskId, World};
use lanes_proto::v1::{Prompt, SendRequest, State, SubmitRequest, WaitRequest, WatchRequest};
use lanes_server::store::Store;
use lanes_tests::home::Home;
use prost::Message;

use super::contender::{self, NO_OP};
use super::gauge::{self, sample, time};

const SAMPLES: usize = 49;

/// Milliseconds for a submit, `ls` and `show`.
fn commands(home: &Home, shown: &str) -> Result<[f64; 3]> {
    let timed = |args: &[&str]| sample(SAMPLES, |_| time(home.command(args)));
    let (ls, show) = (timed(&["ls"])?, timed(&["show", shown])?);
    Ok([timed(&["run", "-d", NO_OP])?, ls, show])
}

pub fn history(binaries: &Path) -> Result<()> {
    println!("| Stored | submit | `ls` | `show` | start-up |\n| --- | --- | --- | --- | --- |");
    for (label, copies) in [("one task", 0), ("10,000 tasks, 100,000 turns", 9_999)] {
        let home = contender::home(binaries, 1);
        home.ok(&["run", "-n", "first", NO_OP]);
        (1..10).for_each(|_| _ = home.ok(&["send", "first", NO_OP]));
        home.ok(&["shutdown"]);
        multiply(&home, copies)?;
        let start_up = sample(SAMPLES, |_| {
            time(home.command(&["show", "first"])).inspect(|_| _ = home.ok(&["shutdown"]))
        })?;
        // With the one lane taken, a submit is measured alone, without the turn that would follow it.
        home.start_hanging("busy", "");
        let [submit, ls, show] = commands(&home, "first")?;
        println!("| {label} | {submit:.1} ms | {ls:.1} ms | {show:.1} ms | {start_up:.1} ms |");
    }
    println!();
    Ok(())
}

/// Stores copies of the task `first`, with its turns, through the product's own store.
fn multiply(home: &Home, copies: usize) -> Result<()> {
    let store = Store::open(&home.paths)?;
    let first = store.task(store.named("first")?.context("no task")?)?.context("no task")?;
    let (turns, prompt) = (store.turns(first.id, u32::MAX, 10)?, store.prompt(first.id.turn(1))?);
    let (mut world, mut prompts) = (World::default(), Vec::new());
    for copy in 0..copies {
        let mut task = first.clone();
        task.id = TaskId(fastrand::u64(..1 << TaskId::BITS));
        (task.spec.name, task.session) = (format!("copy-{copy}"), Some(format!("session-{copy}")));
        for mut turn in turns.iter().cloned() {
            turn.key.task = task.id;
            turn.request.iter_mut().for_each(|request| request.id += &format!("-{copy}"));
            prompts.push((turn.key, prompt.clone()));
            world.turns.insert(turn.key, turn);
        }
        std::fs::create_dir(home.paths.task(task.id).0)?;
        world.tasks.insert(task.id, task);
    }
    store.save(&world, &prompts).map(drop)
}

fn prompt(script: &str) -> Option<Prompt> {
    Some(Prompt { text: script.to_owned(), files: Vec::new() })
}

async fn complete(client: &mut Client, tasks: Vec<String>) -> Result<()> {
    let tasks =
        client.wait(WaitRequest { tasks, ..WaitRequest::default() }).await?.into_inner().tasks;
    ensure!(tasks.iter().all(|task| task.state() == State::Completed), "a turn did not complete");
    Ok(())
}

pub async fn endurance(binaries: &Path) -> Result<()> {
    let home = contender::home(binaries, 1);
    home.ok(&["run", "-n", "a", NO_OP]);
    let (mut client, own) = (home.client().await, contender::own(&home));
    println!("| After | Memory of scheduler and worker | Descriptors |\n| --- | --- | --- |");
    for turn in 1..=10_000 {
        client
            .send(SendRequest {
                task: "a".into(),
                prompt: prompt(NO_OP),
                environment: Some(home.environment()),
                ..SendRequest::default()
            })
            .await?;
        complete(&mut client, vec!["a".into()]).await?;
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

pub async fn crowd(binaries: &Path) -> Result<()> {
    let home = Arc::new(contender::home(binaries, 64));
    let (mut client, mut tasks) = (home.client().await, Vec::new());
    for _ in 0..100 {
        watch(&home, Arc::default()).await?;
    }
    for task in 0..1064 {
        let script = if task < 64 { "repeat every=100ms until=go say ." } else { NO_OP };
        let (name, directory) = (format!("t{task}"), home.project.display().to_string());
        client
            .submit(SubmitRequest {
                name: name.clone(),
                directory,
                prompt: prompt(script),
                ..SubmitRequest::default()
            })
            .await?;
        tasks.push(name);
    }
    let measured = home.clone();
    // The watchers go on reading meanwhile.
    let [submit, ls, show] =
        tokio::task::spawn_blocking(move || commands(&measured, "t0")).await??;
    let (scheduler, all) = ([home.scheduler_pid()], contender::own(&home));
    let (memory, workers, before) =
        (gauge::memory(&scheduler), all.len() - 1, gauge::cpu(&scheduler));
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
    complete(&mut client, tasks).await?;
    println!(
        "The queue, each turn in a new lane, drains in {:.1} s.\n",
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

pub async fn watching(binaries: &Path) -> Result<()> {
    let (watched, alone) = (contender::home(binaries, 1), contender::home(binaries, 1));
    for home in [&watched, &alone] {
        home.start("a", "repeat every=20ms say .");
        home.until_task("a", "activity", |task| task["activity"] == "working");
    }
    let (bytes, scheduler) = (Arc::new(AtomicUsize::new(0)), alone.scheduler_pid());
    watch(&watched, bytes.clone()).await?;
    tokio::time::sleep(super::race::SETTLE).await;
    let read = || {
        (
            bytes.load(Ordering::Relaxed),
            gauge::cpu(&[scheduler]),
            gauge::written(scheduler),
            gauge::wakes(&[scheduler]),
        )
    };
    let before = read();
    // A single minute may fall between two messages.
    tokio::time::sleep(Duration::from_secs(180)).await;
    let after = read();
    println!(
        "In three minutes of an agent streaming 50 chunks a second, a watcher gets {} bytes.",
        after.0 - before.0
    );
    let (cpu, written, wakes) = (after.1 - before.1, after.2 - before.2, after.3 - before.3);
    println!(
        "With no watcher the scheduler wakes {wakes} times, uses {cpu:.0} ms of CPU and writes {written} bytes to disk.\n"
    );
    Ok(())
}
