//! The worker's one loop: it turns the world into the machine's inputs and carries out its effects.

mod adapter;
mod census;
mod enclosure;
mod environment;
mod gauge;
mod pace;
mod premises;
mod service;
mod signals;
mod starting;
mod store;
mod yielding;

use std::collections::VecDeque;
use std::fs::File;
use std::future::pending;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use lanes_proto::Word;
use lanes_proto::v1::{Cause, State};
use lanes_proto::worker::{Assignment, Health, Launch, Outcome, Phase, record::Fact};
use nix::errno::Errno;
use nix::libc;
use prost::Message;
use tokio::sync::oneshot;

use self::{adapter::Adapter, census::Census, gauge::Gauge, service::Link, store::Store};
use self::{enclosure::Enclosure, signals::Signals};
use crate::machine::{Effect, Event, Input, Machine, Moment};
use crate::spans::Recorder;
use lane_shared::folder::{LaneFolder, has_left};
use lane_shared::tree::Mark;
use lane_shared::{inherited, log, rpc, tree};

/// The least time before a health message that only shows other activity, or only a later time of it
/// or another footprint.
const ACTIVITY_GAP: u64 = 500;
const TIME_GAP: u64 = 5000;
const STORAGE_RETRY: u64 = 250;
/// How long the last health message may take to leave.
const FAREWELL: Duration = Duration::from_millis(50);

/// Runs a lane until it ends. Stdin is the lane's held lock, and stdout its listening socket.
pub async fn hold(folder: LaneFolder) -> Result<()> {
    let listener = UnixListener::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    listener.local_addr().context("stdout is no socket; only `lanes` can start a lane")?;
    let lock = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    ensure!(!has_left(&lock, &folder.lock()), "stdin is not the lock of {}", folder.0.display());
    Mark::read(&folder).and_then(Mark::take_up).context("cannot take up the lane's mark")?;
    inherited::close_descriptors();
    let signals = Signals::catch().context("cannot catch signals")?;
    let telemetry = log::init("lane-worker", &folder.log(), log::NoSpans);
    tree::adopt_orphans().context("cannot become a subreaper")?;
    let enclosure = Enclosure::of(&folder);
    let store = Store::open(folder, lock).context("cannot open the journal")?;

    let (link, routes) = service::new();
    let (stop, stopped) = oneshot::channel::<()>();
    let server = tokio::spawn(rpc::serve(listener, routes, stopped.map(drop)).boxed());
    let mut driver = Driver {
        machine: Machine::new(),
        inputs: VecDeque::new(),
        clock: pace::Clock::start(),
        traffic: pace::Traffic::default(),
        adapter: None,
        put_off: None,
        census: Census::default(),
        gauge: Gauge::new(),
        enclosure,
        sessions: yielding::Sessions::default(),
        store,
        spans: Recorder::default(),
        stored: false,
        link,
        published_at: 0,
        publish_by: None,
        exiting: false,
    };
    driver.run(&signals).await;
    drop((driver, stop));
    let _ = tokio::time::timeout(FAREWELL, server).await;
    telemetry.finish().await;
    Ok(())
}

struct Driver {
    machine: Machine,
    inputs: VecDeque<Input>,
    clock: pace::Clock,
    traffic: pace::Traffic,
    adapter: Option<Adapter>,
    /// An adapter that may not start before its session is asked for.
    put_off: Option<Box<Launch>>,
    census: Census,
    gauge: Gauge,
    enclosure: Enclosure,
    sessions: yielding::Sessions,
    store: Store,
    spans: Recorder,
    /// The last flush succeeded.
    stored: bool,
    link: Link,
    published_at: u64,
    publish_by: Option<u64>,
    exiting: bool,
}

impl Driver {
    async fn run(&mut self, signals: &Signals) {
        let mut caller = None::<oneshot::Sender<()>>;
        let (mut watched, mut quiet) = (false, false);
        loop {
            self.settle();
            self.publish(caller.is_some());
            if let Some(caller) = caller.take() {
                let _ = caller.send(());
            }
            if self.exiting && self.stored {
                return;
            }
            if self.exiting && self.machine.gives_up_storing() {
                return self.store.give_up();
            }
            // A flood keeps the pipe ready, and the gRPC tasks share this thread.
            tokio::task::yield_now().await;
            let rests = std::mem::take(&mut quiet) && self.machine.phase() == Phase::Idle;
            self.traffic.give_back_memory(self.clock.now(), rests);

            let planned = Duration::from_millis(self.deadline().saturating_sub(self.clock.now()));
            let pipes = async {
                match &self.adapter {
                    Some(adapter) => adapter.ready(self.stored).await,
                    None => pending().await,
                }
            };
            let mut child_ended = false;
            tokio::select! {
                Some(call) = self.link.calls.recv() => {
                    let bytes = call.orders.as_ref().map_or(0, |orders| orders.encoded_len());
                    self.traffic.count(self.clock.now(), bytes);
                    self.inputs.extend(call.orders.map(|orders| Input::Orders(*orders)));
                    caller = Some(call.done);
                }
                () = self.link.schedulers.closed(), if watched => {}
                () = signals.child.caught() => child_ended = true,
                () = signals.stop.caught() => self.inputs.push_back(Input::Terminate),
                () = pipes => {}
                () = tokio::time::sleep(planned) => quiet = true,
            }
            self.clock.advance(planned);
            self.machine.epoch = self.clock.epoch();
            self.check_folder();
            // What the agent has written already goes before orders that would cut it short.
            let orders = std::mem::take(&mut self.inputs);
            self.read_agent();
            if quiet || !orders.is_empty() {
                self.inputs.extend(self.adapter.as_ref().and_then(Adapter::lost_agent));
            }
            self.inputs.extend(orders);
            if child_ended {
                self.reap();
                self.inputs.push_back(Input::Background(self.census.survey(Moment::Recount)));
            }
            watched = !self.link.schedulers.is_closed();
            self.inputs.push_back(Input::Watched(watched));
        }
    }

    /// Comes before anything that may write, and at least once a pulse.
    fn check_folder(&mut self) {
        if self.store.finds_folder_gone() {
            log::close();
            self.spans = Recorder::default();
            self.inputs.clear();
            self.apply(Input::FolderGone);
        }
    }

    fn deadline(&self) -> u64 {
        let others = [
            self.adapter.as_ref().and_then(|a| a.session.deadline()).filter(|_| self.stored),
            self.publish_by,
            self.traffic.calm_at.filter(|_| self.machine.phase() == Phase::Idle),
            self.machine.reading_deadline(),
            (!self.stored).then_some(self.clock.now() + STORAGE_RETRY),
        ];
        others.into_iter().flatten().fold(self.machine.deadline(), u64::min)
    }

    fn read_agent(&mut self) {
        let Some(adapter) = &mut self.adapter else { return };
        let now = self.clock.now();
        adapter.session.epoch = self.machine.epoch;
        let mut bytes = adapter.read_stderr();
        // While the disk refuses, the full pipe holds the agent back.
        if self.stored {
            bytes += adapter.read(now, &mut self.inputs);
            self.inputs.extend(adapter.session.tick(now).into_iter().map(Input::Agent));
        }
        if bytes > 0 {
            self.traffic.pace(now, bytes);
        }
    }

    /// Applies every input and stores what comes of it, until nothing more does.
    fn settle(&mut self) {
        loop {
            self.apply_inputs();
            if self.machine.phase() == Phase::Stopping && !self.exiting && self.reap() {
                let last = self.adapter.iter_mut().flat_map(|adapter| adapter.session.gone());
                self.inputs.extend(last.map(Input::Agent).chain([Input::TreeEmpty]));
            }
            self.apply_inputs();
            let flushed = self.store.flush();
            match (&flushed, self.stored) {
                (Ok(true), _) => self.link.transcript.send_replace(()),
                (Err(error), true) => tracing::error!(error, "storage failed"),
                _ => {}
            }
            self.stored = flushed.is_ok();
            if !self.apply(flushed.map_or_else(Input::StorageFailed, |_| Input::Stored)) {
                break;
            }
        }
        self.inputs.shrink_to(16);
    }

    fn apply_inputs(&mut self) {
        while let Some(mut input) = self.inputs.pop_front() {
            if let Input::Agent(Event::Listed(sessions)) = &mut input
                && let Err(error) = self.store.write_sessions(std::mem::take(sessions))
            {
                let detail = format!("The list of sessions cannot be stored: {error}.");
                input = Input::Agent(Event::Failed(Outcome::failed(Cause::StartupFailed, detail)));
            }
            let brings_turn = matches!(&input, Input::Orders(orders) if orders.turn.is_some());
            let adapter = self.adapter.as_mut().filter(|_| brings_turn);
            if let Some(end) = adapter.and_then(Adapter::meet_turn) {
                self.apply(end);
            }
            self.apply(input);
        }
        self.adapter.iter_mut().for_each(Adapter::write);
    }

    /// Returns whether the input had any effect.
    fn apply(&mut self, input: Input) -> bool {
        if let Input::Orders(orders) = &input
            && self.machine.phase() != Phase::Stopping
        {
            self.spans.ordered(orders);
        }
        let now = self.clock.now();
        let mut effects = Vec::new();
        if self.machine.needs_reading(now, &input) {
            let limits = self.machine.limits();
            let mut reading = self.gauge.read(limits.memory);
            reading.kill = self.enclosure.kill().or(reading.kill);
            effects = self.machine.apply(now, Input::Measured(reading));
            if !limits.keeps_priority {
                self.sessions.lower(self.gauge.processes());
            }
        }
        effects.extend(self.machine.apply(now, input));
        let any = !effects.is_empty();
        effects.into_iter().for_each(|effect| self.perform(effect));
        any
    }

    fn perform(&mut self, effect: Effect) {
        self.spans.note(&effect);
        if let Some(launch) = self.put_off.take_if(|_| matches!(effect, Effect::Open { .. })) {
            self.start(*launch);
        }
        match (effect, &mut self.adapter) {
            (Effect::Journal(fact), _) => self.journal(fact),
            (Effect::Record { seq, after_turn, item }, _) => {
                self.store.record(seq, after_turn, item);
            }
            (Effect::Spawn(launch), _) => self.start(launch),
            (Effect::Survey(moment), _) => {
                self.inputs.push_back(Input::Background(self.census.survey(moment)));
            }
            (Effect::Signal(signal), _) => {
                let processes = tree::descendants();
                tracing::info!(?signal, count = processes.len(), "signalling the tree");
                processes.iter().for_each(|process| process.signal(signal));
            }
            (Effect::KillTools, _) => {
                self.inputs.extend((self.census.kill_tools() == 0).then_some(Input::ToolsGone));
            }
            (Effect::Kill(pids), _) => self.gauge.kill(&pids),
            (Effect::Exit, _) => self.exiting = true,
            (_, None) => {}
            (Effect::Open { set_by_turn }, Some(adapter)) => {
                adapter.session.open(&set_by_turn);
                self.inputs.extend(adapter.session.take_events().into_iter().map(Input::Agent));
            }
            (Effect::KeepFiles(files), Some(adapter)) => {
                self.store.keep(adapter.session.copies_to_keep(files));
            }
            (Effect::SetOptions(options), Some(adapter)) => {
                adapter.session.choose(options);
                self.inputs.extend(adapter.session.take_events().into_iter().map(Input::Agent));
            }
            (Effect::Prompt(assignment), Some(adapter)) => {
                self.enclosure.set_bound(self.machine.limits().memory);
                tracing::info!(turn = assignment.seq, "prompt sent");
                let Assignment { prompt, request, briefing, .. } = assignment;
                let prompt = prompt.unwrap_or_default();
                match request {
                    Some(request) => adapter.session.continue_with(prompt, request, &briefing),
                    None => adapter.session.prompt(&prompt, &briefing),
                }
            }
            (Effect::Steer { id, text }, Some(adapter)) => {
                adapter.session.steer(id, text);
                self.inputs.extend(adapter.session.take_events().into_iter().map(Input::Agent));
            }
            (Effect::Cancel, Some(adapter)) => adapter.session.cancel(),
            (Effect::Answer { ask, choice }, Some(adapter)) => {
                adapter.session.answer(ask, choice.as_deref());
            }
            (Effect::Fill { ask, filled }, Some(adapter)) => {
                adapter.session.fill(ask, filled.as_deref());
            }
            (Effect::LookForWork, Some(adapter)) => {
                let any = adapter.session.has_other_calls() || self.census.finds_tool();
                self.inputs.push_back(Input::FoundWork(any));
            }
            (Effect::CloseStdin, Some(adapter)) => adapter.close_stdin(),
        }
    }

    fn journal(&mut self, mut fact: Fact) {
        if let Fact::Ended(ended) = &mut fact
            && let Some(outcome) = &mut ended.outcome
        {
            let state = outcome.state().word();
            let cause = outcome.cause().word();
            tracing::info!(turn = ended.seq, state, cause, "turn ended");
            if let (State::Failed | State::SessionLost, Some(adapter)) =
                (outcome.state(), &mut self.adapter)
            {
                adapter.explain(outcome);
            }
        }
        if let (Fact::Opened(_) | Fact::Spent(_), Some(adapter)) = (&fact, &self.adapter) {
            self.store.keep_cost(&adapter.session.cost);
        }
        self.store.journal(fact);
    }

    /// The process's only reaper. Returns whether the tree is empty.
    #[allow(unsafe_code)]
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: it only writes to `status`. nix's wrapper loses a death by a real-time signal.
            match Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) }) {
                Ok(0) => return false,
                Ok(pid) => {
                    if let Some(adapter) = self.adapter.as_mut().filter(|a| a.pid == pid as u32) {
                        let status = ExitStatus::from_raw(status);
                        tracing::info!(%status, "adapter ended");
                        adapter.exited(self.clock.now(), status, &mut self.inputs);
                    }
                }
                Err(Errno::EINTR) => {}
                // Without a subreaper, having no children is no proof.
                Err(_) => return tree::descendants().is_empty(),
            }
        }
    }

    fn publish(&mut self, asked: bool) {
        let journal_bytes = self.store.journal_bytes();
        let mut new = Health { pid: std::process::id(), journal_bytes, ..self.machine.health() };
        if !self.stored && new.phase() == Phase::Idle {
            // A turn is not over before its end is in the journal.
            new.set_phase(Phase::Running);
        }
        let old = self.link.health.borrow().clone();
        let state = |health: &Health| {
            let Health { pulse, journal_bytes, phase, turn, background_processes, .. } = *health;
            let is_measured = health.footprint.is_some();
            let others =
                (health.served, health.only_waits, is_measured, health.storage_error.len());
            (pulse, journal_bytes, phase, turn, background_processes, others)
        };
        let urgent = asked || state(&new) != state(&old);
        let Health { elapsed, silence, last_activity_time, footprint, .. } = old;
        let has_moved = (new.last_activity_time, new.footprint) != (last_activity_time, footprint);
        let rest = Health { elapsed, silence, last_activity_time, footprint, ..new.clone() };
        let gap = match rest == old {
            true => has_moved.then_some(TIME_GAP),
            false => Some(ACTIVITY_GAP),
        };
        self.publish_by = gap.map(|gap| self.published_at + gap);
        let now = self.clock.now();
        if urgent || self.publish_by.is_some_and(|time| time <= now) {
            self.published_at = now;
            self.publish_by = None;
            self.link.health.send_replace(new);
        }
    }
}
