//! One step: apply a command and all that follows from it, store that, and only then act on it.

use std::collections::BTreeSet;

use crate::command::{Caller, Command, Reply, Verb};
use crate::effect::{Effect, Event};
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::time::Now;
use crate::world::{Room, World};

/// How soon a step that could not be stored is tried again.
const RETRY: u64 = 1000;

/// A step that waits to be stored. It must end in [`Step::stored`] or [`Step::not_stored`].
#[must_use]
pub struct Step<'a> {
    world: &'a mut World,
    reply: Reply,
    /// What it stops must stop even if that cannot be stored.
    stops_regardless: bool,
    interrupt: Option<(TaskId, Option<u32>)>,
}

/// `measure` is called only if a task could get a new lane.
pub fn step<'a>(
    world: &'a mut World,
    history: &dyn History,
    command: Command,
    now: Now,
    measure: impl FnOnce() -> Room,
) -> Result<Step<'a>, Refusal> {
    world.now = now;
    let interrupt = match command {
        Command::Call(_, Verb::Interrupt { task, turn }) => Some((task, turn)),
        _ => None,
    };
    let stops_regardless = match &command {
        Command::Call(_, verb) => {
            matches!(verb, Verb::Interrupt { .. } | Verb::Close(_) | Verb::EndLanes { .. })
        }
        _ => true,
    };
    let unheeded = world.unstored_looks.iter().filter(|task| world.tasks.contains_key(task));
    world.looks_changed.extend(unheeded);
    for (task, turn) in world.unstored_interrupts.clone() {
        // It passed its checks on these very rows, since nothing has been stored without it.
        let _ = world.call(history, Caller::Person, Verb::Interrupt { task, turn });
    }
    match world.apply(history, command) {
        Ok(reply) => {
            world.advance(measure);
            Ok(Step { world, reply, stops_regardless, interrupt })
        }
        Err(refusal) => {
            world.roll_back();
            world.commit();
            Err(refusal)
        }
    }
}

impl Step<'_> {
    /// Its tables say which rows to store.
    pub fn world(&self) -> &World {
        self.world
    }

    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    pub fn stored(self) -> (Reply, Vec<Effect>) {
        self.world.unstored_interrupts.clear();
        self.world.unstored_looks.clear();
        let events = self.world.events();
        (self.reply, self.world.conclude(events))
    }

    /// Undoes it. There is a reply only for an interrupt, which takes effect all the same.
    pub fn not_stored(self) -> (Option<Reply>, Vec<Effect>) {
        let Self { world, reply, stops_regardless, interrupt, .. } = self;
        if stops_regardless {
            world.keep_stops();
        }
        world.unstored_interrupts.extend(interrupt.filter(|_| !reply.changed_nothing));
        world.unstored_looks.clone_from(&world.looks_changed);
        world.roll_back();
        world.resurvey();
        (world.deadline, world.alarm) = (Some(world.now.uptime + RETRY), None);
        let events = world.events();
        (interrupt.map(|_| reply), world.conclude(events))
    }
}

impl World {
    fn apply(&mut self, history: &dyn History, command: Command) -> Result<Reply, Refusal> {
        match command {
            Command::Call(caller, verb) => return self.call(history, caller, verb),
            Command::Start => self.take_up(),
            Command::Tick => {}
            Command::Configure(settings) => {
                self.settings = settings;
                self.line_changed = true;
            }
            Command::Heard { lane, health, journal } => {
                self.load_spenders(history, lane, &journal)?;
                self.heard(lane, *health, journal);
            }
            Command::Gone { lane, journal, sessions } => {
                self.load_spenders(history, lane, &journal)?;
                self.gone(lane, journal, sessions);
            }
            Command::NeverStarted { lane, obstacle } => self.never_started(lane, obstacle),
            Command::CanStart => self.obstacle = None,
            Command::ChoreDone { key, result } => self.chore_done(history, key, result)?,
        }
        Ok(Reply::default())
    }

    fn take_up(&mut self) {
        let with_chores = self.chores.keys().map(|key| key.task);
        self.looks_changed = self.tasks.keys().copied().chain(with_chores).collect();
        self.take_up_guests();
    }

    /// Does all that follows from the rows and the time.
    fn advance(&mut self, measure: impl FnOnce() -> Room) {
        (self.deadline, self.alarm) = (None, None);
        self.ask_again_for_secrets();
        self.watch_pauses();
        self.watch_lanes();
        self.allow_restarts();
        self.lapse_leases();
        self.reindex();
        self.expire_turns();
        self.hold_what_the_adapter_cannot_run();
        self.settle();
        while self.advance_landings() || self.fail_job_without_place() || self.fail_over_budget() {
            self.settle();
        }
        self.plan(measure);
        self.drop_idle_trials();
        self.update_attention();
    }

    fn events(&self) -> Vec<Event> {
        let mut changed = self.looks_changed.clone();
        let mut events = Vec::from_iter(self.line_changed.then_some(Event::LineChanged));
        if let Some((key, result)) = self.finished_chore.clone() {
            changed.insert(key.task);
            events.push(Event::ChoreEnded(key, Box::new(result)));
        }
        for (&key, was, is) in self.turns.changes() {
            let became = |test: fn(&Turn) -> bool| is.is_some_and(test) && !was.is_some_and(test);
            changed.insert(key.task);
            events.extend(became(Turn::is_active).then_some(Event::Started(key)));
            let ended = is.filter(|_| became(Turn::is_ended));
            events.extend(ended.map(|turn| Event::Ended(Box::new(turn.clone()))));
            events.extend(became(Turn::is_held).then_some(Event::Held(key)));
        }
        for (&id, was, is) in self.approvals.changes() {
            changed.extend(is.map(|approval| approval.turn.task));
            let is_new = was.is_none() && is.is_some_and(Approval::is_pending);
            events.extend(is_new.then_some(Event::Asked(id)));
        }
        changed.extend(self.lanes.changes().filter_map(|(_, was, is)| is.or(was)?.task));
        for (&id, was, is) in self.tasks.changes() {
            changed.insert(id);
            events.extend(is.is_none().then_some(Event::Removed(id)));
            let (Some(was), Some(is)) = (was, is) else { continue };
            let is_newly_over = was.excess().is_none() && is.excess().is_some();
            events.extend(is_newly_over.then_some(Event::OverBudget(Some(id))));
            if was.is_to_land() && !is.is_to_land() {
                events.push(Event::LandingEnded(id));
            } else if is.settled && !was.settled && self.was_being_checked(id) {
                events.push(Event::Checked(id));
            }
        }
        for (scope, was, is) in self.pauses.changes() {
            let is_new = is.is_some_and(|is| was.is_none_or(|was| was.reason < is.reason));
            events.extend(is_new.then(|| Event::Paused(scope.clone())));
        }
        let has_news = self.pauses.changes().next().is_some() || self.has_news_of_guests();
        events.extend(has_news.then_some(Event::StatusChanged));
        events.extend(self.spendings.iter().cloned().map(Event::Spent));
        events.extend(self.has_just_spent_the_day().then_some(Event::OverBudget(None)));
        for (&id, _, is) in self.listings.changes() {
            let answer = is.and_then(|state| state.answer.clone());
            events.extend(answer.map(|answer| Event::Listed(id, answer)));
        }
        changed.retain(|id| self.tasks.contains_key(id));
        events.extend(changed.into_iter().map(Event::Changed));
        events
    }

    /// Whether this step ended a check or a repair of the task.
    fn was_being_checked(&self, id: TaskId) -> bool {
        let mut turns = self.turns.changes().filter_map(|(_, was, _)| was);
        turns.any(|turn| {
            turn.key.task == id && matches!(turn.kind, TurnKind::Check | TurnKind::Repair)
        })
    }

    /// Ends the step, with what must now be done.
    fn conclude(&mut self, events: Vec<Event>) -> Vec<Effect> {
        let mut effects = self.direct_lanes();
        effects.extend(self.begin_chores());
        let listings = self.listings.values().filter_map(|state| state.listing.environment.file);
        let mut released: BTreeSet<_> = listings.collect();
        self.commit();
        released.append(&mut self.index.released);
        released.retain(|&environment| !self.uses_environment(environment));
        effects.extend(released.into_iter().map(Effect::DeleteEnvironment));
        effects.extend(events.into_iter().map(Effect::Announce));
        effects
    }
}
