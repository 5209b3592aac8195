//! The scheduler's real core and the workers' real machines, joined over a simulated clock, disk,
//! links and agents. A seed decides everything, so it replays a failure exactly.

/// Adds a line to the trace.
macro_rules! say {
    ($run:expr, $($text:tt)+) => {
        if $run.tracing {
            println!("{:>9.3}  {}", $run.now as f64 / 1000.0, format_args!($($text)+));
        }
    };
}

/// Fails the run unless the condition holds. The first failure stands.
macro_rules! require {
    ($run:expr, $holds:expr, $($broken:tt)+) => {{
        let holds: bool = $holds;
        if !holds && $run.broken.is_none() {
            $run.broken = Some(format!($($broken)+));
        }
    }};
}

mod agent;
mod ahead;
mod chores;
mod disk;
mod faults;
mod judge;
mod ledger;
mod links;
mod people;
mod pressure;
mod provider;
mod repository;
mod request;
mod run;
mod scheduler;
mod script;
mod setup;
mod talk;
mod tally;
mod verdicts;
mod worker;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use lanes_core::{Command, LaneId, Task, TaskId, Turn, TurnKey, World};

pub use self::faults::{Fault, Mishap};
pub use self::provider::Trouble;
pub use self::request::{NewTask, Request};
pub use self::script::{Act, Script};
pub use self::setup::Setup;
pub use self::tally::Tally;
use self::{disk::Disk, run::Event, run::Run, scheduler::Scheduler, worker::Worker};

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;

/// How long work may take to settle once the faults have stopped.
const PATIENCE: u64 = 120 * MINUTE;
/// More events than this in one millisecond are a loop.
const SPIN: u32 = 10_000;

pub struct Sim {
    run: Run,
    disk: Disk,
    scheduler: Option<Scheduler>,
    /// Each lane that has a folder, whether its worker lives or not.
    workers: BTreeMap<LaneId, Worker>,
}

/// Runs one seed: random work under random faults, and then a calm in which all of it must settle.
pub fn simulate(seed: u64, tracing: bool) -> Result<Tally> {
    let setup = Setup::random(&mut fastrand::Rng::with_seed(!seed));
    let mut sim = Sim::new(seed, setup, tracing);
    sim.run.after(0, Event::Person);
    sim.run.after(0, Event::Fault);
    sim.run_for(sim.run.setup.storm)?;
    sim.settle()?;
    Ok(sim.run.tally)
}

impl Sim {
    /// With `tracing`, it prints all that happens.
    pub fn new(seed: u64, setup: Setup, tracing: bool) -> Self {
        let run = Run::new(seed, setup, tracing);
        say!(run, "{:?}", run.setup);
        let mut sim =
            Self { run, disk: Disk::default(), scheduler: None, workers: BTreeMap::new() };
        sim.start_scheduler();
        sim
    }

    /// Says what the agent does when it gets this turn's prompt.
    pub fn script(&mut self, turn: TurnKey, script: Script) {
        self.run.scripts.insert(turn, script);
    }

    /// Says how a harness's provider answers from now on.
    pub fn trouble(&mut self, harness: &'static str, trouble: Trouble) {
        say!(self.run, "FAULT: {harness} has {trouble:?}");
        self.run.providers.troubles.insert(harness, trouble);
    }

    /// The machine sleeps, so only the wall clock goes on.
    pub fn suspend(&mut self, span: u64) {
        say!(self.run, "FAULT: the machine sleeps for {span} ms");
        self.run.tally.count("fault.suspend");
        self.run.slept += span;
    }

    /// The turn as it is stored.
    pub fn turn(&self, key: TurnKey) -> &Turn {
        &self.disk.turns[&key]
    }

    /// How many prompts the task's agents have received.
    pub fn prompts(&self, task: TaskId) -> usize {
        let turns = self.run.ledger.turns.range(task.turn(0)..task.turn(lanes_proto::FIRST_JOB));
        turns.filter(|(_, account)| account.prompted.is_some()).count()
    }

    /// The tasks in the order in which their settlements were stored.
    pub fn settlements(&self) -> &[TaskId] {
        &self.run.ledger.settlements
    }

    pub fn task(&self, id: TaskId) -> &Task {
        &self.disk.tasks[&id]
    }

    pub fn tally(&self) -> &Tally {
        &self.run.tally
    }

    /// Lets time pass, and checks the promises after every event.
    pub fn run_for(&mut self, span: u64) -> Result<()> {
        let (end, mut spins) = (self.run.now + span, 0);
        while self.run.broken.is_none() {
            let Some((time, event)) = self.next_event(end) else {
                self.run.now = end;
                break;
            };
            spins = if time > self.run.now { 0 } else { spins + 1 };
            require!(self.run, spins < SPIN, "time stands still at {event:?}");
            self.run.now = self.run.now.max(time);
            self.handle(event);
            self.judge_processes();
        }
        self.verdict()
    }

    /// Stops the faults. A person then does only what nobody else can, until nothing is left.
    pub fn settle(&mut self) -> Result<()> {
        say!(self.run, "the faults stop");
        self.run.calm = true;
        let end = self.run.now + PATIENCE;
        while !self.is_at_rest() && self.run.now < end {
            self.run_for(20 * SECOND)?;
            self.tidy_up();
        }
        self.judge_end();
        self.verdict()
    }

    fn is_at_rest(&self) -> bool {
        self.scheduler.as_ref().is_some_and(|scheduler| {
            scheduler.world.tasks.is_empty() && scheduler.world.chores.is_empty()
        })
    }

    fn verdict(&self) -> Result<()> {
        self.run.broken.clone().map_or(Ok(()), |broken| Err(anyhow!(broken)))
    }

    /// The earliest of the agenda and of everyone's deadlines, unless that is after `end`.
    fn next_event(&mut self, end: u64) -> Option<(u64, Event)> {
        let world = self.scheduler.as_ref().map(|scheduler| &scheduler.world);
        let alarm = world.and_then(World::alarm).map(|time| time.0.saturating_sub(self.run.slept));
        let tick =
            world.and_then(World::deadline).map(|time| time.0).into_iter().chain(alarm).min();
        let lanes = self.workers.iter().flat_map(|(&lane, worker)| {
            let wake = worker.deadline().map(|time| (time, Event::Wake(lane)));
            wake.into_iter().chain(worker.agent.due.map(|time| (time, Event::Act(lane))))
        });
        let deadlines = tick.map(|time| (time, Event::Tick)).into_iter().chain(lanes);
        let deadline = deadlines.filter(|(time, _)| *time <= end).min_by_key(|(time, _)| *time);
        self.run.take_due(deadline.as_ref().map_or(end, |(time, _)| *time)).or(deadline)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Person => self.use_lanes(),
            Event::Fault => self.strike_at_random(),
            Event::Start => self.start_scheduler(),
            Event::Tick => {
                self.run.tally.count("lanes.woke");
                self.tell(Command::Tick);
            }
            Event::ProgramsBack => _ = self.tell(Command::CanStart),
            Event::Chore(serial, chore) => self.finish_chore(serial, *chore),
            Event::ChoreDone(serial, key, result) => self.report_chore(serial, key, *result),
            Event::Connect(lane) => self.connect(lane),
            Event::HangUp(lane) => self.hang_up(lane),
            Event::Health { lane, connection, health } => self.hear(lane, connection, *health),
            Event::Sweep(lane) => self.sweep(lane),
            Event::Orders(lane, orders) => self.at_lane(lane, |worker, _| worker.receive(*orders)),
            Event::Wake(lane) => self.at_lane(lane, |_, _| ()),
            Event::Thaw(lane) => self.at_lane(lane, Worker::thaw),
            Event::ProcessEnds(lane) => self.at_lane(lane, |worker, _| worker.lose_background()),
            Event::Act(lane) => self.let_agent_act(lane),
        }
    }

    /// Does something in a lane, and lets its worker react.
    fn at_lane(&mut self, lane: LaneId, action: impl FnOnce(&mut Worker, &mut Run)) {
        if let Some(worker) = self.workers.get_mut(&lane) {
            action(worker, &mut self.run);
            worker.wake(&mut self.run);
        }
    }
}
