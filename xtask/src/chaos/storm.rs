//! Every fault at random, while more tasks than there are lanes keep the queue full.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use lanes_client::Client as Stub;
use lanes_proto::v1::{ListTasksRequest, State, Task, TurnRequest};
use lanes_tests::agent::Ledger;
use lanes_tests::home::PATIENCE;
use tonic::Code;

use super::client::{Client, is_status};
use super::fault::{Fault, Hit, Target};
use super::limits::Metered;
use super::night::Night;
use super::rig::{Rig, WATCHFUL};
use super::table::{self, Process};
use super::talk::Talk;
use super::verdict::History;
use super::{Plan, say};

const LANES: u32 = 12;
const USERS: u64 = 16;
const NIGHT_USERS: u64 = 2;
const METERED_USERS: u64 = 3;
const TALKING_USERS: u64 = 2;
const TURNS_PER_FAULT: usize = 5;
/// Each kind must hit a running turn this often in 1,000 faults.
const HITS_PER_THOUSAND: usize = 50;
const SLOW_WATCHERS: usize = 4;
/// Each new scheduler times a frozen worker anew, so one that has waited this long is left in peace.
const OVERDUE: Duration = Duration::from_secs(3);

/// What the users and the faults share.
#[derive(Default)]
struct Weather {
    is_over: AtomicBool,
    /// So many of the next turns flood.
    floods: AtomicUsize,
}

pub fn run(plan: &Plan) -> Result<()> {
    let faults = if plan.brief { 60 } else { 1000 };
    let rig = Rig::new(plan, LANES, WATCHFUL).on_small_disk()?;
    say(format!("{USERS} clients keep {LANES} lanes busy, through at least {faults} faults."));
    let weather = Weather::default();
    let night = Night::new(&rig)?;
    let metered = Metered::new(&rig)?;
    let talk = Talk::new(&rig)?;
    thread::scope(|scope| {
        let (metered, talk) = (&metered, &talk);
        let rig = &rig;
        let weather = &weather;
        let night = &night;
        let mut users: Vec<_> =
            (0..USERS).map(|id| scope.spawn(move || work(rig, weather, id))).collect();
        users.extend((0..NIGHT_USERS).map(|id| {
            let is_over = &weather.is_over;
            scope.spawn(move || {
                night.work(id, is_over).inspect_err(|_| is_over.store(true, Relaxed))
            })
        }));
        let is_over = &weather.is_over;
        users.extend((0..METERED_USERS).map(|id| {
            scope.spawn(move || {
                metered.work(id, is_over).inspect_err(|_| is_over.store(true, Relaxed))
            })
        }));
        users.extend((0..TALKING_USERS).map(|id| {
            scope
                .spawn(move || talk.work(id, is_over).inspect_err(|_| is_over.store(true, Relaxed)))
        }));
        users.push(scope.spawn(|| metered.trouble(is_over)));
        let storm = scope.spawn(move || Storm::new(rig, weather, night)?.rage(faults)).join();
        // What is still frozen must be noticed, and the night's last tasks land in peace.
        night.spares_scheduler.store(true, Relaxed);
        weather.is_over.store(true, Relaxed);
        let mut outcomes = users.into_iter().map(|user| user.join()).chain([storm]);
        outcomes.try_for_each(|outcome| outcome.ok().context("a thread panicked")?)
    })?;
    let ledger = rig.home.ledger();
    let hits = rig.record().hits.clone();
    let history = History::of(&ledger);
    say(format!("{} faults:", hits.len()));
    for fault in Fault::ALL {
        let (dealt, met) = history.tally(&hits, fault);
        say(format!("{dealt:>6} {:<20} {met:>4} on a running turn", fault.name()));
    }
    let shifts = night.judge().and(metered.judge()).and(talk.judge());
    rig.judge().and(shifts)
}

/// One user: starts a task, queues a few turns at a time, and resumes what is held.
fn work(rig: &Rig, weather: &Weather, id: u64) -> Result<()> {
    let mut random = Rng::with_seed(rig.plan.seed.wrapping_add(id + 1));
    let mut client = Client::new(rig)?;
    let mut task = String::new();
    let mut tasks = 0;
    let mut batch = || {
        for place in 0..random.usize(1..=4) {
            let floods =
                weather.floods.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1)).is_ok();
            let steps = steps(&mut random, floods);
            let sent = if task.is_empty() || (place == 0 && random.u8(..8) == 0) {
                tasks += 1;
                task = format!("user-{id}-{tasks}");
                client.run(&task, &steps)?
            } else {
                client.send(&task, &steps)?
            };
            if floods {
                rig.note_turn(Fault::Flood, &sent);
            }
        }
        client.drain(&task)
    };
    while !weather.is_over.load(Relaxed) {
        batch().inspect_err(|_| weather.is_over.store(true, Relaxed))?;
    }
    Ok(())
}

fn steps(random: &mut Rng, floods: bool) -> String {
    let pause = format!("sleep {}ms", random.u32(..400));
    match random.u8(..16) {
        _ if floods => "flood 10k".into(),
        0 => format!("tool serve; spawn setsid deaf; tool-end serve; {pause}"),
        1 => format!("ignore eof; spawn orphan; {pause}"),
        2 => format!("on-cancel ignore; {pause}"),
        3..8 => format!("tool build; {pause}; tool-end build output=ok"),
        _ => format!("think hmm; {pause}"),
    }
}

struct Storm<'a> {
    rig: &'a Rig<'a>,
    weather: &'a Weather,
    night: &'a Night<'a>,
    random: Rng,
    /// Processes that were sent SIGSTOP, and when.
    stopped: Vec<(Process, Instant)>,
    full_until: Option<Instant>,
    watchers: VecDeque<Client<'a>>,
    client: Client<'a>,
}

impl<'a> Storm<'a> {
    fn new(rig: &'a Rig, weather: &'a Weather, night: &'a Night) -> Result<Self> {
        let random = Rng::with_seed(rig.plan.seed);
        let client = Client::new(rig)?;
        let (stopped, watchers) = Default::default();
        Ok(Self { rig, weather, night, random, stopped, full_until: None, watchers, client })
    }

    /// Deals as many of each kind, and then more of those that have met too few running turns.
    fn rage(mut self, faults: usize) -> Result<()> {
        let mut deck = Fault::ALL.repeat(faults / Fault::ALL.len());
        while !deck.is_empty() && !self.weather.is_over.load(Relaxed) {
            self.deal_all(deck, faults * TURNS_PER_FAULT)?;
            let ledger = self.rig.home.ledger();
            let hits = self.rig.record().hits.clone();
            let history = History::of(&ledger);
            let owed = |fault| {
                (faults * HITS_PER_THOUSAND / 1000).saturating_sub(history.tally(&hits, fault).1)
            };
            deck = Fault::ALL.iter().flat_map(|&fault| [fault].repeat(owed(fault))).collect();
        }
        // A client that fails ends the storm at once.
        self.full_until.map_or(Ok(()), |_| self.rig.disk()?.free())
    }

    /// Spreads the faults out so that the last falls once there have been so many turns.
    fn deal_all(&mut self, mut deck: Vec<Fault>, turns: usize) -> Result<()> {
        let mut last = Instant::now();
        while (!deck.is_empty() || self.full_until.is_some()) && !self.weather.is_over.load(Relaxed)
        {
            thread::sleep(Duration::from_millis(self.random.u64(..40)));
            self.stopped.retain(|(process, _)| process.is_alive());
            self.night.spares_scheduler.store(self.has_overdue_worker(), Relaxed);
            if self.full_until.take_if(|until| *until < Instant::now()).is_some() {
                self.rig.disk()?.free()?;
            }
            ensure!(last.elapsed() < PATIENCE, "stuck:\n{}", self.rig.home.run(&["ls"]).stdout);
            // Faults come in bursts, so that one strikes while Lanes recovers from another.
            let slack = self.random.usize(..4).min(deck.len().saturating_sub(1));
            let to_come = deck.len().saturating_sub(1 + slack) * TURNS_PER_FAULT;
            if deck.is_empty() || self.rig.record().sent.len() + to_come < turns {
                continue;
            }
            let card = self.random.usize(..deck.len());
            if self.deal(deck[card])? {
                deck.swap_remove(card);
                last = Instant::now();
            }
        }
        Ok(())
    }

    /// Returns false if this is no moment for such a fault.
    fn deal(&mut self, fault: Fault) -> Result<bool> {
        let rig = self.rig;
        let is_full = self.full_until.is_some();
        match fault {
            Fault::CrashTheScheduler | Fault::Upgrade if self.has_overdue_worker() => {
                return Ok(false);
            }
            Fault::CrashTheScheduler => return Ok(rig.crash_the_scheduler()),
            Fault::Upgrade => return rig.upgrade(),
            // These would wait for room on the disk, which only this thread can make.
            Fault::DiskFull | Fault::Interrupt | Fault::SlowWatcher if is_full => return Ok(false),
            Fault::DiskFull => {
                rig.fill_the_disk()?;
                let span = Duration::from_millis(self.random.u64(20..400));
                self.full_until = Some(Instant::now() + span);
            }
            Fault::Flood => drop(self.weather.floods.fetch_add(1, Relaxed)),
            Fault::SlowWatcher => {
                let Some(turn) = rig.record().sent.last().cloned() else { return Ok(false) };
                let mut watcher = Client::new(rig)?;
                watcher.neglect(&turn)?;
                rig.note(fault, Target::Everything);
                self.watchers.push_front(watcher);
                self.watchers.truncate(SLOW_WATCHERS);
            }
            Fault::Interrupt => return self.interrupt(),
            Fault::CrashALane | Fault::CrashAnAdapter | Fault::FreezeALane | Fault::HangAnAgent => {
                return self.strike(fault);
            }
            Fault::MemoryHog => unreachable!("a storm deals only `Fault::ALL`"),
        }
        Ok(true)
    }

    /// One strike in three hits any lane, be it starting, running, warm or stopping.
    fn strike(&mut self, fault: Fault) -> Result<bool> {
        let stops = matches!(fault, Fault::FreezeALane | Fault::HangAnAgent);
        if stops && self.stopped.len() >= LANES as usize / 2 {
            return Ok(false);
        }
        // A full disk may keep the scheduler from starting.
        let can_aim = self.full_until.is_none() && self.random.u8(..3) > 0;
        let aim = if can_aim { self.running_task()? } else { None };
        let mut workers = table::workers();
        workers.retain(|&lane, _| {
            !self.is_hit(lane) && aim.as_ref().is_none_or(|task| task.lane == lane)
        });
        let victim = self.random.choice(workers.values()).and_then(|it| self.rig.strike(fault, it));
        self.stopped.extend(victim.clone().filter(|_| stops).map(|it| (it, Instant::now())));
        Ok(victim.is_some())
    }

    fn has_overdue_worker(&self) -> bool {
        self.stopped
            .iter()
            .any(|(process, since)| process.lane().is_some() && since.elapsed() > OVERDUE)
    }

    fn is_hit(&self, lane: u64) -> bool {
        let aims = |hit: &Hit| matches!(hit.target, Target::Lane { id, .. } if id == lane);
        self.rig.record().hits.iter().any(aims)
    }

    /// The scheduler's word only helps to aim. The ledger says what was hit.
    fn running_task(&mut self) -> Result<Option<Task>> {
        let request = ListTasksRequest { page_size: USERS as u32, ..Default::default() };
        let mut tasks = self.client.call(Stub::list_tasks, request)?.tasks;
        tasks.retain(|task| task.state() == State::Running && !self.is_hit(task.lane));
        Ok(self.random.choice(tasks))
    }

    /// Names a turn that was running a moment ago, and may have a successor by now.
    fn interrupt(&mut self) -> Result<bool> {
        let Some(task) = self.running_task()? else { return Ok(false) };
        let sent = self
            .rig
            .record()
            .sent
            .iter()
            .rev()
            .find(|sent| (&sent.task, sent.seq) == (&task.name, task.turn))
            .cloned();
        let Some(sent) = sent else { return Ok(false) };
        let target = Target::Turn(sent.script.text);
        let at = Ledger::now();
        match self.client.call(Stub::interrupt, TurnRequest { task: task.name, turn: task.turn }) {
            // Its lane died before the prompt left, and it is back in the queue.
            Err(error) if is_status(&error, Code::FailedPrecondition) => {}
            answer => drop(answer?),
        }
        self.rig.record().hits.push(Hit { fault: Fault::Interrupt, target, at });
        Ok(true)
    }
}
