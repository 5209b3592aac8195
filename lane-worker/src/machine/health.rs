//! The lane's clocks, what it reports from them, and what it does when nobody listens.

use std::time::{Duration, UNIX_EPOCH};

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::{Activity, Cause};
use lanes_proto::worker::{Health, Limits, Outcome, Phase};
use prost_types::Timestamp;

use super::state::{Stage, Step};
use super::{Effect, Machine, Moment};

const FASTEST_PULSE: u64 = 20;
const SLOWEST_PULSE: u64 = 15_000;
const MINUTE: u64 = 60_000;
/// Of the open tools, and of the background processes.
const SHOWN: usize = 8;

impl Machine {
    /// As of the last input. The caller fills in `pid` and `journal_bytes`.
    pub fn health(&self) -> Health {
        let tools = self.work.tools.iter().take(SHOWN);
        Health {
            protocol: WORKER_PROTOCOL,
            pid: 0,
            served: self.work.served && self.work.seq == self.last_seq,
            pulse: self.pulse,
            journal_bytes: 0,
            phase: self.phase.into(),
            turn: self.last_seq,
            // Until its launch it waits for git, which is no slow start of the agent's.
            elapsed: if self.stage == Stage::Unlaunched { 0 } else { self.elapsed },
            silence: self.silence,
            activity: self.activity().into(),
            last_activity_time: self.work.last_activity,
            open_tools: tools.map(|tool| tool.shown.clone()).collect(),
            pending_approvals: self.asks.len() as u32,
            only_waits: self.only_waits(),
            footprint: self.memory.footprint,
            background_processes: self.background.len() as u32,
            background_names: self.background.iter().take(SHOWN).cloned().collect(),
            storage_error: self.storage_fault.iter().map(|fault| fault.error.as_str()).collect(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    fn activity(&self) -> Activity {
        let quiet = if self.limits.idle == 0 { MINUTE } else { MINUTE.min(self.limits.idle / 3) };
        match self.phase {
            Phase::Running | Phase::AfterTurn if self.silence >= quiet.max(1) => Activity::Quiet,
            Phase::Running | Phase::AfterTurn if self.work.tools.is_empty() => self.work.activity,
            Phase::Running | Phase::AfterTurn => Activity::UsingTools,
            _ => Activity::Unspecified,
        }
    }

    pub(super) fn timestamp(&self) -> Timestamp {
        (UNIX_EPOCH + Duration::from_millis(self.epoch + self.now)).into()
    }

    pub(super) fn next_pulse(&self) -> u64 {
        let Limits { startup, idle, tool, hard, pulse, warm, .. } = self.limits;
        let least = [startup, idle, tool, hard, pulse].into_iter().filter(|&ms| ms > 0).min();
        let gap = (least.unwrap_or(u64::MAX) / 4).clamp(FASTEST_PULSE, SLOWEST_PULSE);
        // The scheduler ends an idle lane by its `elapsed`, so it hears when that reaches a limit.
        let lifetimes = [warm, tool].into_iter().filter(|_| self.phase == Phase::Idle);
        let ends = lifetimes.map(|lifetime| (self.now - self.elapsed).saturating_add(lifetime));
        ends.filter(|&end| end > self.last_pulse).fold(self.last_pulse + gap, u64::min)
    }

    pub(super) fn advance(&mut self, now: u64) {
        let passed = now.saturating_sub(self.now);
        self.now += passed;
        if self.asks.is_empty() {
            // While the disk refuses, the agent is not read, so neither its silence nor a slow
            // start is its own. Work that it has been sent goes on all the same, and `hard` limits that.
            let is_read = self.storage_fault.is_none();
            if is_read {
                self.silence += passed;
            }
            let is_unsent =
                self.turn.as_ref().is_some_and(|turn| matches!(turn.step, Step::Journalling(_)));
            if is_read || !(is_unsent || self.phase == Phase::Opening) {
                self.elapsed += passed;
            }
        }
        if self.now >= self.next_pulse() {
            self.pulse += 1;
            self.last_pulse = self.now;
            if !self.background.is_empty() {
                self.effects.push(Effect::Survey(Moment::Recount));
            }
        }
    }

    pub(super) fn restart_clocks(&mut self) {
        self.elapsed = 0;
        self.silence = 0;
    }

    pub(super) fn update_phase(&mut self) {
        let phase = match self.stage {
            Stage::Unlaunched | Stage::Opening => Phase::Opening,
            Stage::Open if self.turn.is_some() => Phase::Running,
            Stage::Open if self.work.going_on.is_some() => Phase::AfterTurn,
            Stage::Started | Stage::Open => Phase::Idle,
            Stage::Stopping(_) | Stage::Gone => Phase::Stopping,
        };
        if self.phase != phase {
            self.phase = phase;
            self.restart_clocks();
        }
    }

    /// With no scheduler there is no watchdog, yet neither silence nor idleness may be endless.
    pub(super) fn look_after_itself(&mut self) {
        if self.watched || !self.asks.is_empty() {
            return;
        }
        if self.stage == Stage::Unlaunched || self.phase == Phase::Idle {
            return self.retire_if_forgotten();
        }
        let Some(outcome) = self.overdue() else { return };
        self.stop_ordered_at.get_or_insert(self.now);
        if self.turn.is_some() { self.stop_turn(outcome) } else { self.retire(outcome) }
    }

    fn retire_if_forgotten(&mut self) {
        let Limits { tool, pulse, .. } = self.limits;
        let alone = self.elapsed.min(self.now - self.alone_since);
        let tools_run = !self.background.is_empty() && (tool == 0 || self.elapsed < tool);
        let patience = if pulse == 0 { MINUTE } else { pulse };
        if alone >= patience && !tools_run && !self.irreplaceable {
            self.retire(Outcome::failed(Cause::StartupFailed, "The lane was never launched."));
        }
    }

    fn overdue(&self) -> Option<Outcome> {
        let Limits { startup, idle, tool, hard, .. } = self.limits;
        let spoken = |millis| humantime::format_duration(Duration::from_millis(millis));
        let (limit, cause) = match self.phase {
            Phase::Stopping => return None,
            Phase::Opening => (startup, Cause::StartupTimeout),
            _ if hard > 0 && self.elapsed >= hard => {
                let detail = format!("It reached its `hard` limit of {}.", spoken(hard));
                return Some(Outcome::failed(Cause::HardTimeout, detail));
            }
            _ if self.work.tools.is_empty() => (idle, Cause::IdleTimeout),
            _ => (tool, Cause::ToolTimeout),
        };
        let longest = limit.max(idle).max(tool);
        (limit > 0 && self.silence >= longest).then(|| {
            Outcome::failed(cause, format!("The agent was silent for {}.", spoken(longest)))
        })
    }
}
