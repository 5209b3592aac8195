//! Tools that take too much. Each has a fixed appetite, so it is harmless even if Lanes fails to stop it.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lanes_proto::size;
use lanes_tests::home::Home;

use super::client::Client;
use super::fault::{Fault, Target};
use super::rig::{Rig, busy_until};
use super::{Plan, say, table};

const BOUND: &str = "128M";
/// Takes 512M, and is deaf to a cancel and to TERM.
const GLUTTON: &str = "on-cancel ignore; sh 'trap \"\" TERM; \
    dd if=/dev/zero bs=512M count=1 2>/dev/null | sleep 600'";

/// One of three lanes passes its bound: once as the scheduler looks on, and once with none there.
pub fn memory(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 3, &format!("memory = '{BOUND}'\n[timeouts]\ncancel = '1s'"));
    let (home, mut client) = (&rig.home, Client::new(&rig)?);
    for neighbour in ["left", "right"] {
        rig.worker_of(&client.run(neighbour, &busy_until("end"))?)?;
    }
    say(format!("Two healthy turns run throughout, and each lane is bound to {BOUND}."));
    let hogs_are_gone = || table::all().iter().all(|process| process.words[0] != "dd");
    for (task, alone) in [("hog", false), ("hog-2", true)] {
        let hog = client.run(task, &format!("gate {task}; {GLUTTON}"))?;
        let worker = rig.worker_of(&hog)?;
        if alone {
            rig.crash_the_scheduler();
            say("The scheduler is killed first, this time.");
        }
        let id = worker.lane().context("a worker has no lane")?;
        rig.note(Fault::MemoryHog, Target::Lane { id, worker: worker.pid });
        home.open_gate(task);
        let start = Instant::now();
        home.until("the hog's lane to end", || !worker.is_alive());
        say(format!("{task} reaches for 512M, and its lane is gone in {:.1?}.", start.elapsed()));
        ensure!(hogs_are_gone(), "the lane has ended, and its hog lives");
        let outcome = home.outcomes(task).concat();
        ensure!(outcome == "failed/out_of_memory", "{task} is said to have ended as {outcome}");
        let turn = home.turn(task, 1);
        let told = turn["message"].as_str().unwrap_or_default();
        say(format!("  {told}"));
        ensure!(told.contains("\"dd\""), "the largest process is not named");
        let peak = turn["peak_memory_bytes"].as_u64().unwrap_or(0);
        ensure!(peak > 128 << 20, "its peak is said to be {}", size(peak));
    }
    home.open_gate("end");
    for neighbour in ["left", "right"] {
        completes(home, neighbour)?;
    }
    drop(client);
    rig.judge()
}

/// A tool leaves the state's disk with less than its reserve, but not full.
pub fn disk(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 4, "").on_small_disk()?;
    rig.disk()?.remount("size=200m,nr_inodes=1m")?;
    let (home, mut client) = (&rig.home, Client::new(&rig)?);
    client.run("warm", "think once")?;
    completes(home, "warm")?;
    rig.worker_of(&client.run("neighbour", &busy_until("end"))?)?;
    let ballast = home.paths.state.join("ballast");
    let fill = format!("sh 'head -c 192M /dev/zero >{}'; note filled", ballast.display());
    client.run("hog", &format!("{fill}; {}", busy_until("end")))?;
    home.until_noted("filled");
    say("The state has a disk of 200M, of which a tool takes 192M.");

    let held_up = |task: &str| {
        home.until_task(task, "to wait for the disk", |it| it["waiting_for"] == "disk");
        say(format!("{task} waits: {}", home.show(task)["waiting_detail"]));
    };
    client.run("late", &busy_until("end"))?;
    held_up("late");
    ensure!(home.show("warm")["lane"] == 0, "the warm lane has not given way");
    std::fs::remove_file(&ballast)?;
    home.until_state("late", "running");
    say("The file is deleted, and the turn starts by itself.");

    home.sh(&format!("head -c 192M /dev/zero >{}", ballast.display()));
    for task in ["one", "two"] {
        client.run(task, &busy_until(task))?;
    }
    held_up("two");
    say(
        "The disk is short again, for good. The turns that run end, and the rest go one at a time.",
    );
    home.open_gate("end");
    home.until_state("one", "running");
    held_up("two");
    ["one", "two"].into_iter().for_each(|gate| home.open_gate(gate));
    for task in ["neighbour", "hog", "late", "one", "two"] {
        completes(home, task)?;
    }
    drop(client);
    rig.judge()
}

fn completes(home: &Home, task: &str) -> Result<()> {
    let outcome = home.outcomes(task).concat();
    ensure!(outcome == "completed", "{task} has ended as {outcome}");
    Ok(())
}
