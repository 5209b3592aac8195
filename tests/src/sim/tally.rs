//! What the runs exercised. One that exercised nothing would prove nothing.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use anyhow::{Result, ensure};

/// A few hundred seeds show each of these.
const EXPECTED: &str = "
    ahead.adapter ahead.beside_snapshot ahead.gave_way ahead.session ahead.used
    agent.after_turn agent.answered agent.background agent.cancelled agent.ignored_cancel
    agent.killed agent.prompted agent.refused agent.reloaded agent.withdrew
    check.failed check.passed check.repair check.stale
    chore.baseline chore.digest chore.erase chore.failed chore.move chore.prepare chore.rebase
    chore.release chore.repair chore.snapshot chore.undo chore.worktree
    cut.baseline cut.snapshot cut.rebase cut.worktree
    land.failed land.kept land.moved land.overtaken land.released
    end.agent_crashed end.agent_error end.cancelled end.completed end.denied end.expired
    end.hard_timeout end.idle_timeout end.interrupted end.lane_lost end.no_output
    end.auth_required end.over_budget end.provider_unavailable end.rate_limited
    end.scheduler_stopped end.session_lost end.startup_failed end.startup_timeout end.tool_timeout
    fault.adapter_crash fault.crash fault.crash_after_commit fault.crash_before_commit
    fault.duplicate_orders fault.duplicate_report fault.failed_commit fault.freeze
    fault.full_journal fault.kill fault.reboot fault.reconnect fault.stall fault.terminate
    fault.missing_program fault.suspend fault.torn_journal fault.unstored_interrupt
    lanes.commit lanes.condemned lanes.digest lanes.held lanes.readopted lanes.refused lanes.requeued
    lanes.continued lanes.paused lanes.resent verb.pause_harness verb.resume_harness verb.retry
    verb.after verb.answer verb.cancel verb.close verb.interrupt verb.interrupt_turn verb.lease
    verb.read verb.remove verb.report verb.resume verb.send verb.send_now verb.share verb.shutdown
    verb.check verb.land verb.spawn verb.submit verb.undo verb.worktree
    agent.filled agent.had_allowance agent.steered end.parked lanes.steer_queued verb.steer wait.answer
    end.out_of_memory fault.hog fault.squeeze lanes.opened_alone wait.disk wait.memory
    wait.after wait.budget wait.checkout wait.harness wait.held wait.lane wait.limit wait.session";

#[derive(Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    pub(super) fn count(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: Self) {
        for (what, count) in other.0 {
            *self.0.entry(what).or_default() += count;
        }
    }

    pub fn check_coverage(&self) -> Result<()> {
        let missing: Vec<_> =
            EXPECTED.split_whitespace().filter(|what| self.of(what) == 0).collect();
        ensure!(missing.is_empty(), "the seeds never exercised {}", missing.join(", "));
        Ok(())
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10}  {what}"))
    }
}
