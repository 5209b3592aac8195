//! What each lane should be doing. It is derived from the rows, so a new scheduler says the same.

use lanes_proto::worker::{Answer, Halt};

use crate::effect::Effect;
use crate::rows::*;
use crate::world::{Directions, World};

impl World {
    /// What must be said to the lanes now.
    pub(crate) fn direct_lanes(&mut self) -> Vec<Effect> {
        let gone = self.lanes.changes().filter(|(_, _, is)| is.is_none());
        let mut effects: Vec<_> = gone.map(|(&lane, ..)| Effect::Forget(lane)).collect();
        for lane in self.lanes.values() {
            let directions = self.directions(lane);
            let vitals = self.vitals.entry(lane.id).or_default();
            match vitals.last_directions.replace(directions.clone()) {
                Some(last) if last == directions => {}
                Some(_) => effects.push(Effect::Direct(lane.id, directions)),
                None => {
                    let is_new = self.lanes.was_added(&lane.id);
                    effects.push(Effect::Attend { lane: lane.id, is_new, directions });
                }
            }
        }
        effects
    }

    /// Remembers the stops of a step that is about to be undone.
    pub(crate) fn keep_stops(&mut self) {
        for lane in self.lanes.values() {
            let turn = self.lane_turn(lane);
            // To give up a lane can wait for the disk.
            let turn = turn.filter(|turn| !turn.is_parking());
            let halt = turn.and_then(|turn| Some((turn.key.seq, turn.halt()?.outcome.clone())));
            let vitals = self.vitals.entry(lane.id).or_default();
            vitals.unstored_halt = halt.or(vitals.unstored_halt.take());
            let has_background =
                vitals.health.as_ref().is_some_and(|it| it.background_processes > 0);
            vitals.unstored_retirement |= lane.stopping && (vitals.after_turn || has_background);
        }
    }

    fn directions(&self, lane: &Lane) -> Directions {
        let kill = self.vitals.get(&lane.id).is_some_and(|vitals| vitals.condemned.is_some());
        let turn = self.lane_turn(lane);
        let halt = turn.and_then(|turn| {
            let outcome = self.halting(turn)?;
            Some(Halt { seq: turn.key.seq, outcome: Some(outcome.into()) })
        });
        let is_orphan = lane.task.is_none() && self.lane_listing(lane.id).is_none();
        let retire = self.closing || is_orphan || (self.is_stopping(lane) && turn.is_none());
        if halt.is_some() || retire {
            return Directions { halt, retire, kill, ..Directions::default() };
        }
        // What a harness writes as it opens its session belongs to the turn too.
        let awaits_git = turn.is_some_and(|turn| self.awaits_git(turn.key.task));
        if awaits_git || lane.ahead == Some(Ahead::Adapter) {
            let start = turn.is_none_or(|turn| self.starts_beside_snapshot(lane, turn));
            return Directions { start, kill, ..Directions::default() };
        }
        let unsent = turn.filter(|turn| !turn.is_delivered()).map(|turn| turn.key.seq);
        Directions {
            launch: lane.agent.is_none(),
            turn: if lane.task.is_some() { unsent } else { Some(lane.first_turn) },
            answers: self.answers(lane.id),
            steers: turn.map(|turn| self.unsent_steers(turn.key)).unwrap_or_default(),
            kill,
            ..Directions::default()
        }
    }

    fn answers(&self, to: LaneId) -> Vec<Answer> {
        let answers = self.approvals.values().filter_map(|approval| {
            let AskKind::Permission { lane, ask, open: true } = approval.kind else { return None };
            let is_answered =
                !matches!(approval.state, ApprovalState::Pending | ApprovalState::Expired);
            let filled = approval.filled.iter().filter(|it| !it.values.is_empty());
            let chosen = approval.chosen.as_ref();
            (lane == to && is_answered && !approval.has_lost_secret()).then(|| Answer {
                ask,
                option: chosen.map_or(Decision::Deny.kind(), |it| &it.kind).to_owned(),
                choice: chosen.map(|it| it.id.clone()).unwrap_or_default(),
                filled: filled.chain(&approval.secrets.0).cloned().map(Into::into).collect(),
                skip: approval.state == ApprovalState::Skipped,
            })
        });
        answers.collect()
    }
}
