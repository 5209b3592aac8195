//! The lane's clocks, what it reports from them, and what it does when nobody listens.

use std::time::{Duration, UNIX_EPOCH};

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::{Activity, Cause};
use lanes_proto::worker::{Health, Limits, Phase};
use prost_types::Timestamp;

use super::{Effect, Machine, Moment, Stage, failed};

const PULSE_RANGE: (u64, u64) = (20, 15_000);
const MINUTE: u64 = 60_000;
const TOOLS_SHOWN: usize = 8;

impl Machine {
    /// As of the last input. The caller fills in `pid` and `journal_bytes`.
    pub fn health(&self) -> Health {
        let tools = self.work.tools.iter().take(TOOLS_SHOWN);
        Health {
            protocol: WORKER_PROTOCOL,
            pid: 0,
            pulse: self.pulse,
            journal_bytes: 0,
            phase: self.phase.into(),
            turn: self.last_seq,
            elapsed: self.elapsed,
            silence: self.silence,
            activity: self.activity().into(),
            last_activity_time: self.work.last_activity,
            open_tools: tools.map(|tool| tool.shown.clone()).collect(),
            pending_approvals: self.asks.len() as u32,
            background_processes: self.background.len() as u32,
            storage_error: self.storage_error.clone(),
            ..Health::default()
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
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
        let Limits { startup, idle, tool, hard, pulse, .. } = self.limits;
        let least = [startup, idle, tool, hard, pulse].into_iter().filter(|&ms| ms > 0).min();
        self.last_pulse + (least.unwrap_or(u64::MAX) / 4).clamp(PULSE_RANGE.0, PULSE_RANGE.1)
    }

    pub(super) fn advance(&mut self, now: u64) {
        let passed = now.saturating_sub(self.now);
        self.now += passed;
        // While the disk refuses, the agent is not read, and the delay is not its own.
        if self.asks.is_empty() && self.storage_error.is_empty() {
            self.elapsed += passed;
            self.silence += passed;
        }
        if self.now >= self.next_pulse() {
            (self.pulse, self.last_pulse) = (self.pulse + 1, self.now);
            if !self.background.is_empty() {
                self.effects.push(Effect::Survey(Moment::Recount));
            }
        }
    }

    pub(super) fn update_phase(&mut self) {
        let phase = match self.stage {
            Stage::Unlaunched | Stage::Opening => Phase::Opening,
            Stage::Open if self.turn.is_some() => Phase::Running,
            Stage::Open if self.work.going_on.is_some() => Phase::AfterTurn,
            Stage::Open => Phase::Idle,
            Stage::Stopping(_) | Stage::Gone => Phase::Stopping,
        };
        if std::mem::replace(&mut self.phase, phase) != phase {
            (self.elapsed, self.silence) = (0, 0);
        }
    }

    /// With no scheduler there is no watchdog, yet silence may not be endless.
    pub(super) fn look_after_itself(&mut self) {
        if self.watched || !self.asks.is_empty() {
            return;
        }
        let Limits { startup, idle, tool, pulse, .. } = self.limits;
        let longest = idle.max(tool);
        let (limit, longest, cause) = match self.phase {
            _ if self.stage == Stage::Unlaunched || self.phase == Phase::Idle => {
                let alone = self.elapsed.min(self.now - self.alone_since);
                let tools_run = !self.background.is_empty() && (tool == 0 || self.elapsed < tool);
                let patience = if pulse == 0 { MINUTE } else { pulse };
                if alone >= patience && !tools_run && !self.irreplaceable {
                    self.retire(failed(Cause::StartupFailed, "The lane was never launched."));
                }
                return;
            }
            Phase::Opening => (startup, longest.max(startup), Cause::StartupTimeout),
            Phase::Stopping => return,
            _ if self.work.tools.is_empty() => (idle, longest, Cause::IdleTimeout),
            _ => (tool, longest, Cause::ToolTimeout),
        };
        if limit > 0 && self.silence >= longest {
            let span = humantime::format_duration(Duration::from_millis(longest));
            let outcome = failed(cause, format!("The agent was silent for {span}."));
            if self.turn.is_some() { self.stop_turn(outcome) } else { self.retire(outcome) }
        }
    }
}
