//! A lane's rules, with no I/O and no clock: inputs go in, effects come out.
//!
//! Times are milliseconds on a clock that starts at 0 and stops while the worker is frozen.

mod asks;
mod health;
mod io;
mod ladder;
mod output;
mod turn;

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::v1::{Cause, Policy, State};
use lanes_proto::worker::{Launch, Limits, Orders, Phase, record::Fact};

pub use io::{AskId, Effect, Event, Input, Moment, Stop, failed, outcome};

use self::{ladder::Ladder, output::Work, turn::Turn};

/// How long an adapter may outlive its stdout before it counts as dead.
const EXIT_GRACE: u64 = 1000;

#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The Unix time in milliseconds at which the clock read 0. Only timestamps depend on it.
    pub epoch: u64,
    now: u64,
    effects: Vec<Effect>,

    limits: Limits,
    policy: Policy,
    stage: Stage,
    adapter_alive: bool,
    presumed_dead_at: Option<u64>,
    /// The session cannot be loaded again, so the adapter is worth keeping.
    irreplaceable: bool,
    takes_images: bool,

    turn: Option<Turn>,
    /// Turns come in any order: a held one runs after those that were sent later.
    admitted: BTreeSet<u32>,
    /// The turn that was admitted last.
    last_seq: u32,
    work: Work,
    asks: BTreeMap<AskId, asks::Pending>,
    background: Vec<String>,

    phase: Phase,
    elapsed: u64,
    silence: u64,
    pulse: u64,
    last_pulse: u64,
    watched: bool,
    alone_since: u64,
    storage_error: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Unlaunched,
    Opening,
    Open,
    Stopping(Ladder),
    Gone,
}

impl Machine {
    pub fn new() -> Self {
        Self { phase: Phase::Opening, ..Self::default() }
    }

    /// The caller has checked the protocol of any orders.
    pub fn apply(&mut self, now: u64, input: Input) -> Vec<Effect> {
        self.advance(now);
        if self.stage == Stage::Gone && !matches!(input, Input::Stored | Input::StorageFailed(_)) {
            return std::mem::take(&mut self.effects);
        }
        match input {
            Input::Tick => {}
            Input::Orders(orders) => self.obey(orders),
            Input::Watched(watched) => {
                if std::mem::replace(&mut self.watched, watched) {
                    self.alone_since = self.now;
                } else if watched && self.stage == Stage::Unlaunched {
                    // The wait for a scheduler is no part of the agent's start.
                    self.elapsed = 0;
                }
            }
            Input::Terminate => {
                let detail = "The lane's worker was told to stop by a signal.";
                self.retire(outcome(State::Interrupted, Cause::LaneLost, detail));
            }
            Input::Agent(event) => self.hear(event),
            Input::OutputClosed => {
                self.presumed_dead_at = self.adapter_alive.then_some(self.now + EXIT_GRACE);
            }
            Input::AdapterExited { detail, retry } => self.lose_adapter(detail, retry),
            Input::Background(names) => self.background = names,
            Input::ToolsGone => self.tools_gone(),
            Input::TreeEmpty => self.tree_empty(),
            Input::Stored => {
                self.storage_error.clear();
                self.send_prompt();
            }
            Input::StorageFailed(error) => self.storage_error = error,
        }
        self.meet_deadlines();
        self.begin_delivery();
        self.update_phase();
        std::mem::take(&mut self.effects)
    }

    /// When the next [`Input::Tick`] is due.
    pub fn deadline(&self) -> u64 {
        let ladder = self.ladder().map(|ladder| ladder.deadline);
        let turn = self.turn.as_ref().and_then(Turn::deadline);
        let others = [ladder, turn, self.presumed_dead_at, self.after_turn_deadline()];
        others.into_iter().flatten().fold(self.next_pulse(), u64::min)
    }

    fn meet_deadlines(&mut self) {
        let now = self.now;
        let due = |deadline: Option<u64>| deadline.is_some_and(|deadline| deadline <= now);
        if due(self.presumed_dead_at) {
            self.lose_adapter("The adapter closed its output.".into(), true);
        }
        if due(self.turn.as_ref().and_then(Turn::deadline)) {
            self.conclude(turn::no_output());
        }
        if due(self.after_turn_deadline()) {
            self.end_work();
        }
        if due(self.ladder().map(|ladder| ladder.deadline)) {
            self.climb();
        }
        self.update_phase();
        self.look_after_itself();
    }

    fn obey(&mut self, orders: Orders) {
        let Orders { protocol: _, launch, turn, halt, retire, answers } = orders;
        if let Some(assignment) = turn {
            self.assign(assignment);
        }
        // Before a halt, so that an answer which a person gave first counts.
        answers.iter().for_each(|answer| self.answer(answer));
        if let Some(halt) = halt {
            self.halt(halt);
        }
        if retire {
            let detail = "The scheduler stopped the lane.";
            self.retire(outcome(State::Interrupted, Cause::SchedulerStopped, detail));
        }
        if let Some(launch) = launch {
            self.launch(launch);
        }
    }

    fn launch(&mut self, launch: Launch) {
        if self.stage == Stage::Unlaunched {
            (self.limits, self.policy) = (launch.limits.unwrap_or_default(), launch.policy());
            (self.stage, self.adapter_alive) = (Stage::Opening, true);
            (self.elapsed, self.silence) = (0, 0);
            self.effects.push(Effect::Spawn(launch));
        }
    }

    fn hear(&mut self, event: Event) {
        let opening = self.stage == Stage::Opening;
        match event {
            Event::Opened { opened, takes_images } if opening => {
                (self.irreplaceable, self.takes_images) = (!opened.reloadable, takes_images);
                self.stage = Stage::Open;
                self.journal(Fact::Opened(opened));
            }
            Event::Listed(_) if opening => self.conclude_and_retire(turn::completed()),
            Event::Opened { .. } | Event::Listed(_) => {}
            Event::Failed(outcome) => self.retire(outcome),
            Event::Note(note) => self.journal(Fact::Note(note)),
            Event::Output(item) => self.output(item),
            Event::Progress => self.progress(),
            Event::Asked { ask, tool, options } => self.asked(ask, tool, options),
            Event::Withdrawn(ask) => self.expire(ask),
            Event::Finished(stop) => self.finished(stop),
        }
    }

    fn journal(&mut self, fact: Fact) {
        self.effects.push(Effect::Journal(fact));
    }
}
