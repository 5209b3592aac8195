//! The same five verbs, for Lanes and for acpx, each in a scratch home with the scripted agent.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;

use anyhow::Result;
use lanes_tests::home::{Home, Setup};
use lanes_tests::real::Tools;

use super::{gauge, race};

pub const NO_OP: &str = "say ok";

pub trait Contender {
    /// How many samples a median takes.
    const SAMPLES: usize;

    fn home(&self) -> &Home;
    /// What it takes to get a new session through its first turn.
    fn first_turn(&self, session: &str) -> Vec<Command>;
    fn turn(&self, session: &str, script: &str) -> Command;
    fn queue(&self, session: &str, script: &str) -> Command;
    fn status(&self, session: &str) -> Command;
    fn interrupt(&self, session: &str) -> Command;

    /// Its processes, less the agent's.
    fn own(&self) -> Vec<u32> {
        own(self.home())
    }
}

pub fn own(home: &Home) -> Vec<u32> {
    let processes = home.processes().into_iter();
    processes
        .filter(|process| process.name != "scripted-agent")
        .map(|process| process.pid)
        .collect()
}

pub fn home(binaries: &Path, lanes: u32) -> Home {
    Home::with(Setup {
        binaries: Some(binaries.to_owned()),
        lanes: Some(lanes),
        ..Setup::default()
    })
}

pub struct Lanes(Home);

impl Lanes {
    pub fn new(binaries: &Path) -> Result<Self> {
        Ok(Self(home(binaries, 16)))
    }
}

impl Contender for Lanes {
    const SAMPLES: usize = 19;

    fn home(&self) -> &Home {
        &self.0
    }

    fn first_turn(&self, session: &str) -> Vec<Command> {
        vec![self.0.command(&["run", "-n", session, NO_OP])]
    }

    fn turn(&self, session: &str, script: &str) -> Command {
        self.0.command(&["send", session, script])
    }

    fn queue(&self, session: &str, script: &str) -> Command {
        self.0.command(&["send", "-d", session, script])
    }

    fn status(&self, session: &str) -> Command {
        self.0.command(&["show", session])
    }

    fn interrupt(&self, session: &str) -> Command {
        self.0.command(&["interrupt", session])
    }
}

pub struct Acpx {
    home: Home,
    node: PathBuf,
    script: PathBuf,
}

impl Acpx {
    pub fn new(binaries: &Path, script: &Path) -> Result<Self> {
        let script = script.to_owned();
        Ok(Self { home: home(binaries, 1), node: Tools::locate().node()?, script })
    }

    fn acpx(&self, args: &[&str]) -> Command {
        let agent = self.home.binaries.join("scripted-agent");
        let folder = self.home.agent.path();
        let mut command = self.home.program(&self.node);
        command.arg(&self.script).arg("--agent").arg(format!(
            "'{}' --dir {}",
            agent.display(),
            folder.display()
        ));
        command.args(args);
        command
    }
}

impl Contender for Acpx {
    const SAMPLES: usize = 7;

    fn home(&self) -> &Home {
        &self.home
    }

    fn first_turn(&self, session: &str) -> Vec<Command> {
        vec![self.acpx(&["sessions", "new", "--name", session]), self.turn(session, NO_OP)]
    }

    fn turn(&self, session: &str, script: &str) -> Command {
        self.acpx(&["prompt", "-s", session, script])
    }

    fn queue(&self, session: &str, script: &str) -> Command {
        self.acpx(&["prompt", "-s", session, "--no-wait", script])
    }

    fn status(&self, session: &str) -> Command {
        self.acpx(&["status", "-s", session])
    }

    fn interrupt(&self, session: &str) -> Command {
        self.acpx(&["cancel", "-s", session])
    }
}

/// The mean memory of four live workers, and then the wake-ups of a scheduler with no lanes.
pub fn at_rest(binaries: &Path) -> Result<(f64, u64)> {
    let home = home(binaries, 4);
    let tasks = ["a", "b", "c", "d"];
    tasks.iter().for_each(|task| _ = home.ok(&["run", "-n", task, NO_OP]));
    let worker = gauge::memory(&tasks.map(|task| home.worker_pid(task))) / 4.0;
    tasks.iter().for_each(|task| _ = home.ok(&["close", task]));
    let scheduler = own(&home);
    sleep(race::SETTLE);
    let before = gauge::wakes(&scheduler);
    sleep(race::IDLE);
    Ok((worker, gauge::wakes(&scheduler) - before))
}
