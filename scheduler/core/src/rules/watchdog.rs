//! Judges each lane from its health stream.
//!
//! Silence is measured by the worker, on a clock that stops for approvals, suspend and freezes.
//! The scheduler's own clock only notices that the pulse has stopped.

use lanes_proto::Timeout;
use lanes_proto::v1::LaneState;
use lanes_proto::worker::{Health, Phase};

use crate::rows::*;
use crate::time::spoken;
use crate::world::World;

/// The `pulse` limit is counted in this many separate waits. However long the scheduler itself
/// was frozen, that is one wait, and the worker has the others to be heard in.
const STRIKES: u32 = 3;

impl World {
    pub(crate) fn watch_lanes(&mut self) {
        for id in self.lanes.keys().copied().collect::<Vec<_>>() {
            self.watch_pulse(id);
            match self.lanes[id].task {
                Some(task) => {
                    self.watch_progress(id, task);
                    self.watch_idle(id, task);
                }
                None => self.watch_listing(id),
            }
        }
    }

    pub(crate) fn watch_pulse(&mut self, id: LaneId) {
        let limit = self.lanes[id].limits.of(Timeout::Pulse);
        let now = self.now.uptime;
        let vitals = self.vitals.entry(id).or_default();
        if limit == 0 || vitals.condemned.is_some() {
            return;
        }
        if vitals.pulse_due.take_if(|due| *due <= now).is_some() {
            vitals.missed_pulses += 1;
        }
        if vitals.missed_pulses >= STRIKES {
            let why = format!("Its lane's worker gave no sign of life for {}", spoken(limit));
            vitals.condemned = Some(why);
        } else {
            let due = *vitals.pulse_due.get_or_insert(now + limit.div_ceil(STRIKES.into()));
            self.has_come(due);
        }
    }

    fn watch_progress(&mut self, id: LaneId, task: TaskId) {
        let lane = &self.lanes[id];
        let Some(health) = self.health(id) else { return };
        if lane.ahead.is_some() && overdue(health, &lane.limits).is_some() {
            return self.retire(id);
        }
        let is_judged = match self.lane_turn(lane) {
            Some(turn) => {
                // A lane that was opened ahead starts its clock anew when it hears of the turn.
                let opens_for_it = health.phase() == Phase::Opening && lane.first_turn != 0;
                let is_its_turn = health.turn == turn.key.seq || opens_for_it;
                turn.halt().is_none() && is_its_turn
            }
            None => self.lane_state(lane) == LaneState::AfterTurn,
        };
        let unstored = self.vitals[&id].unstored_halt.clone();
        let unstored = unstored
            .filter(|(seq, _)| self.lane_turn(lane).is_some_and(|turn| turn.key.seq == *seq));
        let outcome = (unstored.map(|(_, outcome)| outcome))
            .or_else(|| overdue(health, &lane.limits))
            .or_else(|| self.overspent(lane));
        match outcome.filter(|_| is_judged) {
            Some(outcome) if self.lane_turn(lane).is_some() => {
                _ = self.halt(task, outcome, self.tasks[task].turns)
            }
            Some(outcome) => _ = self.stop_work_after_turn(task, &outcome),
            None => {}
        }
    }

    fn watch_idle(&mut self, id: LaneId, task: TaskId) {
        let lane = &self.lanes[id];
        let task = &self.tasks[task];
        let next = self.next_prompt(task).map(|turn| turn.environment);
        let is_paused = self.route_wait(&task.route(next.unwrap_or(lane.environment))).is_some();
        if lane.is_irreplaceable() || (next.is_some() && !is_paused) {
            return;
        }
        let lifetime = match (self.lane_state(lane), lane.limits.of(Timeout::Tool)) {
            (LaneState::Warm, _) if is_paused || lane.ahead == Some(Ahead::Adapter) => 0,
            (LaneState::Warm, _) => lane.limits.of(Timeout::Warm),
            (LaneState::Background, tool @ 1..) => tool,
            _ => return,
        };
        if self.has_come(self.vitals[&id].phase_began + lifetime) {
            self.retire(id);
        }
    }

    fn watch_listing(&mut self, id: LaneId) {
        let lane = &self.lanes[id];
        if self.lane_listing(id).is_none() {
            // Whoever asked for it went with the last scheduler.
            self.retire(id);
        } else if let Some(outcome) = self.health(id).and_then(|it| overdue(it, &lane.limits)) {
            self.end_listing(id, outcome, false);
        }
    }
}

fn overdue(health: &Health, limits: &Limits) -> Option<Outcome> {
    let past = |time: u64, timeout| (1..=time).contains(&limits.of(timeout));
    let is_running = matches!(health.phase(), Phase::Running | Phase::AfterTurn);
    let (timeout, cause, what) = match health.open_tools.first() {
        _ if health.pending_approvals > 0 => return None,
        _ if is_running && past(health.elapsed, Timeout::Hard) => {
            (Timeout::Hard, Cause::HardTimeout, "It reached its `hard` limit of".to_owned())
        }
        // The agent is not being read, so its silence is not its own.
        _ if !health.storage_error.is_empty() => return None,
        _ if health.phase() == Phase::Opening && past(health.elapsed, Timeout::Startup) => {
            (Timeout::Startup, Cause::StartupTimeout, "The agent opened no session in".to_owned())
        }
        Some(tool) if is_running && past(health.silence, Timeout::Tool) => {
            let what = format!("The tool call \"{}\" was silent for", tool.title);
            (Timeout::Tool, Cause::ToolTimeout, what)
        }
        None if is_running && past(health.silence, Timeout::Idle) => {
            (Timeout::Idle, Cause::IdleTimeout, "The agent was silent for".to_owned())
        }
        _ => return None,
    };
    Some(Outcome::new(State::Failed, cause, format!("{what} {}", spoken(limits.of(timeout)))))
}
