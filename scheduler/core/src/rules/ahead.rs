//! Opens a task's lane ahead of its prompt, so that the turn finds its adapter running.
//!
//! Such a lane takes only what no other turn wants, and is otherwise a warm one. Whatever goes wrong
//! in it only ends it, and is left for the turn to meet in a lane of its own.

use std::collections::BTreeSet;

use lanes_proto::Timeout;
use lanes_proto::v1::LaneState;

use super::admission::Admission;
use crate::rows::*;
use crate::world::{Holder, Room, Survey, Wait, World};

impl World {
    /// A person who stops a turn most likely has another prompt for it.
    pub(crate) fn expect_prompt(&mut self, id: TaskId) {
        let task = &self.tasks[id];
        let stopped = self.turns_of(id).find(|turn| turn.is_active());
        let lane = stopped.and_then(|turn| self.lanes.get(&turn.lane?));
        let can_reload = lane.and_then(|it| it.agent.as_ref()).is_some_and(|it| it.reloadable);
        // Nothing will tell whether opening it writes.
        let is_too_soon = !task.has_history && self.has_chore(id, ChoreKind::Look);
        if let Some(turn) =
            stopped.filter(|_| can_reload && !is_too_soon && !task.spec.runs_commands)
        {
            self.tasks.edit(id).reload = Some(turn.environment);
        }
    }

    /// Finds out whether opening the session has changed files. If that happened outside a turn,
    /// an undo would take it for somebody else's work, and refuse.
    pub(crate) fn look_after_opening(&mut self, key: TurnKey) {
        if self.turns[key].tree.is_some() && !self.tasks[key.task].spec.runs_commands {
            self.add_chore(Chore { task: key.task, work: Work::Look, environment: None });
        }
    }

    /// Comes after every turn that could start has.
    pub(crate) fn look_ahead(
        &mut self,
        survey: &mut Survey,
        measure: &mut Option<impl FnOnce() -> Room>,
    ) {
        self.end_loads_in_the_way(survey);
        for id in self.touched_tasks() {
            let is_over = |task: &&Task| task.lane.is_none() && self.active_turn(id).is_none();
            let Some(environment) = self.tasks.get(&id).filter(is_over).and_then(|it| it.reload)
            else {
                continue;
            };
            self.tasks.edit(id).reload = None;
            if self.may_load_ahead(&self.tasks[id], survey) {
                self.open_ahead(id, Ahead::Session, environment, survey, measure);
            }
        }
        match self.turn_to_anticipate(survey) {
            Some((_, Admission::Displace(lane))) => {
                survey.spare.retain(|&(spare, _)| spare != lane);
                survey.spare.insert(0, (lane, LaneState::Stopping));
                self.retire(lane);
            }
            Some((key, _)) => {
                self.turns.edit(key).was_anticipated = true;
                let environment = self.turns[key].environment;
                self.open_ahead(key.task, Ahead::Adapter, environment, survey, measure);
            }
            None => {}
        }
        self.reindex();
    }

    fn may_load_ahead(&self, task: &Task, survey: &Survey) -> bool {
        task.last.is_some_and(|last| last.cause == Cause::User)
            && task.session.is_some()
            && !task.opening_writes
            && !task.closed
            && task.settled
            && self.chores_of(task.id).next().is_none()
            && !self.is_wanted(task, survey)
    }

    /// The first queued turn that has only another task's work between it and its start, and its
    /// place. There is none while a lane opens a session, which another adapter would slow down.
    fn turn_to_anticipate(&self, survey: &Survey) -> Option<(TurnKey, Admission)> {
        let is_starting = |lane: &Lane| self.lane_state(lane) == LaneState::Starting;
        let is_full = self.lanes.len() >= self.settings.cap && survey.spare.is_empty();
        if is_full || self.lanes.values().any(is_starting) {
            return None;
        }
        let for_checkout = survey.waits.iter().filter_map(|(&id, wait)| match wait {
            Wait::Checkout { holder: Holder::Task(_), .. } => Some((self.tasks[id].ticket, id)),
            _ => None,
        });
        let followers = self.tasks_at_work().filter_map(|task| self.index.follower(task.id));
        let line: BTreeSet<_> = for_checkout.chain(followers).collect();
        let mut checkouts = BTreeSet::new();
        let tasks = line.into_iter().map(|(_, id)| &self.tasks[id]);
        let next = tasks.filter(|task| task.hold().is_none_or(|root| checkouts.insert(root)));
        let turns = next.filter_map(|task| Some((task, self.next_turn(task)?)));
        let mut ready = turns.filter(|(task, turn)| {
            turn.stage == Stage::Queued
                && !turn.was_anticipated
                && !turn.is_job()
                && !task.has_lane()
                && !task.is_landing()
                && task.workspace == Workspace::Ready
                && self.chores_of(task.id).next().is_none()
                && self.settings.early_starters.contains(&task.spec.harness)
        });
        ready.find_map(|(task, turn)| {
            Some((turn.key, self.place_ahead(task, turn.environment, survey)?))
        })
    }

    /// A place that is free, or that of the lane which would give way to the turn anyway, if that
    /// is only being kept warm.
    fn place_ahead(
        &self,
        task: &Task,
        environment: EnvironmentRef,
        survey: &Survey,
    ) -> Option<Admission> {
        let is_short = |wait: &Wait| matches!(wait, Wait::Memory | Wait::Disk | Wait::Vacating);
        let is_only_warm = |lane: &Lane| {
            self.lane_state(lane) == LaneState::Warm
                && lane.ahead.is_none()
                && lane.task.and_then(|id| self.tasks.get(&id)).is_some_and(|task| task.settled)
        };
        let may = !self.closing
            && task.limits.of(Timeout::Warm) > 0
            && self.route_wait(&task.route(environment)).is_none()
            && !survey.waits.values().any(is_short);
        let place = may.then(|| self.find_place(&task.spec.harness, self.now.uptime, survey));
        place.filter(|place| match *place {
            Admission::Displace(lane) => is_only_warm(&self.lanes[lane]),
            _ => *place == Admission::Open,
        })
    }

    fn open_ahead(
        &mut self,
        id: TaskId,
        ahead: Ahead,
        environment: EnvironmentRef,
        survey: &mut Survey,
        measure: &mut Option<impl FnOnce() -> Room>,
    ) {
        let task = &self.tasks[id];
        if self.place_ahead(task, environment, survey) != Some(Admission::Open) {
            return;
        }
        let (harness, limits) = (task.spec.harness.clone(), task.limits.clone());
        self.read_room(measure);
        let mut weighed = Survey::default();
        self.weigh_lanes(&mut weighed);
        if self.shortage_given(&harness, &weighed).is_some() {
            return;
        }
        *survey.adapters.entry(harness.clone()).or_default() += 1;
        let lane = self.open_lane(harness, limits, environment, None);
        let row = self.lanes.edit(lane);
        (row.task, row.first_turn, row.ahead) = (Some(id), 0, Some(ahead));
        self.give_ports(id);
        self.tasks.edit(id).lane = Some(lane);
    }

    /// A turn's adapter starts while its files are recorded. If that fails, the next try shows why.
    pub(crate) fn starts_beside_snapshot(&self, lane: &Lane, turn: &Turn) -> bool {
        lane.agent.is_none()
            && turn.tries == 0
            && self.settings.early_starters.contains(&lane.harness)
            && !self.has_chore(turn.key.task, ChoreKind::PrepareWorktree)
    }

    /// A load runs the harness's hooks, which may write. So it needs its checkout to itself, but
    /// does not hold it: whoever takes that ends the lane.
    fn end_loads_in_the_way(&mut self, survey: &Survey) {
        let loads = self
            .loads_ahead()
            .filter(|(lane, task)| !lane.stopping && self.is_wanted(task, survey));
        for lane in loads.map(|(lane, _)| lane.id).collect::<Vec<_>>() {
            self.retire(lane);
        }
    }

    /// The tasks whose files git must leave alone until such a lane is gone. One that stops work
    /// meanwhile may still have a chore.
    pub(crate) fn waiting_for_loads(&self) -> BTreeSet<TaskId> {
        let roots = self.loads_ahead().filter_map(|(_, task)| task.spec.root.as_ref());
        let waiting = self.put_off.iter().filter_map(|id| self.tasks.get(id));
        let all_in = |root| {
            let still = waiting.clone().filter(move |task| task.spec.root.as_ref() == Some(root));
            self.users_of(root).chain(still.map(|task| task.id))
        };
        roots.flat_map(all_in).collect()
    }

    fn loads_ahead(&self) -> impl Iterator<Item = (&Lane, &Task)> {
        let lanes = self.lanes.values().filter(|lane| lane.loads_ahead());
        lanes.filter_map(|lane| Some((lane, self.tasks.get(&lane.task?)?)))
    }

    /// Whether anyone has, or has been promised, the task's checkout.
    fn is_wanted(&self, task: &Task, survey: &Survey) -> bool {
        let is_taken = |root| survey.holds.contains_key(root) || self.users_of(root).count() > 0;
        task.spec.root.as_ref().is_some_and(is_taken)
    }

    /// The tasks that are at work in a checkout, whether they hold it or share it.
    fn users_of(&self, root: &String) -> impl Iterator<Item = TaskId> {
        let in_lanes = self.tasks_at_work().filter(move |it| it.spec.root.as_ref() == Some(root));
        let laneless = self.index.checkouts.iter().filter(move |(_, roots)| roots.contains(root));
        in_lanes.map(|task| task.id).chain(laneless.map(|(&task, _)| task))
    }
}
