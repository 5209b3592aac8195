//! A turn that has long waited for a person gives its lane to one that needs it. Its requests stay
//! open, and a continuation carries their answers.

use lanes_proto::worker::Allowance;
use lanes_proto::{Timeout, Word};

use crate::rows::*;
use crate::time::Millis;
use crate::world::World;

impl World {
    /// From when on a lane's turn may be parked, as things stand.
    pub(crate) fn parks_at(&self, lane: &Lane) -> Option<Millis> {
        let health = self.health(lane.id).filter(|it| it.only_waits)?;
        let patience = lane.limits.of(Timeout::Park);
        // A command cannot be continued, only run again.
        let is_agents = |turn: &&Turn| !self.tasks[turn.key.task].route_for(turn).runs_commands;
        let turn = self.lane_turn(lane).filter(is_agents)?;
        let requests =
            self.approvals.values().filter(|it| it.is_live() && it.lane() == Some(lane.id));
        let requests: Vec<_> = requests.collect();
        // A continuation is stored, and a secret may not be.
        let can_wait = |it: &&Approval| it.is_pending() && !it.asks_for_secret();
        let may_park = patience > 0
            && health.journal_bytes >= lane.cursor
            && self.halting(turn).is_none()
            && !self.is_stopping(lane)
            && !lane.is_irreplaceable()
            && requests.iter().all(can_wait)
            && self.tasks[turn.key.task].steers.iter().all(|it| it.fate != Fate::Unsent);
        requests.iter().map(|it| it.created + patience).max().filter(|_| may_park)
    }

    /// Ends a lane for another's sake, and parks its turn if it has one.
    pub(crate) fn make_way(&mut self, lane: LaneId) {
        let running = self.lane_turn(&self.lanes[lane]).filter(|turn| turn.halt().is_none());
        if let Some(task) = running.map(|turn| turn.key.task) {
            let open = self.pending(task).filter(|approval| approval.lane() == Some(lane));
            for id in open.map(|approval| approval.id).collect::<Vec<_>>() {
                self.approvals.edit(id).kind = AskKind::Parked;
            }
            let why = "It gave its lane to another task while it waited for you";
            self.halt(task, Outcome::new(State::Interrupted, Cause::Parked, why), 0);
        }
        self.retire(lane);
    }

    /// The requests that a task's continuation waits for.
    pub fn parked(&self, task: TaskId) -> impl Iterator<Item = &Approval> {
        self.pending(task).filter(|approval| approval.kind == AskKind::Parked)
    }

    /// It is between a turn that was parked and the continuation of that.
    pub(crate) fn is_parked(&self, task: &Task) -> bool {
        task.last.is_some_and(|last| last.cause == Cause::Parked)
            && self.queued_continuation(task.id).is_some()
    }

    /// Leaves the answer to a parked request for the continuation.
    pub(crate) fn keep_answer(&mut self, id: ApprovalId) {
        let Approval { turn, tool, chosen, state, question, filled, .. } =
            self.approvals[id].clone();
        let said = self.approvals[id].said();
        let note = format!(
            "Request {id} of turn {}, which was parked, was {}. {said}",
            turn.seq,
            state.word()
        );
        self.tasks.edit(turn.task).note(note.trim_end(), self.now.wall);
        let notice = match question {
            Some(question) => Notice::Answered {
                question,
                filled: (state == ApprovalState::Answered).then_some(filled),
            },
            None => Notice::Decided {
                tool: Box::new(tool),
                allowed: chosen.filter(|_| state == ApprovalState::Allowed),
            },
        };
        self.tasks.edit(turn.task).notices.push(notice);
    }

    /// No continuation will carry an answer, so the requests expire and nothing stays allowed.
    pub(crate) fn unpark(&mut self, task: TaskId) {
        self.expire_approvals(|it| it.turn.task == task && it.kind == AskKind::Parked);
        self.spend_answers(task);
    }

    /// An answer goes with one prompt, so that no second lane can act on it.
    pub(crate) fn spend_answers(&mut self, task: TaskId) {
        if self.tasks[task].notices.iter().any(Notice::is_answer) {
            self.tasks.edit(task).notices.retain(|notice| !notice.is_answer());
        }
    }
}

impl Task {
    /// What a person allowed while it was parked, if this is the continuation.
    pub fn allowances(&self, turn: &Turn) -> Vec<Allowance> {
        let allowances =
            self.notices.iter().filter(|_| turn.continues.is_some()).filter_map(|it| {
                let Notice::Decided { tool, allowed: Some(choice) } = it.clone() else {
                    return None;
                };
                Some(Allowance { tool: Some((*tool).into()), choice: Some(choice.into()) })
            });
        allowances.collect()
    }
}
