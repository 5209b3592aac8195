//! A lane as the scheduler knows it, and what the scheduler wants of it.

use lanes_proto::v1::{ApprovalState, Decision, LaneState};
use lanes_proto::worker::{Answer, Halt, Health, Limits, Phase};
use serde::{Deserialize, Serialize};

use super::{LaneId, Millis, Outcome, Subject, TaskId, Turn, World};

/// It exists, and counts against the cap, from before its worker starts until its last process is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub id: LaneId,
    pub task: TaskId,
    pub harness: String,
    /// The turn that it was started for.
    pub first_turn: u32,
    pub limits: Limits,
    pub environment: u64,
    /// The protocol that its journal is written in.
    pub protocol: u32,
    /// How much of its journal has been applied.
    pub cursor: u64,
    pub agent: Option<Agent>,
    pub stopping: bool,
    pub idle_since: Millis,
}

/// What is known once the session is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub version: String,
    pub reloadable: bool,
}

/// What the health stream says of a lane. Never stored.
#[derive(Clone, Debug, Default)]
pub struct Vitals {
    pub health: Option<Health>,
    /// The agent went on after its turn, and has not been seen to stop.
    pub after_turn: bool,
    /// When the next pulse counts as missed.
    pub due: Option<Millis>,
    pub missed: u32,
    /// Why the worker is being killed, if it is.
    pub condemned: Option<String>,
    /// Its processes are gone, though that may not be stored yet.
    pub dead: bool,
}

/// What a lane should be doing. Saying it twice changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub launch: bool,
    pub turn: Option<u32>,
    pub halt: Option<Halt>,
    pub retire: bool,
    pub answers: Vec<Answer>,
    /// The worker cannot be asked: kill it and all that it started.
    pub kill: bool,
}

impl Lane {
    /// Its session would be lost with it.
    pub fn is_irreplaceable(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| !agent.reloadable)
    }
}

impl World {
    pub fn health(&self, lane: LaneId) -> Option<&Health> {
        self.vitals.get(&lane)?.health.as_ref()
    }

    pub fn lane_turn(&self, lane: &Lane) -> Option<&Turn> {
        self.active_turn(lane.task)
    }

    pub fn lane_state(&self, lane: &Lane) -> LaneState {
        // A health message from before the journal's last record may miss what the turn left behind.
        let health = self.health(lane.id).filter(|health| health.journal_bytes >= lane.cursor);
        match (self.lane_turn(lane), health) {
            (Some(turn), _) if turn.is_delivered() => LaneState::Running,
            (Some(_), _) => LaneState::Starting,
            _ if self.is_stopping(lane) => LaneState::Stopping,
            (None, Some(health)) => match health.phase() {
                Phase::Idle if health.background_processes > 0 => LaneState::Background,
                Phase::Idle => LaneState::Warm,
                Phase::AfterTurn => LaneState::AfterTurn,
                Phase::Stopping => LaneState::Stopping,
                Phase::Opening | Phase::Running | Phase::Unspecified => LaneState::Running,
            },
            (None, None) => LaneState::Running,
        }
    }

    fn is_stopping(&self, lane: &Lane) -> bool {
        lane.stopping || self.vitals.get(&lane.id).is_some_and(|vitals| vitals.condemned.is_some())
    }

    pub(super) fn works_after_turn(&self, lane: LaneId) -> bool {
        self.vitals.get(&lane).is_some_and(|vitals| vitals.after_turn)
    }

    /// Whether anything in the lane may be changing its checkout.
    pub fn is_at_work(&self, lane: &Lane) -> bool {
        let state = self.lane_state(lane);
        matches!(state, LaneState::Starting | LaneState::Running) || self.works_after_turn(lane.id)
    }

    pub(super) fn idle_since(&self, lane: &Lane) -> Millis {
        let active = self.health(lane.id).and_then(|health| health.last_activity_time);
        lane.idle_since.max(active.map(Millis::from).unwrap_or_default())
    }

    pub(super) fn retire(&mut self, lane: LaneId) {
        self.lanes.edit(lane).stopping = true;
        self.expire_approvals(|approval| approval.lane() == Some(lane));
    }

    pub fn wanted(&self, lane: &Lane) -> Wanted {
        let kill = self.vitals.get(&lane.id).is_some_and(|vitals| vitals.condemned.is_some());
        let turn = self.lane_turn(lane);
        let halt = turn.and_then(|turn| {
            let outcome = self.halting(turn)?;
            Some(Halt { seq: turn.key.seq, outcome: Some(outcome.into()) })
        });
        let retire = self.closing || (lane.stopping && turn.is_none());
        if halt.is_some() || retire {
            return Wanted { halt, retire, kill, ..Wanted::default() };
        }
        Wanted {
            launch: lane.agent.is_none(),
            turn: turn.filter(|turn| !turn.is_delivered()).map(|turn| turn.key.seq),
            answers: self.answers(lane.id),
            kill,
            ..Wanted::default()
        }
    }

    /// The outcome that a turn is being stopped with. A shutdown needs no disk, so it is not stored.
    pub(super) fn halting(&self, turn: &Turn) -> Option<Outcome> {
        use lanes_proto::v1::{Cause, State};
        let shutdown =
            || Outcome::new(State::Interrupted, Cause::SchedulerStopped, "Lanes was shut down");
        turn.halt().map(|halt| halt.outcome.clone()).or_else(|| self.closing.then(shutdown))
    }

    fn answers(&self, to: LaneId) -> Vec<Answer> {
        let answers = self.approvals.values().filter_map(|approval| {
            let Subject::Request { lane, ask, open: true } = approval.subject else { return None };
            let option = match approval.decision {
                _ if lane != to || approval.state == ApprovalState::Expired => return None,
                Decision::Unspecified => return None,
                Decision::Allow => "allow_once",
                Decision::AllowAlways => "allow_always",
                Decision::Deny => "reject_once",
            };
            let (option, choice) = match &approval.chosen {
                Some(chosen) => (chosen.kind.clone(), chosen.id.clone()),
                None => (option.to_owned(), String::new()),
            };
            Some(Answer { ask, option, choice })
        });
        answers.collect()
    }
}
