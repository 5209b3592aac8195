//! A lane's rules, with no I/O and no clock: inputs go in, effects come out.
//!
//! Times are milliseconds on a clock that starts at 0 and stops while the worker is frozen.

mod allowances;
mod asks;
mod health;
mod io;
mod ladder;
mod looping;
mod memory;
mod output;
mod questions;
mod spending;
mod state;
mod steers;
mod turn;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

use lane_harnesses::spending::Spend;
use lanes_proto::v1::{Cause, Policy, State};
use lanes_proto::worker::{Asked, Launch, Limits, Orders, Outcome, Phase, record::Fact};

pub use io::{AskId, Effect, Event, Input, Kind, Moment, Stop};
pub use memory::{Kill, Member, Reading};

use self::state::{Stage, Step, StorageFault, Turn, Work, completed};

/// How long an adapter may outlive its stdout before it counts as dead.
const EXIT_GRACE: u64 = 1000;
/// How long an order to stop waits for a disk that refuses.
const STORAGE_PATIENCE: u64 = 1000;
/// A replay that arrives for longer than this is taken to have no end.
const LONGEST_REPLAY: u64 = 60 * 60 * 1000;

#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The Unix time in milliseconds at which the clock read 0. Only timestamps depend on it.
    pub epoch: u64,
    now: u64,
    effects: Vec<Effect>,

    limits: Limits,
    policy: Policy,
    skips_questions: bool,
    stage: Stage,
    /// Kept until the session is asked for.
    started_as: Option<Box<Launch>>,
    adapter_alive: bool,
    presumed_dead_at: Option<u64>,
    /// The session cannot be loaded again, so the adapter is worth keeping.
    irreplaceable: bool,
    /// Only a completed turn gives the session a history.
    forgets_failed_turns: bool,
    /// The session has a history from its start.
    is_fork: bool,
    can_steer: bool,
    launched_at: u64,
    /// The adapter can take no further prompt.
    is_last_turn: bool,

    turn: Option<Turn>,
    /// Turns come in any order: a held one runs after those that were sent later.
    admitted: BTreeSet<u32>,
    /// The turn that was admitted last.
    last_seq: u32,
    work: Work,
    meter: spending::Meter,
    memory: memory::Watch,
    /// The requests and questions that wait for a person.
    asks: BTreeMap<AskId, Asked>,
    other_work: waiting::OtherWork,
    /// The ids of the steers that it has dealt with.
    steers_seen: BTreeSet<u32>,
    background: Vec<String>,

    phase: Phase,
    elapsed: u64,
    silence: u64,
    pulse: u64,
    last_pulse: u64,
    watched: bool,
    alone_since: u64,
    storage_fault: Option<StorageFault>,
    /// When it was told to stop its turn, or altogether.
    stop_ordered_at: Option<u64>,
}

impl Machine {
    pub fn new() -> Self {
        Self { phase: Phase::Opening, ..Self::default() }
    }

    /// The caller has checked the protocol of any orders.
    pub fn apply(&mut self, now: u64, input: Input) -> Vec<Effect> {
        self.advance(now);
        if self.orders_a_stop(&input) {
            self.stop_ordered_at.get_or_insert(self.now);
        }
        if self.stage == Stage::Gone && !matches!(input, Input::Stored | Input::StorageFailed(_)) {
            return std::mem::take(&mut self.effects);
        }
        match input {
            Input::Tick => {}
            Input::Orders(orders) => self.obey(orders),
            Input::Watched(watched) => self.watch(watched),
            Input::Terminate => {
                let detail = "The lane's worker was told to stop by a signal.";
                self.retire(Outcome::new(State::Interrupted, Cause::LaneLost, detail));
            }
            Input::FolderGone => {
                let detail = "The state folder was deleted, moved or replaced.";
                self.retire_at_once(Outcome::new(State::Interrupted, Cause::LaneLost, detail));
            }
            Input::Agent(event) => self.hear(event),
            Input::OutputClosed => {
                self.presumed_dead_at = self.adapter_alive.then_some(self.now + EXIT_GRACE);
            }
            Input::AdapterExited { detail, retry } => self.lose_adapter(detail, retry),
            Input::AdapterKilled => self.adapter_killed(),
            Input::Measured(reading) => self.measured(reading),
            Input::Background(names) => self.background = names,
            Input::FoundWork(any) => self.found_work(any),
            Input::ToolsGone => self.tools_gone(),
            Input::TreeEmpty => self.tree_empty(),
            Input::Stored => {
                self.storage_fault = None;
                if self.phase == Phase::Idle {
                    self.stop_ordered_at = None;
                }
                self.send_prompt();
                self.send_steers();
            }
            Input::StorageFailed(error) => {
                let since = self.storage_fault.as_ref().map_or(self.now, |fault| fault.since);
                self.storage_fault = Some(StorageFault { error, since });
            }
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
        let others = [
            ladder,
            turn,
            self.presumed_dead_at,
            self.after_turn_deadline(),
            self.report_deadline(),
            self.look_deadline(),
        ];
        others.into_iter().flatten().fold(self.next_pulse(), u64::min)
    }

    /// Whether it was told to stop, and has waited long enough for the disk. Stopping outranks
    /// keeping what the agent did last.
    pub fn gives_up_storing(&self) -> bool {
        match (self.stop_ordered_at, &self.storage_fault) {
            (Some(ordered), Some(fault)) => self.now >= ordered.max(fault.since) + STORAGE_PATIENCE,
            _ => false,
        }
    }

    fn orders_a_stop(&self, input: &Input) -> bool {
        let is_current = |seq: u32| {
            seq == self.last_seq || (self.turn.is_none() && !self.admitted.contains(&seq))
        };
        match input {
            Input::Orders(orders) => {
                orders.retire || orders.halt.as_ref().is_some_and(|halt| is_current(halt.seq))
            }
            input => matches!(input, Input::Terminate | Input::FolderGone),
        }
    }

    fn watch(&mut self, watched: bool) {
        if self.watched {
            self.alone_since = self.now;
        } else if watched && self.stage == Stage::Unlaunched {
            // The wait for a scheduler is no part of the agent's start.
            self.elapsed = 0;
        }
        self.watched = watched;
    }

    fn meet_deadlines(&mut self) {
        let now = self.now;
        let due = |deadline: Option<u64>| deadline.is_some_and(|deadline| deadline <= now);
        if due(self.report_deadline()) {
            self.report();
        }
        if due(self.presumed_dead_at) {
            self.lose_adapter("The adapter closed its output.".into(), true);
        }
        if due(self.turn.as_ref().and_then(Turn::deadline)) {
            self.stop_waiting();
        }
        if due(self.look_deadline()) {
            self.look_for_work();
        }
        if due(self.after_turn_deadline()) {
            self.end_work();
        }
        if due(self.ladder().map(|ladder| ladder.deadline)) {
            self.climb();
        }
        if self.gives_up_storing() && self.stage != Stage::Gone {
            // The agent is not read, so its answer to a cancel would never be heard.
            let detail = "The lane was stopped while its disk took no more.";
            self.retire_at_once(Outcome::new(State::Interrupted, Cause::LaneLost, detail));
        }
        if self.is_last_turn && self.turn.is_none() && self.stage == Stage::Open {
            self.tear_down();
        }
        self.update_phase();
        self.look_after_itself();
    }

    fn obey(&mut self, orders: Orders) {
        let Orders { protocol: _, start, launch, turn, halt, retire, answers, steers } = orders;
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
            self.retire(Outcome::new(State::Interrupted, Cause::SchedulerStopped, detail));
        }
        // After a halt, so that no words go into a turn that is about to be cut off.
        steers.into_iter().for_each(|steer| self.steer(steer));
        if let Some(start) = launch.clone().or(start) {
            self.start(start);
        }
        if let Some(launch) = launch {
            self.open(&launch);
        }
    }

    fn start(&mut self, launch: Launch) {
        if self.stage == Stage::Unlaunched {
            self.limits = launch.limits.unwrap_or_default();
            self.policy = launch.policy();
            self.skips_questions = launch.skip_questions;
            self.is_fork = launch.fork.is_some() && launch.session.is_empty();
            self.forgets_failed_turns = lane_harnesses::facts(&launch.dialect).forgets_failed_turns;
            self.stage = Stage::Started;
            self.started_as = Some(Box::new(launch.clone()));
            self.adapter_alive = true;
            self.memory.look_soon(self.now);
            self.effects.push(Effect::Spawn(launch));
        }
    }

    fn open(&mut self, launch: &Launch) {
        if let Some(started_as) = self.started_as.take().filter(|_| self.stage == Stage::Started) {
            if *started_as != *launch {
                let detail = "The config changed after the adapter had started.";
                return self.lose_adapter(detail.into(), true);
            }
            let set_by_turn = match self.step() {
                Some(Step::Waiting(assignment)) => assignment.options.keys().cloned().collect(),
                _ => Vec::new(),
            };
            self.stage = Stage::Opening;
            self.launched_at = self.now;
            self.restart_clocks();
            self.effects.push(Effect::Open { set_by_turn });
        }
    }

    fn hear(&mut self, event: Event) {
        let opening = self.stage == Stage::Opening;
        match event {
            Event::Opened(opened) if opening => {
                self.irreplaceable = !opened.reloadable;
                self.stage = Stage::Open;
                self.journal(Fact::Opened(opened));
                if self.is_fork {
                    self.journal(Fact::Produced(self.last_seq));
                }
            }
            Event::Listed(_) if opening => self.conclude_and_retire(completed()),
            Event::Replaying if opening && self.now < self.launched_at + LONGEST_REPLAY => {
                self.restart_clocks();
            }
            Event::Opened(_) | Event::Listed(_) | Event::Replaying => {}
            Event::Failed(outcome) => self.retire(outcome),
            Event::Note(note) => self.journal(Fact::Note(note)),
            Event::Output(item) => self.output(item),
            Event::NewMessage => self.new_message(),
            Event::OptionChanged(changed) => self.journal(Fact::OptionChanged(changed)),
            Event::OptionsSet(result) => self.options_set(result),
            Event::Offered(offer) => {
                self.can_steer = offer.can_steer;
                self.journal(Fact::Offer(offer));
            }
            Event::Steered { id, taken } => self.steered(id, taken),
            Event::Spent { usage, unpriced } => self.spent(Spend { usage, unpriced }),
            Event::Quota(quota) => self.quota_told(quota),
            Event::LastTurn => self.is_last_turn = true,
            Event::Progress => self.progress(),
            Event::Asked { ask, tool, choices } => self.asked(ask, tool, choices),
            Event::Questioned { ask, question } => self.questioned(ask, question),
            Event::Withdrawn(ask) => self.withdrawn(ask),
            Event::Finished(stop) => self.finished(stop),
        }
    }

    fn journal(&mut self, fact: Fact) {
        self.effects.push(Effect::Journal(fact));
    }
}
