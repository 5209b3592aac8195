//! What goes wrong outside the agents' own scripts.

use lanes_core::{Cause, LaneId};

use super::disk::Disk;
use super::pressure::Scarce;
use super::run::{Event, Run};
use super::setup::FORGETFUL;
use super::worker::Worker;
use super::{MINUTE, SECOND, Sim, Trouble};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Crash,
    /// Strikes one of the next few commits.
    AtCommit(Mishap),
    FullDatabase,
    MissingPrograms,
    Reboot,
    Suspend,
    /// A provider refuses for a while.
    Refuse(Cause),
    /// Other programs take all of it for a while.
    Squeeze(Scarce),
    InLane(LaneFault),
}

#[derive(Clone, Copy, Debug)]
pub enum LaneFault {
    Reconnect,
    Stall,
    Kill,
    Terminate,
    Freeze,
    FullJournal,
    AdapterCrash,
    Hog,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Fails,
    CrashBefore,
    /// Before any answer is given, worker started or order sent.
    CrashAfter,
}

impl Fault {
    pub(super) const ALL: [Self; 21] = [
        Self::Crash,
        Self::AtCommit(Mishap::Fails),
        Self::AtCommit(Mishap::CrashBefore),
        Self::AtCommit(Mishap::CrashAfter),
        Self::FullDatabase,
        Self::MissingPrograms,
        Self::Reboot,
        Self::Suspend,
        Self::Refuse(Cause::RateLimited),
        Self::Refuse(Cause::ProviderUnavailable),
        Self::Refuse(Cause::AuthRequired),
        Self::Squeeze(Scarce::Memory),
        Self::Squeeze(Scarce::Disk),
        Self::InLane(LaneFault::Hog),
        Self::InLane(LaneFault::Reconnect),
        Self::InLane(LaneFault::Stall),
        Self::InLane(LaneFault::Kill),
        Self::InLane(LaneFault::Terminate),
        Self::InLane(LaneFault::Freeze),
        Self::InLane(LaneFault::FullJournal),
        Self::InLane(LaneFault::AdapterCrash),
    ];
}

impl Disk {
    /// What strikes the commit that is being made, if anything does.
    pub(super) fn next_mishap(&mut self, run: &mut Run) -> Option<Mishap> {
        let doom = self.doom.take_if(|(spared, _)| *spared == 0).map(|(_, mishap)| mishap);
        self.doom.iter_mut().for_each(|(spared, _)| *spared -= 1);
        let mishap = doom.or((run.now < self.full_until).then_some(Mishap::Fails))?;
        say!(run, "FAULT at this commit: {mishap:?}");
        run.tally.count(match mishap {
            Mishap::Fails => "fault.failed_commit",
            Mishap::CrashBefore => "fault.crash_before_commit",
            Mishap::CrashAfter => "fault.crash_after_commit",
        });
        Some(mishap)
    }
}

impl Sim {
    /// Lets `spared` more commits go well, and strikes the next.
    pub fn doom_commit(&mut self, spared: u64, mishap: Mishap) {
        self.disk.doom = Some((spared, mishap));
    }

    pub(super) fn strike_at_random(&mut self) {
        let fault = self.run.dice.choice(&self.run.setup.faults).copied();
        let Some(fault) = fault.filter(|_| !self.run.calm) else { return };
        let pause = self.run.span(self.run.setup.storm / 2);
        self.run.after(pause, Event::Fault);
        self.strike(fault);
    }

    pub fn strike(&mut self, fault: Fault) {
        match fault {
            Fault::Crash => {
                say!(self.run, "FAULT: the scheduler is killed");
                self.run.tally.count("fault.crash");
                self.stop_scheduler();
            }
            Fault::AtCommit(mishap) => self.disk.doom = Some((self.run.dice.u64(..6), mishap)),
            Fault::FullDatabase => self.disk.full_until = self.run.now + self.run.span(10 * SECOND),
            Fault::MissingPrograms => {
                self.disk.programs_missing_until = self.run.now + self.run.span(MINUTE)
            }
            Fault::Reboot => self.reboot(),
            Fault::Suspend => {
                let span = self.run.span(5 * MINUTE);
                self.suspend(span);
            }
            Fault::Refuse(cause) => {
                let run = &mut self.run;
                let until = run.wall() + 10 * SECOND + run.span(3 * MINUTE);
                let is_announced = cause == Cause::RateLimited && run.chance(50);
                let harness = run.pick(&["solo", "pair", "pair", FORGETFUL]);
                self.trouble(harness, Trouble { cause, until, is_announced });
            }
            Fault::Squeeze(scarce) => {
                let length = 10 * SECOND + self.run.span(2 * MINUTE);
                say!(self.run, "FAULT: no {scarce:?} is left for {length} ms");
                self.run.tally.count("fault.squeeze");
                self.run.pressure.squeeze = Some((scarce, self.run.now + length));
            }
            Fault::InLane(fault) => {
                let living = self.workers.iter().filter(|(_, worker)| worker.alive);
                if let Some(lane) = self.run.pick_from(living.map(|(&lane, _)| lane)) {
                    self.strike_lane(lane, fault);
                }
            }
        }
    }

    fn reboot(&mut self) {
        say!(self.run, "FAULT: the power is cut");
        self.run.tally.count("fault.reboot");
        for (&lane, worker) in &mut self.workers {
            self.run.ledger.lane(lane).harmed = true;
            worker.kill_all(&mut self.run);
            if worker.journal.cut_power(&mut self.run.dice) {
                self.run.tally.count("fault.torn_journal");
            }
        }
        self.stop_scheduler();
    }

    fn strike_lane(&mut self, lane: LaneId, fault: LaneFault) {
        let (now, length) = (self.run.now, self.run.span(2 * MINUTE));
        say!(self.run, "FAULT in lane {lane}: {fault:?} (for {length} ms, if it lasts)");
        let account = self.run.ledger.lane(lane);
        account.cut_off |= !matches!(fault, LaneFault::Hog);
        let name = match fault {
            LaneFault::Reconnect => {
                self.hang_up(lane);
                "fault.reconnect"
            }
            LaneFault::Stall => {
                account.harmed = true;
                account.stalled_until = account.stalled_until.max(now + length);
                "fault.stall"
            }
            LaneFault::Kill => {
                account.harmed = true;
                self.at_lane(lane, Worker::die);
                "fault.kill"
            }
            LaneFault::Terminate => {
                account.harmed = true;
                self.at_lane(lane, |worker, _| worker.terminate());
                "fault.terminate"
            }
            LaneFault::Freeze => {
                account.harmed = true;
                self.at_lane(lane, Worker::freeze);
                self.run.after(length, Event::Thaw(lane));
                "fault.freeze"
            }
            LaneFault::FullJournal => {
                self.at_lane(lane, |worker, _| worker.full_until = now + length);
                "fault.full_journal"
            }
            LaneFault::Hog => {
                account.swelled = true;
                self.at_lane(lane, Worker::swell);
                "fault.hog"
            }
            LaneFault::AdapterCrash => {
                self.at_lane(lane, |worker, run| worker.agent.crash(run));
                "fault.adapter_crash"
            }
        };
        self.run.tally.count(name);
    }
}
