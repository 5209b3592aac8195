//! Stopping: cancel, close stdin, TERM, KILL, and proof that nothing is left.

use lanes_proto::v1::ApprovalState;
use lanes_proto::worker::{Outcome, Stopping, record::Fact};

use super::state::{Ladder, Rung, Stage};
use super::{Effect, Machine};
use lane_shared::tree::Signal;

const STDIN_WAIT: u64 = 1000;
const TERM_WAIT: u64 = 2000;
/// Rounds of KILL slow down, for a process that will not die.
const FIRST_PAUSE: u64 = 10;
const LONGEST_PAUSE: u64 = 1000;
const NAMES_IN_NOTE: usize = 8;

impl Machine {
    pub(super) fn ladder(&self) -> Option<Ladder> {
        match self.stage {
            Stage::Stopping(ladder) => Some(ladder),
            _ => None,
        }
    }

    fn rung(&self) -> Option<Rung> {
        self.ladder().map(|ladder| ladder.rung)
    }

    fn is_retiring(&self) -> bool {
        self.ladder().is_some_and(|ladder| ladder.retiring)
    }

    pub(super) fn keeps_adapter(&self) -> bool {
        self.irreplaceable && self.adapter_alive && !self.is_retiring()
    }

    /// Ends the lane. A turn that has no outcome yet gets this one.
    pub(super) fn retire(&mut self, outcome: Outcome) {
        self.irreplaceable = false;
        self.stop_turn(outcome);
        if self.rung() == Some(Rung::Cancel) {
            self.announce_retirement()
        } else {
            self.tear_down()
        }
    }

    /// As [`Self::retire`], with no wait for the answer to a cancel.
    pub(super) fn retire_at_once(&mut self, outcome: Outcome) {
        self.retire(outcome);
        self.tear_down();
    }

    pub(super) fn cancel(&mut self, outcome: &Outcome) {
        self.step_to(Rung::Cancel, self.limits.cancel, Effect::Cancel);
        self.close_asks_for(outcome);
        if !self.irreplaceable {
            self.announce_retirement();
        }
    }

    pub(super) fn kill_tools(&mut self) {
        self.close_asks(ApprovalState::Expired);
        self.step_to(Rung::KillTools { pause: FIRST_PAUSE }, FIRST_PAUSE, Effect::KillTools);
    }

    /// Goes past the rungs that spare the adapter.
    pub(super) fn tear_down(&mut self) {
        if matches!(self.rung(), None | Some(Rung::Cancel | Rung::KillTools { .. })) {
            self.give_up_waiting();
            self.close_asks(ApprovalState::Expired);
            self.step_to(Rung::CloseStdin, self.limits.cancel.min(STDIN_WAIT), Effect::CloseStdin);
            self.announce_retirement();
        }
        if self.rung() == Some(Rung::CloseStdin) && !self.adapter_alive {
            self.climb();
        }
    }

    /// The wait on this rung is over.
    pub(super) fn climb(&mut self) {
        let longer = |pause: u64| (pause * 2).min(LONGEST_PAUSE);
        let term = Effect::Signal(Signal::Term);
        let kill = Effect::Signal(Signal::Kill);
        match self.rung() {
            Some(Rung::Cancel) => self.tear_down(),
            // An adapter that starts again whatever is killed cannot be kept.
            Some(Rung::KillTools { pause }) if pause == LONGEST_PAUSE => self.tear_down(),
            Some(Rung::KillTools { pause }) => {
                self.step_to(Rung::KillTools { pause: longer(pause) }, pause, Effect::KillTools);
            }
            Some(Rung::CloseStdin) => {
                self.step_to(Rung::Term, self.limits.cancel.min(TERM_WAIT), term);
            }
            Some(Rung::Term) => {
                self.step_to(Rung::Kill { pause: FIRST_PAUSE }, FIRST_PAUSE, kill);
            }
            Some(Rung::Kill { pause }) => {
                self.step_to(Rung::Kill { pause: longer(pause) }, pause, kill);
            }
            None => {}
        }
    }

    pub(super) fn tools_gone(&mut self) {
        if matches!(self.rung(), Some(Rung::KillTools { .. })) {
            self.stage = Stage::Open;
            self.end_turn();
        }
    }

    pub(super) fn tree_empty(&mut self) {
        if matches!(self.rung(), Some(Rung::CloseStdin | Rung::Term | Rung::Kill { .. })) {
            self.report();
            self.end_turn();
            self.stage = Stage::Gone;
            self.presumed_dead_at = None;
            self.background.clear();
            self.effects.push(Effect::Exit);
        }
    }

    fn step_to(&mut self, rung: Rung, wait: u64, effect: Effect) {
        let deadline = self.now.saturating_add(wait);
        self.stage = Stage::Stopping(Ladder { rung, deadline, retiring: self.is_retiring() });
        self.effects.push(effect);
    }

    fn announce_retirement(&mut self) {
        let Stage::Stopping(Ladder { retiring: retiring @ false, .. }) = &mut self.stage else {
            return;
        };
        *retiring = true;
        self.journal(Fact::Stopping(Stopping {}));
        if !self.background.is_empty() {
            let count = self.background.len();
            let names = self.background[..count.min(NAMES_IN_NOTE)].join(", ");
            let noun = if count == 1 { "process" } else { "processes" };
            let note = format!("Ended {count} background {noun} with the lane: {names}.");
            self.journal(Fact::Note(note));
        }
    }
}
