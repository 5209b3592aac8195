//! Judges each lane from its health stream.
//!
//! Silence is measured by the worker, on a clock that stops for approvals, suspend and freezes.
//! The scheduler's own clock only notices that the pulse has stopped.

use std::time::Duration;

use lanes_proto::v1::{Cause, LaneState, State};
use lanes_proto::worker::{Health, Limits, Phase};

use super::{LaneId, Millis, Outcome, World};

/// The `pulse` limit is counted in this many separate waits. However long the scheduler itself
/// was frozen, that is one wait, and the worker has the others to be heard in.
const STRIKES: u32 = 3;

impl World {
    pub(super) fn watch_lanes(&mut self, now: Millis) {
        for id in self.lanes.keys().copied().collect::<Vec<_>>() {
            self.watch_pulse(id, now);
            self.watch_progress(id, now);
            self.watch_idle(id, now);
        }
    }

    pub(super) fn watch_pulse(&mut self, id: LaneId, now: Millis) {
        let limit = self.lanes[id].limits.pulse;
        let vitals = self.vitals.entry(id).or_default();
        if limit == 0 || vitals.condemned.is_some() {
            return;
        }
        if vitals.due.take_if(|due| *due <= now).is_some() {
            vitals.missed += 1;
        }
        if vitals.missed >= STRIKES {
            vitals.condemned =
                Some(format!("Its lane's worker gave no sign of life for {}", spoken(limit)));
        } else {
            let due = *vitals.due.get_or_insert(now + limit.div_ceil(STRIKES.into()));
            self.has_come(due, now);
        }
    }

    fn watch_progress(&mut self, id: LaneId, now: Millis) {
        let (lane, Some(health)) = (&self.lanes[id], self.health(id)) else { return };
        let judged = match self.lane_turn(lane) {
            Some(turn) => {
                turn.halt().is_none()
                    && (health.turn == turn.key.seq || health.phase() == Phase::Opening)
            }
            None => self.lane_state(lane) == LaneState::AfterTurn,
        };
        if judged && let Some(outcome) = overdue(health, &lane.limits) {
            self.halt(lane.task, outcome, self.tasks[lane.task].turns, now);
        }
    }

    fn watch_idle(&mut self, id: LaneId, now: Millis) {
        let lane = &self.lanes[id];
        let lifetime = match self.lane_state(lane) {
            _ if lane.is_irreplaceable() || self.next_turn(&self.tasks[lane.task]).is_some() => {
                return;
            }
            LaneState::Warm => lane.limits.warm,
            LaneState::Background if lane.limits.tool > 0 => lane.limits.tool,
            _ => return,
        };
        if self.has_come(self.idle_since(lane) + lifetime, now) {
            self.retire(id);
        }
    }
}

fn overdue(health: &Health, limits: &Limits) -> Option<Outcome> {
    if health.pending_approvals > 0 || !health.storage_error.is_empty() {
        return None;
    }
    let past = |time: u64, limit: u64| limit > 0 && time >= limit;
    let (cause, what, limit) = match (health.phase(), health.open_tools.first()) {
        (Phase::Opening, _) if past(health.elapsed, limits.startup) => {
            (Cause::StartupTimeout, "The agent opened no session in".to_owned(), limits.startup)
        }
        (Phase::Opening | Phase::Idle | Phase::Stopping | Phase::Unspecified, _) => return None,
        _ if past(health.elapsed, limits.hard) => {
            (Cause::HardTimeout, "It reached its `hard` limit of".to_owned(), limits.hard)
        }
        (_, Some(tool)) if past(health.silence, limits.tool) => (
            Cause::ToolTimeout,
            format!("The tool call \"{}\" was silent for", tool.title),
            limits.tool,
        ),
        (_, None) if past(health.silence, limits.idle) => {
            (Cause::IdleTimeout, "The agent was silent for".to_owned(), limits.idle)
        }
        _ => return None,
    };
    Some(Outcome::new(State::Failed, cause, format!("{what} {}", spoken(limit))))
}

pub(super) fn spoken(millis: u64) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_millis(millis))
}
