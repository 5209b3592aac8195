//! `cargo xtask chaos`: faults on the real binaries, judged by the agents' ledger and the process
//! table.

mod client;
mod delegation;
mod disk;
mod fault;
mod hogs;
mod install;
mod lane;
mod limits;
mod load;
mod night;
mod rig;
mod scheduler;
mod storm;
mod table;
mod talk;
pub mod verdict;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use console::style;
use lanes_tests::cargo;
use lanes_tests::home::BINARIES;

use self::fault::Fault;
use self::install::Install;

/// Set inside the namespaces, to the folder of the binaries under test.
const INSIDE: &str = "LANES_CHAOS_BINARIES";

/// Break a running Lanes on purpose, and fail on any broken promise (Linux only)
#[derive(clap::Args)]
pub struct Chaos {
    /// Default: all of them
    scenarios: Vec<Scenario>,
    /// Repeats a run's random choices, though not its timing
    #[arg(long)]
    seed: Option<u64>,
    /// A small flood and a short storm, on debug binaries, with no limit on latency
    #[arg(long)]
    brief: bool,
    /// Take the three programs of Lanes and `scripted-agent` from this folder instead of building them
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scenario {
    /// Kill a worker in mid-turn
    CrashALane,
    /// Kill an adapter in mid-turn
    CrashAnAdapter,
    /// Stop a worker with SIGSTOP
    FreezeALane,
    /// Stop an adapter with SIGSTOP
    HangAnAgent,
    /// Kill the scheduler while turns run, queue, ask and end
    CrashTheScheduler,
    /// Replace the binaries on disk and restart, at the same moment
    Upgrade,
    /// Kill every process at once
    Reboot,
    /// One turn writes 1 GB in small chunks
    Flood,
    /// Clients stop reading their streams
    SlowWatcher,
    /// Fill the disk that holds the state, then make it read-only
    DiskFull,
    /// Stop agents while the disk that holds the state is full
    StopOnAFullDisk,
    /// A tool takes more memory than its lane's bound
    MemoryHog,
    /// A tool takes nearly all of the disk that holds the state
    DiskHog,
    /// Kill the scheduler at each step of a family of tasks on one lane
    Delegation,
    /// 1,000 faults at random, over at least 5,000 turns
    Storm,
}

/// What every scenario is given.
struct Plan {
    install: Install,
    seed: u64,
    brief: bool,
}

impl Chaos {
    pub fn run(self) -> Result<()> {
        let Some(binaries) = env::var_os(INSIDE) else { return self.enter_namespaces() };
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let plan = Plan { install: Install::new(binaries.as_ref())?, seed, brief: self.brief };
        println!("Seed {seed}, binaries from {}", binaries.display());
        let all = Scenario::value_variants();
        let mut failed = Vec::new();
        for scenario in if self.scenarios.is_empty() { all } else { &self.scenarios } {
            let value = scenario.to_possible_value().context("a scenario has no name")?;
            let name = value.get_name();
            let start = Instant::now();
            println!("\n{}", style(name).bold());
            let outcome = scenario.play(&plan);
            let load = fs::read_to_string("/proc/loadavg")?;
            let load = load.split(' ').next().unwrap_or_default();
            let took = format!("in {:.1?}, at a load average of {load}", start.elapsed());
            match outcome {
                Ok(()) => say(format!("{} {took}", style("Passed").green())),
                Err(error) => {
                    say(format!("{} {took}: {error:#}", style("FAILED").red()));
                    failed.push(name.to_owned());
                }
            }
        }
        ensure!(failed.is_empty(), "{} failed, with --seed {seed}", failed.join(", "));
        Ok(())
    }

    /// A mount namespace lets it have a disk to fill. In a pid namespace the process table holds
    /// nothing but what it started, and all of that ends with it, even after Ctrl-C.
    fn enter_namespaces(&self) -> Result<()> {
        ensure!(cfg!(target_os = "linux"), "chaos needs Linux's namespaces");
        // Building may replace this program, after which the system no longer knows its path.
        let program = env::current_exe()?;
        let binaries = match &self.binaries {
            Some(folder) => std::path::absolute(folder)?,
            None if self.brief => BINARIES.clone(),
            None => cargo::optimised()?,
        };
        let mut unshare = Command::new("unshare");
        unshare.args((!nix::unistd::geteuid().is_root()).then_some("--map-root-user"));
        unshare.args(["--mount", "--pid", "--kill-child", "--mount-proc"]);
        // The shell stays as process 1, and reaps the orphans.
        unshare.args(["/bin/sh", "-c", r#""$0" "$@"; exit"#]).arg(program);
        let error = unshare.args(env::args_os().skip(1)).env(INSIDE, binaries).exec();
        Err(error).context("cannot run `unshare`: install util-linux")
    }
}

impl Scenario {
    fn play(self, plan: &Plan) -> Result<()> {
        match self {
            Self::CrashALane => lane::strike_one(plan, Fault::CrashALane),
            Self::CrashAnAdapter => lane::strike_one(plan, Fault::CrashAnAdapter),
            Self::FreezeALane => lane::strike_one(plan, Fault::FreezeALane),
            Self::HangAnAgent => lane::strike_one(plan, Fault::HangAnAgent),
            Self::CrashTheScheduler => scheduler::crash(plan),
            Self::Upgrade => scheduler::upgrade(plan),
            Self::Reboot => lane::reboot(plan),
            Self::Flood => load::flood(plan),
            Self::SlowWatcher => load::slow_watcher(plan),
            Self::DiskFull => disk::run_full(plan),
            Self::StopOnAFullDisk => disk::stop_while_full(plan),
            Self::MemoryHog => hogs::memory(plan),
            Self::DiskHog => hogs::disk(plan),
            Self::Delegation => delegation::run(plan),
            Self::Storm => storm::run(plan),
        }
    }
}

/// A line of the account.
fn say(line: impl AsRef<str>) {
    line.as_ref().lines().for_each(|line| println!("  {line}"));
}
