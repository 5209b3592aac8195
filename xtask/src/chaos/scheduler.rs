//! The scheduler goes away, and no turn may notice.

use anyhow::{Context, Result, ensure};
use lanes_tests::agent::Event;
use lanes_tests::home::Signal;

use super::client::Client;
use super::rig::{Rig, Sent, busy_until};
use super::{Plan, say};

/// Three lanes in use, with more turns behind them.
struct Scene {
    running: Sent,
    queued: Sent,
    approval: String,
}

impl Scene {
    fn set(rig: &Rig) -> Result<Self> {
        let mut client = Client::new(rig)?;
        let running = client.run("runs", &busy_until("end"))?;
        let ending = client.run("ends", "gate meanwhile")?;
        client.run("asks", "ask edit")?;
        client.send("runs", "think next")?;
        client.send("ends", "think next")?;
        let queued = client.run("queued", "gate end")?;
        rig.worker_of(&running)?;
        rig.worker_of(&ending)?;
        let approval = rig.home.until_some("an approval", || {
            Some(rig.home.json(&["approvals"])[0]["id"].as_str()?.to_owned())
        });
        say("Two turns run, one waits for approval, and three are queued.");
        Ok(Self { running, queued, approval })
    }

    fn finish(self, rig: Rig) -> Result<()> {
        rig.worker_of(&self.queued)?;
        rig.show(&["ls"]);
        let approved = rig.show(&["approve", "asks", &self.approval]);
        ensure!(approved.code == 0, "the approval did not outlive the scheduler");
        let answer = Event::Answer { name: "edit".into(), answer: "allow_once".into() };
        rig.home.until("the agent to be answered", || rig.home.ledger().count(&answer) == 1);
        rig.home.open_gate("end");
        rig.judge()
    }
}

pub fn crash(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 3, "");
    let scene = Scene::set(&rig)?;
    // Stopped, the follower cannot start the next scheduler before its time.
    let mut follower = rig.home.spawn(&["attach", "runs"]);
    let [first, last] = scene.running.script.marks.clone().context("a script has marks")?;
    follower.until_printed(&first);
    follower.signal(Signal::SIGSTOP);

    ensure!(rig.crash_the_scheduler(), "there is no scheduler to kill");
    rig.home.open_gate("meanwhile");
    let ended = Event::End { outcome: "end_turn".into() };
    rig.home.until("a turn to end", || rig.home.ledger().count(&ended) == 1);
    say("The scheduler is killed, and one turn ends while there is none.");
    follower.signal(Signal::SIGCONT);

    let watched = std::thread::spawn(move || follower.finish());
    scene.finish(rig)?;
    let seen = watched.join().ok().context("`lanes attach` does not end")?.stdout;
    let is_whole = [first, last].iter().all(|mark| seen.matches(mark).count() == 1);
    ensure!(is_whole, "`lanes attach` missed or repeated output: {seen}");
    Ok(())
}

pub fn upgrade(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 3, "");
    let scene = Scene::set(&rig)?;
    let before = rig.scheduler();
    let old = rig.worker_of(&scene.running)?;
    ensure!(rig.upgrade()?, "`lanes restart` failed");
    rig.home.open_gate("meanwhile");
    let after = rig.scheduler();
    let new = rig.worker_of(&scene.queued)?;
    let is_current = |program, pid| plan.install.installation.is_current(program, pid);
    ensure!(before.pid == after.pid, "the scheduler did not restart in place");
    ensure!(is_current("lanes-scheduler", after.pid)?, "the scheduler still runs the old binary");
    ensure!(is_current("lane-worker", new.pid)?, "a new lane runs the old binary");
    ensure!(!is_current("lane-worker", old.pid)?, "the old lane's binary was not replaced");
    say(format!(
        "The binaries are replaced. After `lanes restart`, process {} runs the new one.",
        after.pid
    ));
    say("A lane from before goes on with the old binary, and a new lane has the new one.");
    scene.finish(rig)
}
