//! What all parts of one run share: the clock, the dice and the agenda.

use std::collections::BTreeMap;

use lanes_core::{Chore, ChoreKey, LaneId, Product, TaskId, TurnKey};
use lanes_proto::worker::{Health, Orders};

use super::pressure::Pressure;
use super::provider::Providers;
use super::repository::Repository;
use super::setup::CHECKOUTS;
use super::talk::Talk;
use super::{Fault, Script, Setup, Tally, ledger::Ledger};

#[derive(Debug)]
pub enum Event {
    Person,
    Fault,
    Start,
    Tick,
    ProgramsBack,
    Chore(u64, Box<Chore>),
    /// A report that could not be stored is made again.
    ChoreDone(u64, ChoreKey, Box<Result<Product, String>>),
    Connect(LaneId),
    HangUp(LaneId),
    Health {
        lane: LaneId,
        connection: u64,
        health: Box<Health>,
    },
    Sweep(LaneId),
    Orders(LaneId, Box<Orders>),
    Wake(LaneId),
    Thaw(LaneId),
    ProcessEnds(LaneId),
    Act(LaneId),
}

pub struct Run {
    /// The uptime, and how far the wall clock is ahead of it.
    pub now: u64,
    pub slept: u64,
    pub dice: fastrand::Rng,
    pub setup: Setup,
    /// The faults have stopped, and agents behave.
    pub calm: bool,
    pub scripts: BTreeMap<TurnKey, Script>,
    pub ledger: Ledger,
    pub repository: Repository,
    pub providers: Providers,
    pub pressure: Pressure,
    pub talk: Talk,
    pub tally: Tally,
    pub tracing: bool,
    pub broken: Option<String>,
    agenda: BTreeMap<(u64, u64), Event>,
    serial: u64,
    tasks: u64,
}

impl Run {
    pub fn new(seed: u64, setup: Setup, tracing: bool) -> Self {
        Self {
            now: 0,
            slept: 0,
            dice: fastrand::Rng::with_seed(seed),
            setup,
            calm: false,
            scripts: BTreeMap::new(),
            ledger: Ledger::default(),
            repository: Repository {
                checkouts: CHECKOUTS.map(|root| (root.to_owned(), Default::default())).into(),
                ..Repository::default()
            },
            providers: Providers::default(),
            pressure: Pressure::default(),
            talk: Talk::default(),
            tally: Tally::default(),
            tracing,
            broken: None,
            agenda: BTreeMap::new(),
            serial: 0,
            tasks: 0,
        }
    }

    pub fn wall(&self) -> u64 {
        self.now + self.slept
    }

    pub fn after(&mut self, delay: u64, event: Event) {
        let key = (self.now + delay, self.serial());
        self.agenda.insert(key, event);
    }

    pub fn take_due(&mut self, by: u64) -> Option<(u64, Event)> {
        let first = self.agenda.first_entry().filter(|first| first.key().0 <= by)?;
        Some((first.key().0, first.remove()))
    }

    /// A number that was not given before.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Short enough to read, and like real ids in no order.
    pub fn task_id(&mut self) -> TaskId {
        self.tasks += 1;
        TaskId(self.tasks * 389 % 997)
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.dice.u32(..100) < percent
    }

    /// Whether an agent takes this chance to misbehave.
    pub fn misbehaves(&mut self) -> bool {
        !self.calm && self.chance(self.setup.unruly)
    }

    pub fn may_crash(&self) -> bool {
        !self.calm && self.setup.faults.iter().any(|fault| matches!(fault, Fault::Crash))
    }

    /// Up to `longest`, and often far less, so that events both race and stand apart.
    pub fn span(&mut self, longest: u64) -> u64 {
        let bound = longest >> self.dice.choice([0, 0, 2, 5, 9]).unwrap_or_default();
        self.dice.u64(..=bound)
    }

    /// How long a message takes.
    pub fn latency(&mut self) -> u64 {
        self.span(self.setup.latency)
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.dice.usize(..items.len())]
    }

    pub fn pick_from<T>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        self.dice.choice(items.collect::<Vec<_>>())
    }
}
