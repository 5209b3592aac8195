//! The kinds of fault, and the record of each one dealt.

use std::time::Duration;

use anyhow::Result;
use lanes_proto::v1::{Cause, State};
use lanes_tests::agent::Ledger;
use lanes_tests::home::Signal;

use super::rig::{Rig, Sent};
use super::table::{self, Process};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    CrashALane,
    CrashAnAdapter,
    FreezeALane,
    HangAnAgent,
    Interrupt,
    CrashTheScheduler,
    Upgrade,
    DiskFull,
    Flood,
    SlowWatcher,
    MemoryHog,
}

impl Fault {
    /// Those that a storm deals.
    pub const ALL: [Self; 10] = [
        Self::CrashALane,
        Self::CrashAnAdapter,
        Self::FreezeALane,
        Self::HangAnAgent,
        Self::Interrupt,
        Self::CrashTheScheduler,
        Self::Upgrade,
        Self::DiskFull,
        Self::Flood,
        Self::SlowWatcher,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CrashALane => "crash-a-lane",
            Self::CrashAnAdapter => "crash-an-adapter",
            Self::FreezeALane => "freeze-a-lane",
            Self::HangAnAgent => "hang-an-agent",
            Self::Interrupt => "interrupt",
            Self::CrashTheScheduler => "crash-the-scheduler",
            Self::Upgrade => "upgrade",
            Self::DiskFull => "disk-full",
            Self::Flood => "flood",
            Self::SlowWatcher => "slow-watcher",
            Self::MemoryHog => "memory-hog",
        }
    }

    /// Whether this is a true account of a turn that the fault was aimed at.
    pub fn explains(self, state: State, cause: Cause, delivered: bool) -> bool {
        use Cause::*;
        use Fault::*;
        match (self, state, cause) {
            (CrashALane | FreezeALane, State::Interrupted, LaneLost)
            | (CrashAnAdapter, State::Failed, AgentCrashed)
            | (HangAnAgent, State::Failed, IdleTimeout | ToolTimeout)
            | (MemoryHog, State::Failed, OutOfMemory)
            | (Interrupt, State::Interrupted, User) => true,
            (CrashALane | FreezeALane | CrashAnAdapter, State::Failed, StartupFailed)
            | (HangAnAgent, State::Failed, StartupTimeout) => !delivered,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub fault: Fault,
    pub target: Target,
    /// On the ledger's clock.
    pub at: Duration,
}

#[derive(Clone, Debug)]
pub enum Target {
    Lane {
        id: u64,
        worker: u32,
    },
    /// The turn with this prompt.
    Turn(String),
    Everything,
}

impl Rig<'_> {
    pub fn note(&self, fault: Fault, target: Target) {
        self.record().hits.push(Hit { fault, target, at: Ledger::now() });
    }

    pub fn note_turn(&self, fault: Fault, turn: &Sent) {
        self.note(fault, Target::Turn(turn.script.text.clone()));
    }

    /// Deals one of the four faults of a lane. Gives the process that it hit, if that was there.
    pub fn strike(&self, fault: Fault, worker: &Process) -> Option<Process> {
        let (victim, signal) = match fault {
            Fault::CrashALane => (worker.clone(), Signal::SIGKILL),
            Fault::FreezeALane => (worker.clone(), Signal::SIGSTOP),
            Fault::CrashAnAdapter => (worker.agent()?, Signal::SIGKILL),
            Fault::HangAnAgent => (worker.agent()?, Signal::SIGSTOP),
            _ => return None,
        };
        let target = Target::Lane { id: worker.lane()?, worker: worker.pid };
        victim.signal(signal).then(|| self.note(fault, target))?;
        Some(victim)
    }

    /// Returns whether there was one, once it is dead.
    pub fn crash_the_scheduler(&self) -> bool {
        let mut schedulers = table::schedulers();
        schedulers.retain(|scheduler| scheduler.signal(Signal::SIGKILL));
        if !schedulers.is_empty() {
            self.note(Fault::CrashTheScheduler, Target::Everything);
        }
        self.home.until("the scheduler to die", || !schedulers.iter().any(Process::is_alive));
        !schedulers.is_empty()
    }

    /// Returns whether `lanes restart` succeeded.
    pub fn upgrade(&self) -> Result<bool> {
        self.plan.install.upgrade()?;
        let at = Ledger::now();
        let restarted = self.home.run(&["restart"]).code == 0;
        let hit = Hit { fault: Fault::Upgrade, target: Target::Everything, at };
        self.record().hits.extend(restarted.then_some(hit));
        Ok(restarted)
    }

    pub fn fill_the_disk(&self) -> Result<()> {
        self.disk()?.fill()?;
        self.note(Fault::DiskFull, Target::Everything);
        Ok(())
    }
}
