//! A small disk that can really be filled, and the scenario that fills it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lanes_tests::agent::Event;
use lanes_tests::home::Home;
use nix::sys::statvfs::statvfs;

use super::client::Client;
use super::fault::Fault;
use super::rig::{Rig, Sent, WATCHFUL, busy_until};
use super::{Plan, say};

/// A tmpfs takes memory only for what it holds.
const ROOMY: &str = "size=1g,nr_inodes=1m";

pub struct Disk(PathBuf);

impl Disk {
    pub fn mount(folder: &Path) -> Result<Self> {
        mount(&["-t", "tmpfs", "-o", ROOMY, "tmpfs"], folder)?;
        Ok(Self(folder.to_owned()))
    }

    /// Shrinks it to little more than it holds, and uses up every block and inode that is left:
    /// on most disks a new folder needs a block, and on a tmpfs only an inode.
    pub fn fill(&self) -> Result<()> {
        fs::create_dir_all(self.ballast())?;
        let ballast = File::create(self.ballast().join("blocks"))?;
        let disk = statvfs(&self.0)?;
        let size = (disk.blocks() - disk.blocks_free()) as u64 * disk.fragment_size() as u64;
        let inodes = disk.files() - disk.files_free();
        self.remount(&format!("size={},nr_inodes={}", size + (8 << 20), inodes + 512))?;
        let blocks = io::copy(&mut io::repeat(0).take(u64::MAX), &mut &ballast).err();
        let inodes = (0..).find_map(|n| File::create(self.ballast().join(format!("{n}"))).err());
        let is_full = |error: &io::Error| error.kind() == ErrorKind::StorageFull;
        ensure!(blocks.iter().chain(&inodes).all(is_full), "cannot fill: {blocks:?}, {inodes:?}");
        Ok(())
    }

    /// Files can grow again, but none can be made.
    fn free_blocks(&self) -> Result<()> {
        Ok(File::create(self.ballast().join("blocks")).map(drop)?)
    }

    pub fn free(&self) -> Result<()> {
        self.remount(ROOMY)?;
        Ok(fs::remove_dir_all(self.ballast())?)
    }

    pub fn remount(&self, options: &str) -> Result<()> {
        mount(&["--options-mode=ignore", "-o", &format!("remount,{options}")], &self.0)
    }

    fn ballast(&self) -> PathBuf {
        self.0.join("ballast")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn mount(args: &[&str], folder: &Path) -> Result<()> {
    let output = Command::new("mount").args(args).arg(folder).output();
    let output = output.context("cannot run `mount`")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

pub fn run_full(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 3, WATCHFUL).on_small_disk()?;
    let home = &rig.home;
    let disk = rig.disk()?;
    let mut client = Client::new(&rig)?;
    let refuses = |what: &str| {
        let prompt = rig.script("think refused").text;
        ensure!(rig.show(&["run", "-d", &prompt]).code == 1, "a {what} disk took a prompt");
        Ok(())
    };
    let writer = format!("{}; flood 20k; note written", busy_until("full"));
    rig.worker_of(&client.run("writes", &writer)?)?;
    rig.worker_of(&client.run("ends", &busy_until("full"))?)?;
    let doomed = rig.worker_of(&client.run("dies", &busy_until("end"))?)?;
    client.send("ends", "think next")?;
    client.run("queued", "think queued")?;

    rig.fill_the_disk()?;
    home.open_gate("full");
    let ended = Event::End { outcome: "end_turn".into() };
    home.until("a turn to end", || home.ledger().count(&ended) > 0);
    say("The disk is full. One turn ends, another has 1 MB to write, and two are queued.");
    refuses("full")?;
    ensure!(rig.show(&["ls"]).code == 0, "`ls` needs room on the disk");
    say("The scheduler and one worker are killed, and the disk is still full.");
    rig.crash_the_scheduler();
    rig.strike(Fault::CrashALane, &doomed).context("a worker is gone")?;
    // The next scheduler starts if no worker snatches the room that its database gives up at first.
    let status = rig.show(&["status"]);
    let said = status.stdout + &status.stderr;
    ensure!(said.contains("Check that its disk has room"), "`status` does not name the trouble");
    ensure!(!home.ledger().noted("written"), "output was taken that could not be stored");

    disk.free()?;
    say("There is room again, and the turns go on by themselves.");
    for task in ["writes", "ends", "dies", "queued"] {
        client.drain(task)?;
    }

    rig.worker_of(&client.run("gated", &busy_until("again"))?)?;
    let script = rig.script("think late");
    home.ok(&["run", "-d", "-n", "late", "--after", "gated", &script.text]);
    rig.record().sent.push(Sent { task: "late".into(), seq: 1, script });
    for task in ["writes", "ends", "dies", "queued"] {
        home.ok(&["close", task]);
    }
    rig.fill_the_disk()?;
    disk.free_blocks()?;
    home.open_gate("again");
    say("A turn's time comes when the database has room, and its lane's files have none.");
    home.until_task("late", "a try", |task| {
        task["settled"] == true || task["waiting_detail"].to_string().contains("tried again")
    });
    disk.free()?;
    client.drain("late")?;

    home.ok(&["shutdown"]);
    home.until("the disk to fall idle", || disk.remount("ro").is_ok());
    say("Lanes is shut down, and the disk is made read-only.");
    refuses("read-only")?;
    disk.remount("rw")?;
    drop(client);
    rig.judge()
}

/// Each way of stopping an agent works with no room at all, and is told truly once there is some.
pub fn stop_while_full(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 3, "").on_small_disk()?;
    let home = &rig.home;
    let start = |task: &str, flags: &[&str]| {
        let script = format!("spawn setsid; note {task}; repeat every=100ms think {task}");
        home.ok(&[&["run", "-d", "-n", task], flags, &[&script]].concat());
        home.until_noted(task);
    };
    let until_left = |tasks: usize| {
        // Each has an agent, and the process that it left.
        home.until(&format!("{tasks} tasks to be left"), || home.survivors().len() == 2 * tasks);
    };
    start("interrupted", &[]);
    start("shut-down", &[]);
    start("limited", &["--timeout", "hard=5s"]);
    rig.fill_the_disk()?;
    ensure!(home.survivors().len() == 6, "the limit passed before the disk was full");
    ensure!(home.run(&["run", "-d", "think refused"]).code == 1, "a full disk took a prompt");
    say("The disk is full while three agents write, one of them under a hard limit.");

    until_left(2);
    ensure!(rig.show(&["interrupt", "interrupted"]).code == 0, "`interrupt` needs room");
    until_left(1);
    ensure!(rig.show(&["shutdown"]).code == 0, "`shutdown` needs room");
    home.until("every process to end", || home.processes().is_empty());
    say("The limit, `interrupt` and `shutdown` have each ended one, with all its processes.");

    rig.disk()?.free()?;
    rig.show(&["ls"]);
    ended_as(home, "limited", &["failed/hard_timeout", LOST])?;
    ended_as(home, "interrupted", &["interrupted/user", LOST])?;
    ended_as(home, "shut-down", &["interrupted/scheduler_stopped", LOST])?;
    ensure!(home.ledger().repeated_prompts().is_empty(), "a prompt was repeated");
    Ok(())
}

/// All that can be said of a turn whose cause of death found no room anywhere.
const LOST: &str = "interrupted/lane_lost";

fn ended_as(home: &Home, task: &str, true_accounts: &[&str]) -> Result<()> {
    let outcome = home.outcomes(task).concat();
    ensure!(true_accounts.contains(&&*outcome), "{task} is said to have ended as {outcome}");
    Ok(())
}
