//! The one loop that changes anything: step the core, commit, and only then reply and act.

use std::fs::File;

use futures_util::future::OptionFuture;
use lane_shared::folder::has_left;
use lanes_core::{Command, Effect, Event, Reply, Stage, World, step};
use lanes_proto::Word;
use lanes_proto::v1::Environment;
use lanes_setup::home::Home;
use tokio::sync::mpsc;

use crate::chores::Chores;
use crate::configuration::Configuration;
use crate::engine::{Engine, Message, Observer, Reader};
use crate::error::Result;
use crate::lanes::{self, Lanes};
use crate::search::Search;
use crate::store::Store;
use crate::{clock, environments, room};

struct Driver {
    world: World,
    store: Store,
    storage_error: Option<String>,
    lanes: Lanes,
    chores: Chores,
    observers: Vec<Observer>,
    home: Home,
    /// The scheduler's lock, by which it knows its state folder.
    lock: File,
}

/// Opens the store, takes up its unfinished work and starts the loop. `observers` miss no step.
pub async fn start(
    home: Home,
    lock: File,
    configuration: Configuration,
    search: Search,
    observers: Vec<Observer>,
) -> anyhow::Result<Engine> {
    let store = Store::open(&home)?;
    let world = World::restore(store.unfinished()?, configuration.settings());
    lanes::clear_strays(&home, &world).await?;
    let (engine, messages) = Engine::new();
    let mut driver = Driver {
        world,
        store,
        storage_error: None,
        lanes: Lanes::new(engine.clone(), home.clone(), configuration),
        chores: Chores::new(engine.clone(), home.clone(), search),
        observers,
        home,
        lock,
    };
    // If it cannot be stored, that is logged, and what follows from it is tried again.
    let _ = driver.execute(Command::Start, None);
    environments::delete_strays(&driver.home, &driver.world);
    tokio::spawn(driver.run(messages));
    Ok(engine)
}

impl Driver {
    async fn run(mut self, mut messages: mpsc::Receiver<Message>) {
        loop {
            let deadline = OptionFuture::from(self.world.deadline().map(clock::until_uptime));
            let alarm = OptionFuture::from(self.world.alarm().map(clock::until_wall));
            tokio::select! {
                Some(message) = messages.recv() => self.handle(message),
                Some(()) = deadline => drop(self.execute(Command::Tick, None)),
                Some(()) = alarm => drop(self.execute(Command::Tick, None)),
                else => return,
            }
            // A long run of messages must not starve the calls and lanes that share this thread.
            tokio::task::yield_now().await;
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Execute(command, environment, reply) => {
                drop(reply.send(self.execute(command, environment.map(|it| *it))));
            }
            Message::Read(query) => query(&self.reader()),
            Message::Observe(observer) => self.observe(observer),
            Message::Purge(task, reply) => {
                drop(reply.send(self.store.purge(task).map_err(Into::into)))
            }
            Message::CheckFolder(reply) => {
                self.leave_if_displaced();
                drop(reply.send(Ok(())));
            }
        }
    }

    fn execute(&mut self, command: Command, environment: Option<Environment>) -> Result<Reply> {
        self.leave_if_displaced();
        let measure = || room::measure(&self.home);
        let step = step(&mut self.world, &self.store, command, clock::now(), measure)?;
        let needed = environment.filter(|it| step.world().uses_environment(environments::id(it)));
        let kept =
            needed.map_or(Ok(()), |environment| environments::keep(&self.home, &environment));
        let (reply, effects) = match kept.and_then(|()| self.store.save(step.world())) {
            Ok(wrote) => {
                self.storage_error.take_if(|_| wrote);
                let (reply, effects) = step.stored();
                (Ok(reply), effects)
            }
            Err(error) => {
                if self.storage_error.replace(format!("{error:#}")).is_none() {
                    tracing::error!(error = format!("{error:#}"), "cannot store changes");
                }
                let (reply, effects) = step.not_stored();
                (reply.ok_or(error.into()), effects)
            }
        };
        self.carry_out(effects);
        reply
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        let mut events = Vec::new();
        for effect in effects {
            match effect {
                Effect::Attend { lane, is_new, directions } => {
                    self.lanes.attend(&self.world, &self.store, lane, is_new, directions);
                }
                Effect::Direct(lane, directions) => {
                    self.lanes.direct(&self.world, &self.store, lane, directions);
                }
                Effect::Forget(lane) => self.lanes.forget(lane),
                Effect::Begin(chore) => self.chores.begin(chore),
                Effect::DeleteEnvironment(id) => environments::delete(&self.home, id),
                Effect::Announce(event) => events.push(event),
            }
        }
        events.iter().for_each(|event| self.log(event));
        self.announce(&events);
    }

    fn reader(&self) -> Reader<'_> {
        Reader {
            world: &self.world,
            store: &self.store,
            marks: self.lanes.marks(),
            storage_error: self.storage_error.as_deref(),
        }
    }

    fn observe(&mut self, mut observer: Observer) {
        if observer(&self.reader(), &[]) {
            self.observers.push(observer);
            // Those whose clients have left go at the next step, which may be long in coming.
            if self.observers.len().is_power_of_two() {
                self.announce(&[]);
            }
        }
    }

    fn announce(&mut self, events: &[Event]) {
        let mut observers = std::mem::take(&mut self.observers);
        observers.retain_mut(|observer| observer(&self.reader(), events));
        self.observers = observers;
    }

    fn log(&self, event: &Event) {
        match event {
            Event::Started(key) => {
                let lane = self.world.turns[*key].lane.map(|lane| lane.0);
                tracing::info!(task = %key.task, turn = key.seq, lane, "turn started");
            }
            Event::Ended(turn) => {
                let Stage::Ended { outcome, .. } = &turn.stage else { return };
                tracing::info!(
                    task = %turn.key.task,
                    turn = turn.key.seq,
                    lane = turn.lane.map(|lane| lane.0),
                    state = outcome.state.word(),
                    cause = outcome.cause.word(),
                    "turn ended"
                );
            }
            Event::Paused(scope) => {
                let reason = self.world.pauses.get(scope).map(|pause| pause.reason.wire().word());
                tracing::info!(harness = scope.harness, reason, "harness paused");
            }
            _ => {}
        }
    }

    /// With its state folder gone, nobody can see or stop this scheduler or its agents, and every
    /// path that it knows may be another's. So it ends them, and exits without closing anything.
    fn leave_if_displaced(&self) {
        if has_left(&self.lock, &self.home.lock()) {
            lane_shared::log::close();
            self.lanes.kill_all();
            eprintln!(
                "lanes: {} was deleted or moved, so Lanes stopped",
                self.home.state.display()
            );
            std::process::exit(1);
        }
    }
}
