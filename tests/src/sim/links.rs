//! Stands in for the server's links to the workers.

use lanes_core::{Command, Directions, Excerpt, LaneId};
use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::worker::{Assignment, Health, Launch, Orders};

use super::run::{Event, Run};
use super::worker::Worker;
use super::{SECOND, Sim};

/// How soon what could not be stored is tried again.
const RETRY: u64 = SECOND;

#[derive(Default)]
pub struct Link {
    orders: Orders,
    cursor: u64,
    connection: Option<u64>,
    /// The worker is dead, or is to be killed.
    ending: bool,
    /// Why it could not be started.
    obstacle: Option<String>,
}

impl Sim {
    pub(super) fn attend(&mut self, id: LaneId, is_new: bool, directions: Directions) {
        let Self { scheduler: Some(scheduler), run, workers, disk } = self else { return };
        let lane = &scheduler.world.lanes[id];
        let mut link = Link { cursor: lane.cursor, ..Link::default() };
        if is_new && run.now < disk.programs_missing_until {
            run.tally.count("fault.missing_program");
            link.obstacle = Some("the program is missing".to_owned());
        } else if is_new {
            let earlier = workers.insert(id, Worker::new(lane, &scheduler.world, run.now));
            require!(run, earlier.is_none(), "lane {id} was started twice");
        }
        let latency = run.latency();
        run.after(latency, Event::Connect(id));
        scheduler.links.insert(id, link);
        self.direct(id, directions);
    }

    pub(super) fn direct(&mut self, id: LaneId, directions: Directions) {
        let Self { scheduler: Some(scheduler), run, disk, .. } = self else { return };
        let Some(link) = scheduler.links.get_mut(&id) else { return };
        say!(run, "lane {id} is to {directions:?}");
        let Directions { start, launch, turn, halt, retire, answers, steers, kill } = directions;
        if kill {
            run.tally.count("lanes.condemned");
            let harmed = run.ledger.lane(id).harmed;
            require!(run, harmed, "promise 5: lane {id} is sound, and is to be killed");
            return link.end(id, run);
        }
        let lane = &scheduler.world.lanes[id];
        let task = &scheduler.world.tasks[lane.task.expect("no simulated person lists sessions")];
        if let Some(seq) = turn {
            run.judge_surroundings(&scheduler.world.turns[task.id.turn(seq)], task, lane, disk);
        }
        if start || launch {
            run.judge_launch(lane, task, launch, disk);
        }
        let launching = || Launch {
            session: task.session.clone().filter(|_| !lane.runs_job()).unwrap_or_default(),
            has_history: task.has_history && !lane.runs_job(),
            policy: task.spec.policy.into(),
            limits: Some(lane.limits.wire()),
            ..Launch::default()
        };
        let (start, launch) = (start.then(launching), launch.then(launching));
        let turn = turn.map(|seq| {
            let allowances = task.allowances(&scheduler.world.turns[task.id.turn(seq)]);
            Assignment { seq, allowances, ..Assignment::default() }
        });
        link.orders = Orders {
            protocol: WORKER_PROTOCOL,
            start,
            launch,
            turn,
            halt,
            retire,
            answers,
            steers,
        };
        link.send(id, run);
    }

    fn link(&mut self, lane: LaneId) -> Option<&mut Link> {
        self.scheduler.as_mut()?.links.get_mut(&lane)
    }

    pub(super) fn connect(&mut self, lane: LaneId) {
        let Self { scheduler: Some(scheduler), run, workers, .. } = self else { return };
        let link = scheduler.links.get_mut(&lane);
        let Some(link) = link.filter(|link| link.connection.is_none() && !link.ending) else {
            return;
        };
        if !workers.get(&lane).is_some_and(|worker| worker.alive) {
            return link.end(lane, run);
        }
        let connection = Some(run.serial());
        link.connection = connection;
        link.send(lane, run);
        self.at_lane(lane, |worker, _| worker.watch(connection));
    }

    pub(super) fn hang_up(&mut self, lane: LaneId) {
        if self.link(lane).and_then(|link| link.connection.take()).is_some() {
            self.at_lane(lane, |worker, _| worker.watch(None));
            let pause = self.run.span(RETRY);
            self.run.after(pause, Event::Connect(lane));
        }
    }

    pub(super) fn hear(&mut self, lane: LaneId, connection: u64, health: Health) {
        let link = self.link(lane).filter(|link| link.connection == Some(connection));
        let Some(cursor) = link.filter(|link| !link.ending).map(|link| link.cursor) else { return };
        let journal = match health.journal_bytes > cursor {
            true => self.workers[&lane].journal.read(cursor),
            false => Excerpt::default(),
        };
        let report = Command::Heard { lane, health: Box::new(health), journal };
        if self.run.chance(self.run.setup.echo) {
            self.run.tally.count("fault.duplicate_report");
            self.tell(report.clone());
        }
        if !self.tell(report) {
            self.run.ledger.lane(lane).cut_off = true;
            return self.hang_up(lane);
        }
        let stored = self.disk.lanes[&lane].cursor;
        if let Some(link) = self.link(lane) {
            link.cursor = stored;
        }
    }

    pub(super) fn sweep(&mut self, lane: LaneId) {
        if !self.link(lane).is_some_and(|link| link.ending) {
            return;
        }
        say!(self.run, "lane {lane} is swept");
        self.at_lane(lane, Worker::kill_all);
        let cursor = self.disk.lanes[&lane].cursor;
        let journal = self.workers.get(&lane).map(|worker| worker.journal.read(cursor));
        let obstacle = self.link(lane).and_then(|link| link.obstacle.clone());
        let report = match journal {
            Some(journal) => Command::Gone { lane, journal, sessions: Vec::new() },
            None => Command::NeverStarted { lane, obstacle: obstacle.clone() },
        };
        if !self.tell(report) {
            self.run.after(RETRY, Event::Sweep(lane));
        } else if obstacle.is_some() {
            let absence = self.disk.programs_missing_until.saturating_sub(self.run.now);
            self.run.after(absence + RETRY, Event::ProgramsBack);
        }
    }
}

impl Link {
    /// Orders may overtake each other, and a copy may come much later.
    fn send(&self, lane: LaneId, run: &mut Run) {
        let idle = Orders { protocol: WORKER_PROTOCOL, ..Orders::default() };
        if self.connection.is_none() || self.ending || self.orders == idle {
            return;
        }
        let delay = run.ledger.lane(lane).stalled_until.saturating_sub(run.now) + run.latency();
        run.after(delay, Event::Orders(lane, Box::new(self.orders.clone())));
        if run.chance(run.setup.echo) {
            run.tally.count("fault.duplicate_orders");
            let delay = delay + run.span(30 * SECOND);
            run.after(delay, Event::Orders(lane, Box::new(self.orders.clone())));
        }
    }

    fn end(&mut self, lane: LaneId, run: &mut Run) {
        self.ending = true;
        let latency = run.latency();
        run.after(latency, Event::Sweep(lane));
    }
}
