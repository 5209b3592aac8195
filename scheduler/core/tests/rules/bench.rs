//! A world that a test steps by hand.

use std::collections::BTreeMap;

use lanes_core::*;
use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{self, Ended, Health, Opened, Phase, Record};

#[derive(Default)]
pub struct Bench {
    pub world: World,
    pub now: Now,
    /// Of the last step.
    pub effects: Vec<Effect>,
    pub disk_is_full: bool,
    pub room: Room,
    /// How often that was asked for.
    pub readings: u32,
    tasks: Tasks,
}

/// No test here asks for more than a task by its id.
#[derive(Default)]
struct Tasks(BTreeMap<TaskId, Task>);

macro_rules! finds_nothing {
    ($($query:ident($($argument:ty),*) -> $found:ty;)*) => {$(
        fn $query(&self, $(_: $argument),*) -> Result<$found, Refusal> {
            Ok(Default::default())
        }
    )*};
}

impl History for Tasks {
    fn task(&self, id: TaskId) -> Result<Option<Task>, Refusal> {
        Ok(self.0.get(&id).cloned())
    }

    finds_nothing! {
        turn(TurnKey) -> Option<Turn>;
        approval(ApprovalId) -> Option<Approval>;
        named(&str) -> Option<TaskId>;
        with_prefix(&str) -> Vec<TaskId>;
        with_session(&str, &str) -> Vec<Task>;
        requested(&str) -> Option<Turn>;
        first_in(&str) -> Option<TaskId>;
        tasks_under(&str) -> Vec<TaskId>;
        settled_since(Millis) -> Vec<Task>;
    }
}

impl Bench {
    /// `solo` may have one adapter, and `many` any number.
    pub fn with_lanes(cap: usize) -> Self {
        let limits = [("solo", 1), ("many", usize::MAX)];
        let harness_limits =
            limits.map(|(name, limit)| (name.into(), HarnessLimit::Fixed(limit))).into();
        let settings = Settings { cap, harness_limits, stale: 1000, ..Settings::default() };
        Self { world: World::restore(Unfinished::default(), settings), ..Self::default() }
    }

    pub fn step(&mut self, command: Command) -> Result<(), Refusal> {
        let measure = || {
            self.readings += 1;
            self.room
        };
        let step = step(&mut self.world, &self.tasks, command, self.now, measure)?;
        if self.disk_is_full {
            self.effects = step.not_stored().1;
            return Ok(());
        }
        let changed =
            step.world().tasks.changes().filter_map(|(&id, _, is)| Some((id, is?.clone())));
        self.tasks.0.extend(changed);
        self.effects = step.stored().1;
        Ok(())
    }

    pub fn call(&mut self, verb: Verb) -> Result<(), Refusal> {
        self.step(Command::Call(Caller::Person, verb))
    }

    pub fn pass(&mut self, millis: u64) {
        self.now =
            Now { wall: self.now.wall + millis, uptime: self.now.uptime + millis, ..self.now };
        self.step(Command::Tick).unwrap();
    }

    pub fn suspend(&mut self, millis: u64) {
        self.now.wall = self.now.wall + millis;
        self.step(Command::Tick).unwrap();
    }

    pub fn submit(&mut self, id: u64, harness: &str, checkout: Option<&str>) {
        let spec = Spec {
            name: format!("task-{id}"),
            harness: harness.into(),
            root: checkout.map(Into::into),
            checkout: Checkout::Exclusive,
            ..Spec::default()
        };
        let new = NewTask {
            base: Base::AsItIs,
            id: TaskId(id),
            spec,
            turn: NewTurn::default(),
            names: Vec::new(),
            worktree_start: None,
            worktree_is_large: false,
            place_is_default: false,
            must_not_queue: false,
        };
        self.call(Verb::Submit(Box::new(new))).unwrap();
    }

    pub fn send(&mut self, id: u64, turn: NewTurn) {
        self.call(Verb::Send(TaskId(id), Box::new(turn))).unwrap();
    }

    pub fn task(&self, id: u64) -> &Task {
        &self.tasks.0[&TaskId(id)]
    }

    pub fn lane(&self, id: u64) -> LaneId {
        self.task(id).lane.expect("a lane")
    }

    /// The task's worker journals these, and is then in this health.
    pub fn report(&mut self, id: u64, facts: Vec<Fact>, health: Health) {
        let lane = self.lane(id);
        let from = self.world.lanes[lane].cursor;
        let to = from + facts.len() as u64;
        let records = facts
            .into_iter()
            .map(|fact| Record { fact: Some(fact), abilities: vec![Ability::Environment.into()] });
        let journal = Excerpt { from, to, records: records.collect(), torn: false };
        let health = Box::new(Health { protocol: WORKER_PROTOCOL, journal_bytes: to, ..health });
        self.step(Command::Heard { lane, health, journal }).unwrap();
    }

    /// Its active turn completes, and leaves this many processes.
    pub fn complete(&mut self, id: u64, background_processes: u32) {
        let seq = self.world.active_turn(TaskId(id)).expect("an active turn").key.seq;
        let completed =
            worker::Outcome::new(State::Completed.wire(), Cause::Unspecified.wire(), "");
        let facts = vec![
            Fact::Opened(Opened { reloadable: true, ..Opened::default() }),
            Fact::Delivering(seq),
            Fact::Ended(Ended { seq, outcome: Some(completed), ..Ended::default() }),
        ];
        let health =
            Health { phase: Phase::Idle.into(), background_processes, ..Health::default() };
        self.report(id, facts, health);
    }

    pub fn lane_ends(&mut self, lane: LaneId) {
        let journal = Excerpt::default();
        self.step(Command::Gone { lane, journal, sessions: Vec::new() }).unwrap();
    }

    pub fn active(&self) -> Vec<u64> {
        let turns = self.world.turns.values().filter(|turn| turn.is_active());
        turns.map(|turn| turn.key.task.0).collect()
    }

    /// What its first queued turn waits for.
    pub fn wait(&self, id: u64) -> Wait {
        let mut turns = self.world.turns_of(TaskId(id));
        self.world.wait(self.task(id), turns.find(|turn| turn.is_queued()).expect("a queued turn"))
    }
}
