//! Stands in for a worker's main loop, around the real [`Machine`].

use std::collections::VecDeque;

use lane_worker::machine::{Effect, Input, Machine, Moment, Reading};
use lanes_core::{Lane, LaneId, World};
use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::worker::{Health, Orders, Phase, record::Fact};

use super::agent::Agent;
use super::disk::Journal;
use super::pressure::HOG_PID;
use super::run::{Event, Run};

/// The longest that a hog may live: the slowest pulse.
const HOG_LIFE: u64 = 15_000;

pub struct Worker {
    id: LaneId,
    machine: Machine,
    inputs: VecDeque<Input>,
    pub alive: bool,
    pub agent: Agent,
    pub journal: Journal,
    /// Its disk takes nothing before this time.
    pub full_until: u64,
    stored: bool,
    exiting: bool,
    frozen_since: Option<u64>,
    /// The census has seen that a tool left a process.
    saw_background: bool,
    is_measured: bool,
    /// When a tool began to take too much memory, on the worker's clock.
    swollen: Option<u64>,
    connection: Option<u64>,
    /// What in its last health message calls for another when it changes, and when that arrives.
    published: Option<(u64, u64, i32, u32, u32, [bool; 2])>,
    arrival: u64,
}

impl Worker {
    pub fn new(lane: &Lane, world: &World, now: u64) -> Self {
        let (mut machine, mut journal) = (Machine::new(), Journal::default());
        machine.epoch = now;
        journal.unwritten.push(Fact::Hello(WORKER_PROTOCOL));
        Self {
            id: lane.id,
            machine,
            inputs: VecDeque::new(),
            alive: true,
            agent: Agent::new(lane, world),
            journal,
            full_until: 0,
            stored: true,
            exiting: false,
            frozen_since: None,
            saw_background: false,
            is_measured: false,
            swollen: None,
            connection: None,
            published: None,
            arrival: 0,
        }
    }

    fn runs(&self) -> bool {
        self.alive && self.frozen_since.is_none()
    }

    pub fn deadline(&self) -> Option<u64> {
        let retry = if self.stored { u64::MAX } else { self.full_until };
        let reading = self.machine.reading_deadline().filter(|_| self.is_measured);
        let next = self.machine.deadline().min(reading.unwrap_or(u64::MAX));
        self.runs().then(|| retry.min(self.machine.epoch + next))
    }

    pub fn reading(&self) -> Reading {
        self.agent.reading(self.swollen.is_some())
    }

    pub fn swell(&mut self, run: &mut Run) {
        if self.is_measured && self.agent.alive && self.runs() {
            self.swollen.get_or_insert(run.now - self.machine.epoch);
        }
    }

    pub fn receive(&mut self, orders: Orders) {
        self.inputs.push_back(Input::Orders(orders));
    }

    pub fn watch(&mut self, connection: Option<u64>) {
        (self.connection, self.published) = (connection, None);
    }

    pub fn terminate(&mut self) {
        self.inputs.push_back(Input::Terminate);
    }

    pub fn freeze(&mut self, run: &mut Run) {
        self.frozen_since.get_or_insert(run.now);
    }

    pub fn thaw(&mut self, run: &mut Run) {
        self.machine.epoch += self.frozen_since.take().map_or(0, |since| run.now - since);
    }

    /// Its agent and the agent's tools live on.
    pub fn die(&mut self, run: &mut Run) {
        if std::mem::take(&mut self.alive) {
            let latency = run.latency();
            run.after(latency, Event::HangUp(self.id));
        }
    }

    pub fn kill_all(&mut self, run: &mut Run) {
        self.die(run);
        self.agent.vanish(run);
    }

    pub fn lose_background(&mut self) {
        self.agent.background = None;
        self.survey(Moment::Recount);
    }

    /// One round of the main loop.
    pub fn wake(&mut self, run: &mut Run) {
        if !self.runs() {
            return;
        }
        self.is_measured = run.setup.memory.is_some();
        // While the disk refuses, the agent is read only once it has exited.
        if self.stored || !self.agent.alive {
            while let Some(input) = self.agent.pipe.pop_front() {
                self.apply(input, run);
            }
        }
        self.inputs.push_back(Input::Watched(self.connection.is_some()));
        loop {
            self.apply_inputs(run);
            if self.machine.phase() == Phase::Stopping && !self.agent.has_processes() {
                self.inputs.extend(self.agent.pipe.drain(..).chain([Input::TreeEmpty]));
                self.apply_inputs(run);
            }
            let flushed = self.flush(run);
            if !self.apply(flushed, run) {
                break;
            }
        }
        let age =
            self.swollen.filter(|_| self.agent.alive).map(|at| run.now - self.machine.epoch - at);
        require!(run, age < Some(HOG_LIFE), "promise 5: lane {} stays past its bound", self.id);
        self.publish(run);
        if self.exiting && self.stored {
            say!(run, "lane {} exits", self.id);
            let left = self.agent.has_processes();
            require!(run, !left, "promise 5: lane {} exits and leaves a process", self.id);
            self.die(run);
        } else if self.stored && !self.agent.pipe.is_empty() {
            run.after(0, Event::Wake(self.id));
        }
    }

    fn flush(&mut self, run: &mut Run) -> Input {
        self.stored = run.now >= self.full_until || self.journal.unwritten.is_empty();
        if !self.stored {
            return Input::StorageFailed("the disk is full".to_owned());
        }
        if self.journal.unwritten.iter().any(|fact| matches!(fact, Fact::Produced(_)))
            && !self.agent.runs_job
        {
            run.ledger.histories.insert(self.agent.task, self.agent.session.clone());
        }
        self.journal.flush();
        Input::Stored
    }

    fn apply_inputs(&mut self, run: &mut Run) {
        while let Some(input) = self.inputs.pop_front() {
            self.apply(input, run);
        }
    }

    /// Returns whether the input had any effect.
    fn apply(&mut self, input: Input, run: &mut Run) -> bool {
        let (now, mut effects) = (run.now - self.machine.epoch, Vec::new());
        self.agent.has_turn |= matches!(&input, Input::Orders(orders) if orders.turn.is_some());
        if self.is_measured && self.machine.needs_reading(now, &input) {
            effects = self.machine.apply(now, Input::Measured(self.reading()));
        }
        effects.extend(self.machine.apply(now, input));
        let any = !effects.is_empty();
        effects.into_iter().for_each(|effect| self.perform(effect, run));
        any
    }

    fn perform(&mut self, effect: Effect, run: &mut Run) {
        if !matches!(effect, Effect::Record { .. } | Effect::Survey(_) | Effect::Spawn(_)) {
            say!(run, "lane {}: {effect:?}", self.id);
        }
        match effect {
            Effect::Journal(fact) => self.journal.unwritten.push(fact),
            Effect::Record { .. } | Effect::KeepFiles(_) => {}
            Effect::Spawn(launch) => self.agent.start(launch, run),
            Effect::Open { .. } => self.agent.begin_to_open(run),
            Effect::Prompt(assignment) => self.agent.take_prompt(assignment, run),
            Effect::SetOptions(_) => self.agent.take_options(),
            Effect::Steer { id, text } => self.agent.take_steer(id, &text, run),
            Effect::Fill { ask, filled } => {
                run.judge_answer(&ask.0.to_string(), filled);
                self.agent.take_answer(ask, None, run);
            }
            Effect::LookForWork => self.inputs.push_back(Input::FoundWork(self.agent.has_tools())),
            Effect::Cancel => self.agent.take_cancel(run),
            Effect::Answer { ask, choice } => self.agent.take_answer(ask, choice.as_deref(), run),
            Effect::Survey(moment) => self.survey(moment),
            Effect::CloseStdin => self.agent.lose_stdin(run),
            Effect::Signal(signal) => self.agent.take_signal(signal, run),
            Effect::KillTools => {
                self.inputs.extend((!self.agent.lose_tools()).then_some(Input::ToolsGone));
            }
            Effect::Kill(pids) => {
                let is_hog = self.swollen.take().is_some() && pids == [HOG_PID];
                require!(run, is_hog, "lane {} kills {pids:?} for memory", self.id);
            }
            Effect::Exit => self.exiting = true,
        }
    }

    fn survey(&mut self, moment: Moment) {
        self.saw_background =
            self.agent.background.is_some() && (self.saw_background || moment == Moment::WorkEnded);
        let names = self.saw_background.then(|| "server".to_owned());
        self.inputs.push_back(Input::Background(names.into_iter().collect()));
    }

    fn publish(&mut self, run: &mut Run) {
        let Some(connection) = self.connection else { return };
        let journal_bytes = self.journal.written.len() as u64;
        let mut health = Health { journal_bytes, ..self.machine.health() };
        if !self.stored && health.phase() == Phase::Idle {
            health.set_phase(Phase::Running);
        }
        let Health { pulse, phase, turn, background_processes, .. } = health;
        let state = (
            pulse,
            journal_bytes,
            phase,
            turn,
            background_processes,
            [self.stored, health.only_waits],
        );
        if self.published.replace(state) != Some(state) {
            let sent = run.now.max(run.ledger.lane(self.id).stalled_until);
            self.arrival = self.arrival.max(sent + run.latency());
            let event = Event::Health { lane: self.id, connection, health: Box::new(health) };
            run.after(self.arrival - run.now, event);
        }
    }
}
