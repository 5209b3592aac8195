//! Faults that end a lane in mid-turn.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lanes_proto::Word;
use lanes_proto::v1::State;
use lanes_tests::home::Signal;

use super::client::Client;
use super::fault::Fault;
use super::rig::{Rig, WATCHFUL, busy_until};
use super::table::{self, Process};
use super::{Plan, say};

/// Leaves the processes that are hardest to end.
const STUBBORN: &str = "ignore eof; ignore term; spawn setsid deaf; spawn orphan setsid deaf";

/// One of three lanes is hit: once as the scheduler looks on, and once as it dies too.
pub fn strike_one(plan: &Plan, fault: Fault) -> Result<()> {
    let rig = Rig::new(plan, 3, WATCHFUL);
    let mut client = Client::new(&rig)?;
    for neighbour in ["left", "right"] {
        rig.worker_of(&client.run(neighbour, &busy_until("end"))?)?;
    }
    say("Two healthy turns run throughout. Each victim has left two processes deaf to TERM.");
    for (task, together) in [("victim", false), ("victim-2", true)] {
        let known = rig.home.ledger().pids().len();
        let victim =
            client.run(task, &format!("{STUBBORN}; note {task}; {}", busy_until("end")))?;
        client.send(task, "think queued")?;
        rig.home.until_noted(task);
        let worker = rig.worker_of(&victim)?;
        let pids = rig.home.ledger().pids().split_off(known).into_iter().chain([worker.pid]);
        let tree: Vec<_> = pids.filter_map(Process::find).collect();

        if together {
            rig.crash_the_scheduler();
            say("The scheduler is killed as well, this time.");
        }
        let hit = rig.strike(fault, &worker).context("nothing to hit")?;
        let start = Instant::now();
        let settled = client.wait(task)?;
        say(format!(
            "{} hits process {}; {task} ends in {:.1?}.",
            fault.name(),
            hit.pid,
            start.elapsed()
        ));
        let left: Vec<_> = tree.iter().filter(|it| it.is_alive() && **it != worker).collect();
        ensure!(left.is_empty(), "the turn has ended, and these still run: {left:?}");
        ensure!(settled.state() != State::Completed, "the turn is called completed");
        ensure!(settled.held == 1, "the turn queued behind it is not held");
        let told = rig.home.show(task)["turns"][0]["message"].clone();
        say(format!("  {}: {}", settled.state().word(), told.as_str().unwrap_or_default()));
        client.drain(task)?;
    }
    say("The held turns are resumed, each in its old session.");
    rig.home.open_gate("end");
    drop(client);
    rig.judge()
}

/// What a reboot does to the processes. The disk keeps all that was written.
pub fn reboot(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 2, "");
    let mut client = Client::new(&rig)?;
    let mut workers = Vec::new();
    for task in ["one", "two"] {
        workers.push(rig.worker_of(&client.run(task, "gate end")?)?);
    }
    client.run("queued", "think queued")?;
    rig.crash_the_scheduler();
    for worker in &workers {
        rig.strike(Fault::CrashALane, worker).context("a worker is gone")?;
    }
    rig.home.until("every process to die", || {
        table::all().iter().filter(|process| process.signal(Signal::SIGKILL)).count() == 0
    });
    // A prompt that was sent again would now run to its end.
    rig.home.open_gate("end");
    say("With two turns running and one queued, every process is killed.");
    ensure!(rig.show(&["wait", "one", "two", "queued"]).code == 5, "no turn is called interrupted");
    say("Both tasks are continued.");
    for task in ["one", "two"] {
        client.send(task, "think again")?;
    }
    drop(client);
    rig.judge()
}
