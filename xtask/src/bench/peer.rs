//! Lanes beside acp-cli, the fastest peer, taking turns on the same agent.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;

use anyhow::{Result, ensure};
use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Running};
use serde_json::json;

use super::contender::{self, NO_OP};
use super::gauge::{self, in_turns, time};
use super::race::SETTLE;
use super::targets::{self, Target};

const SAMPLES: usize = 299;
const SESSIONS: usize = 16;

/// In a scratch home of its own, since it reads `~/.claude.json`.
struct AcpCli {
    home: Home,
    program: PathBuf,
}

impl AcpCli {
    fn new(binaries: &Path, program: &Path) -> Result<Self> {
        let home = contender::home(binaries, 1);
        let agent = json!({
            "command": home.binaries.join("scripted-agent"),
            "args": ["--dir", home.agent.path()],
        });
        let folder = home.root().join("user/.acp-cli");
        fs::create_dir(&folder)?;
        let config = json!({"default_agent": "scripted", "agents": {"scripted": agent}});
        fs::write(folder.join("config.json"), config.to_string())?;
        Ok(Self { home, program: program.to_owned() })
    }

    fn command(&self, session: &str, args: &[&str]) -> Command {
        let mut command = self.home.program(&self.program);
        command.args(["-s", session]).args(args);
        command
    }

    fn turn(&self, session: &str) -> Command {
        self.command(session, &["scripted", NO_OP])
    }
}

fn turns_ended(home: &Home) -> usize {
    home.ledger().entries.iter().filter(|entry| matches!(entry.event, Event::End { .. })).count()
}

pub fn run(binaries: &Path, program: &Path) -> Result<()> {
    let (ours, theirs) = (contender::home(binaries, 16), AcpCli::new(binaries, program)?);
    // A session's first prompt stays running, as its owner.
    let mut owners = Vec::new();
    for session in (0..SESSIONS).map(|number| format!("s{number}")) {
        ours.ok(&["run", "-n", &session, NO_OP]);
        owners.push(Running::start(&mut theirs.turn(&session)));
        theirs.home.until("its first turn", || turns_ended(&theirs.home) == owners.len());
    }
    sleep(SETTLE);
    let homes = [&ours, &theirs.home];
    ensure!(homes.iter().all(|it| it.survivors().len() == SESSIONS), "not all sessions are live");
    let processes = homes.map(contender::own);
    let [memory, their_memory] = processes.each_ref().map(|pids| gauge::memory(pids));
    let [private, their_private] = processes.each_ref().map(|pids| gauge::anonymous(pids));

    let [status, their_status, nothing] = in_turns(
        SAMPLES,
        [
            &mut || time(ours.command(&["show", "s0"])),
            &mut || time(theirs.command("s0", &["status"])),
            &mut || time(ours.program(ours.bin.join("true"))),
        ],
    )?;
    let [turn, their_turn] = in_turns(
        SAMPLES,
        [&mut || time(ours.command(&["send", "s0", NO_OP])), &mut || time(theirs.turn("s0"))],
    )?;
    ensure!(homes.iter().all(|it| turns_ended(it) == SESSIONS + SAMPLES), "not all turns ran");

    targets::heading("acp-cli");
    let row =
        |work, unit, ours, theirs, target| targets::row(work, unit, ours, Some(theirs), target);
    row("status of one task", "ms", status, their_status, Some(Target("half", their_status / 2.0)));
    row("warm turn through the CLI", "ms", turn, their_turn, Some(Target("no more", their_turn)));
    let target = Some(Target("no more", their_memory));
    row("own memory, 16 live sessions", "MB", memory, their_memory, target);
    row("of that, not pages of a program's file", "MB", private, their_private, None);
    println!(
        "\nStarting `true` takes {nothing:.2} ms, and a sync {:.2} ms.\n",
        gauge::sync(ours.root())?
    );
    Ok(())
}
