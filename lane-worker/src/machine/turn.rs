//! One turn, from its assignment to its outcome.

use lanes_proto::v1::{ApprovalState, Cause, State};
use lanes_proto::worker::{Assignment, Ended, Halt, Outcome, record::Fact};

use super::state::{Stage, Step, Turn, Work, completed};
use super::steers::Steers;
use super::{Effect, Machine, Moment, Stop};

/// How long an empty `end_turn` waits for text that trails it.
const LINGER: u64 = 300;

impl Machine {
    pub(super) fn step(&mut self) -> Option<&mut Step> {
        self.turn.as_mut().map(|turn| &mut turn.step)
    }

    pub(super) fn assign(&mut self, assignment: Assignment) {
        if !matches!(self.stage, Stage::Stopping(_)) {
            self.admit(assignment.seq, Step::Waiting(assignment));
        }
    }

    fn admit(&mut self, seq: u32, step: Step) {
        if seq > 0 && self.turn.is_none() && self.admitted.insert(seq) {
            if self.last_seq == 0 && self.stage == Stage::Opening {
                // The session was asked for ahead of this turn.
                self.restart_clocks();
            }
            self.last_seq = seq;
            self.memory.begin_turn(self.now);
            self.turn = Some(Turn { seq, step, denied: false, steers: Steers::default() });
        }
    }

    pub(super) fn begin_delivery(&mut self) {
        let Some(Turn { seq, step: Step::Waiting(assignment), .. }) = &mut self.turn else {
            return;
        };
        if self.stage != Stage::Open {
            return;
        }
        let seq = *seq;
        let mut assignment = std::mem::take(assignment);
        self.limits.memory = assignment.memory.unwrap_or(self.limits.memory);
        if !assignment.options.is_empty() {
            let options = std::mem::take(&mut assignment.options);
            self.effects.push(Effect::SetOptions(options.into_iter().collect()));
            let until = (self.limits.startup > 0).then(|| self.now + self.limits.startup);
            return self.set_step(Step::Choosing { assignment, until });
        }
        let prompts = assignment.prompt.iter().chain(&assignment.request);
        let files = prompts.map(|prompt| prompt.files.clone()).filter(|files| !files.is_empty());
        self.effects.extend(files.map(Effect::KeepFiles));
        self.set_step(Step::Journalling(assignment));
        self.journal(Fact::Delivering(seq));
    }

    pub(super) fn options_set(&mut self, result: Result<(), Outcome>) {
        let Some(Step::Choosing { assignment, .. }) = self.step() else { return };
        let assignment = std::mem::take(assignment);
        match result {
            Ok(()) => self.set_step(Step::Waiting(assignment)),
            Err(outcome) => self.conclude(outcome),
        }
    }

    /// The turn's own deadline has come.
    pub(super) fn stop_waiting(&mut self) {
        match self.step() {
            Some(Step::Choosing { .. }) => {
                let detail = "The agent did not answer when it was told to set an option.";
                self.conclude(Outcome::failed(Cause::StartupTimeout, detail));
            }
            Some(Step::Lingering { .. }) => self.conclude(self.work.no_output()),
            _ => {
                self.give_up_on_steers();
                self.end_turn_if_open();
            }
        }
    }

    pub(super) fn send_prompt(&mut self) {
        let Some(Step::Journalling(assignment)) = self.step() else { return };
        let assignment = std::mem::take(assignment);
        self.set_step(Step::Sent);
        self.report();
        self.work = Work::after(std::mem::take(&mut self.work), &assignment);
        self.elapsed = 0;
        self.stop_ordered_at = None;
        self.progress();
        self.effects.extend([Effect::Survey(Moment::BeforePrompt), Effect::Prompt(assignment)]);
    }

    pub(super) fn halt(&mut self, Halt { seq, outcome: given }: Halt) {
        let outcome = given.unwrap_or_else(|| Outcome::new(State::Interrupted, Cause::User, ""));
        self.admit(seq, Step::Waiting(Assignment::default()));
        match &self.turn {
            Some(turn) if turn.seq == seq => self.stop_turn(outcome),
            None if seq == self.last_seq => self.stop_after_turn_work(outcome),
            _ => {}
        }
    }

    pub(super) fn stop_turn(&mut self, outcome: Outcome) {
        match self.step() {
            Some(Step::Sent) => {
                let unfinished = self.work.tools.iter().map(|tool| tool.id.clone()).collect();
                self.set_step(Step::Halted {
                    outcome: outcome.clone(),
                    unfinished,
                    ask_cancelled: false,
                });
                self.cancel(&outcome);
            }
            Some(Step::Halted { .. } | Step::Decided { .. }) | None => {}
            Some(_) => self.conclude(outcome),
        }
    }

    pub(super) fn finished(&mut self, stop: Stop) {
        let Some(turn) = &self.turn else { return };
        let outcome = match (&turn.step, stop) {
            (Step::Sent, Stop::EndTurn) if self.work.acted => completed(),
            (Step::Sent, Stop::EndTurn) => {
                return self.set_step(Step::Lingering { until: self.now + LINGER });
            }
            (Step::Sent, Stop::Cancelled) if turn.denied => {
                let detail = "The agent gave the turn up when an approval was denied.";
                Outcome::new(State::Interrupted, Cause::Denied, detail)
            }
            (Step::Sent, Stop::Cancelled) => {
                Outcome::failed(Cause::AgentError, "The agent cancelled the turn unasked.")
            }
            (Step::Sent, Stop::Failed(outcome)) => outcome,
            (Step::Halted { outcome, unfinished, ask_cancelled }, stop) => {
                // Some agents answer a cancel with `end_turn`, so the word alone proves nothing.
                let whole = self.work.acted && unfinished.is_empty() && !ask_cancelled;
                let by_watchdog = outcome.state() != State::Interrupted;
                if stop == Stop::EndTurn && whole && !by_watchdog {
                    completed()
                } else {
                    outcome.clone()
                }
            }
            _ => return,
        };
        self.conclude(outcome);
    }

    pub(super) fn lose_adapter(&mut self, detail: String, retry: bool) {
        self.presumed_dead_at = None;
        if !self.adapter_alive {
            return;
        }
        self.adapter_alive = false;
        match self.turn.as_ref().map(|turn| &turn.step) {
            Some(Step::Waiting(_) | Step::Choosing { .. } | Step::Journalling(_)) => {
                let outcome = self.blame_memory(Outcome::failed(Cause::StartupFailed, detail));
                self.set_step(Step::Decided { outcome, retry });
            }
            Some(Step::Sent) => self.decide(Outcome::failed(Cause::AgentCrashed, detail)),
            Some(Step::Lingering { .. }) => self.decide(self.work.no_output()),
            None if self.stage == Stage::Open && self.last_seq > 0 => {
                self.journal(Fact::Note(format!("The lane ended between turns. {detail}")));
            }
            _ => {}
        }
        self.tear_down();
    }

    /// The agent has no prompt open: end the turn, after whatever must be stopped first.
    pub(super) fn conclude(&mut self, outcome: Outcome) {
        let is_completed = outcome.state() == State::Completed;
        let open = self.stage == Stage::Open;
        let delivered = self.work.seq == self.last_seq;
        self.decide(outcome);
        if open && (is_completed || (self.irreplaceable && !delivered)) {
            self.end_turn();
        } else if self.keeps_adapter() {
            self.kill_tools();
        } else {
            self.tear_down();
        }
    }

    pub(super) fn conclude_and_retire(&mut self, outcome: Outcome) {
        self.decide(outcome);
        self.tear_down();
    }

    fn decide(&mut self, outcome: Outcome) {
        self.set_step(Step::Decided { outcome: self.blame_memory(outcome), retry: false });
    }

    fn set_step(&mut self, next: Step) {
        if let Some(step) = self.step() {
            *step = next;
        }
    }

    /// Fixes the outcome of a halted turn, so that no later answer changes it.
    pub(super) fn give_up_waiting(&mut self) {
        if let Some(Step::Halted { outcome, .. }) = self.step() {
            let outcome = std::mem::take(outcome);
            self.decide(outcome);
        }
    }

    pub(super) fn end_turn(&mut self) {
        if !self.settle_steers() {
            return;
        }
        let Some(Turn { seq, step: Step::Decided { outcome, retry }, .. }) = self.turn.take()
        else {
            return;
        };
        self.report();
        if self.work.seq == seq {
            if self.forgets_failed_turns && outcome.state() == State::Completed {
                self.journal(Fact::Produced(seq));
            }
            self.work.allowances.clear();
            self.close_asks(ApprovalState::Expired);
            self.end_work();
            self.work.ended_at = Some(self.now);
        }
        let time = Some(self.timestamp());
        let (peak_memory, cpu_time) = self.memory.end_turn();
        self.journal(Fact::Ended(Ended {
            seq,
            outcome: Some(outcome),
            retry,
            time,
            peak_memory,
            cpu_time,
        }));
    }
}
