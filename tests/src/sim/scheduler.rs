//! Stands in for the engine's loop and its links to the workers, around the real [`World`].

use std::collections::BTreeMap;

use lanes_core::{Changed, Excerpt, Lane, LaneId, Millis, Wanted, World};
use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::worker::{Assignment, Health, Launch, Orders};

use super::disk::Disk;
use super::run::{Event, Run};
use super::worker::Worker;
use super::{Job, Mishap, SECOND, Sim};

/// How soon what could not be stored is tried again.
const RETRY: u64 = SECOND;

pub struct Scheduler {
    pub world: World,
    links: BTreeMap<LaneId, Link>,
    retry: Option<u64>,
}

#[derive(Default)]
struct Link {
    told: Option<Wanted>,
    orders: Orders,
    cursor: u64,
    connection: Option<u64>,
    /// The worker is dead, or is to be killed.
    ending: bool,
}

impl Scheduler {
    pub fn deadline(&self) -> Option<u64> {
        self.retry.or(self.world.deadline().map(|deadline| deadline.0))
    }
}

impl Sim {
    pub(super) fn start_scheduler(&mut self) {
        say!(self.run, "a scheduler starts");
        let mut world = self.disk.load();
        world.settings = self.run.setup.settings();
        for _ in self.workers.values().filter(|worker| worker.agent.prompt.is_some()) {
            self.run.tally.count("lanes.readopted");
        }
        self.scheduler = Some(Scheduler { world, links: BTreeMap::new(), retry: None });
        self.ask(Job::Tick);
    }

    pub(super) fn stop_scheduler(&mut self) {
        let Some(scheduler) = self.scheduler.take() else { return };
        say!(self.run, "the scheduler is gone");
        for &lane in scheduler.world.lanes.keys() {
            self.run.ledger.lane(lane).cut_off = true;
            self.at_lane(lane, |worker, _| worker.watch(None));
        }
        let absence = self.run.pick(&[SECOND, SECOND, 10 * SECOND, 200 * SECOND]);
        let absence = self.run.span(absence);
        self.run.after(absence, Event::Start);
    }

    /// One step of the scheduler. Returns whether the caller got an answer, be it a refusal.
    pub fn ask(&mut self, job: Job) -> bool {
        let Self { scheduler: Some(scheduler), run, disk, workers } = self else { return false };
        let (world, now) = (&mut scheduler.world, Millis(run.now));
        if job.verb().is_some() {
            say!(run, "{job:?}");
        }
        let found_work = match job.apply(world, disk, run.setup.limits, now) {
            Ok(found_work) => found_work,
            Err(refusal) => {
                say!(run, "refused: {refusal}");
                run.tally.count("lanes.refused");
                self.undo();
                return true;
            }
        };
        world.advance(now);
        let broken = world.broken_rule();
        require!(run, broken.is_none(), "the model's own rules: {}", broken.unwrap_or_default());
        let commits = Disk::is_behind(world);
        let mishap = if commits { disk.next_mishap(run) } else { None };
        scheduler.retry = (mishap == Some(Mishap::Fails)).then_some(run.now + RETRY);
        if !matches!(mishap, Some(Mishap::Fails | Mishap::CrashBefore)) {
            run.take_note(&job, found_work, disk);
            if commits {
                run.tally.count("lanes.commit");
                run.judge_commit(world, disk, workers);
                disk.save(world);
            }
        }
        match mishap {
            None => self.act_on_step(),
            Some(Mishap::Fails) => self.undo(),
            Some(Mishap::CrashBefore | Mishap::CrashAfter) => self.stop_scheduler(),
        }
        mishap.is_none()
    }

    fn undo(&mut self) {
        let Some(Scheduler { world, .. }) = &mut self.scheduler else { return };
        world.roll_back();
        require!(self.run, self.disk.holds(world), "promise 1: memory ran ahead of the disk");
        self.act_on_step();
    }

    fn act_on_step(&mut self) {
        let Self { scheduler: Some(scheduler), run, workers, .. } = self else { return };
        let Changed { new_lanes, gone_lanes, .. } = scheduler.world.commit();
        scheduler.links.retain(|lane, _| !gone_lanes.contains(lane));
        let world = &mut scheduler.world;
        for lane in world.lanes.values() {
            if new_lanes.contains(&lane.id) {
                let earlier = workers.insert(lane.id, Worker::new(lane, world, run.now));
                require!(run, earlier.is_none(), "lane {} was started twice", lane.id);
            }
            let link = scheduler.links.entry(lane.id).or_insert_with(|| {
                let latency = run.latency();
                run.after(latency, Event::Connect(lane.id));
                Link { cursor: lane.cursor, ..Link::default() }
            });
            link.direct(lane, world, run);
        }
        run.ledger.note_shutdown(world);
        if scheduler.retry.is_none() && run.chance(5) {
            run.judge_waits(world);
        }
        world.evict();
        let is_over = world.closing && world.is_still();
        workers.retain(|lane, _| world.lanes.contains_key(lane));
        if is_over {
            self.stop_scheduler();
        }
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
        let report = Job::Heard(lane, Box::new(health), journal);
        if self.run.chance(self.run.setup.echo) {
            self.run.tally.count("fault.duplicate_report");
            self.ask(report.clone());
        }
        if !self.ask(report) {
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
        if !self.ask(Job::Gone(lane, journal.unwrap_or_default())) {
            self.run.after(RETRY, Event::Sweep(lane));
        }
    }
}

impl Link {
    fn direct(&mut self, lane: &Lane, world: &World, run: &mut Run) {
        let wanted = world.wanted(lane);
        if self.told.as_ref() == Some(&wanted) {
            return;
        }
        say!(run, "lane {} is to {wanted:?}", lane.id);
        self.told = Some(wanted.clone());
        let Wanted { launch, turn, halt, retire, answers, kill } = wanted;
        if kill {
            run.tally.count("lanes.condemned");
            let harmed = run.ledger.lane(lane.id).harmed;
            require!(run, harmed, "promise 5: lane {} is sound, and is to be killed", lane.id);
            return self.end(lane.id, run);
        }
        let task = &world.tasks[lane.task];
        let launch = launch.then(|| Launch {
            session: task.session.clone().unwrap_or_default(),
            has_history: task.has_history,
            policy: task.spec.policy.into(),
            limits: Some(lane.limits),
            ..Launch::default()
        });
        let turn = turn.map(|seq| Assignment { seq, ..Assignment::default() });
        self.orders = Orders { protocol: WORKER_PROTOCOL, launch, turn, halt, retire, answers };
        self.send(lane.id, run);
    }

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
