//! Gives lanes to waiting tasks, the longest waiting first. It looks at each lane, and at no more
//! of the line than could get one.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::v1::LaneState;
use lanes_proto::{Timeout, WORKER_PROTOCOL};

use super::admission::Admission;
use crate::command::ListingId;
use crate::rows::*;
use crate::world::{Contested, Holder, ListingFailure, Position, Room, Survey, Wait, World};

/// How many tasks at the front of the line hear who is in the way.
const FRONT: usize = 8;

impl World {
    pub(crate) fn plan(&mut self, measure: impl FnOnce() -> Room) {
        let mut measure = Some(measure);
        if self.has_line() {
            self.read_room(&mut measure);
        }
        let mut survey = self.take_stock();
        for id in self.listings.keys().copied().collect::<Vec<_>>() {
            self.place_listing(id, &mut survey);
        }
        let mut contenders = self.first_contenders();
        while let Some(position @ (_, id)) = contenders.pop_first() {
            let task = &self.tasks[id];
            let Some(turn) = self.next_turn(task) else { continue };
            let key = turn.key;
            let admission = self.admit(task, turn, self.waiting_since(id), &survey);
            // Where one finds no place, those of its route behind it find none either.
            let leaves_hope = match &admission {
                Admission::Wait(wait) => matches!(wait, Wait::Checkout { .. } | Wait::Agent),
                _ => true,
            };
            if task.lane_for(turn).is_none() && leaves_hope {
                contenders.extend(self.index.line.behind(&task.route_for(turn), position));
            }
            if let Some(wait) = self.carry_out(admission, key, &mut survey) {
                survey.waits.insert(id, wait);
            }
        }
        self.reindex();
        self.look_ahead(&mut survey, &mut measure);
        self.await_patient_lanes(&survey);
        self.await_room(&survey);
        self.publish(survey);
    }

    /// After a step was undone: says what each turn waits for, and starts none.
    pub(crate) fn resurvey(&mut self) {
        self.publish(self.take_stock());
    }

    fn take_stock(&self) -> Survey {
        let order = [LaneState::Stopping, LaneState::Warm, LaneState::Background];
        let mut adapters = BTreeMap::new();
        let mut spare = Vec::new();
        for lane in self.lanes.values() {
            *adapters.entry(lane.harness.clone()).or_default() += 1;
            let is_parking = self.lane_turn(lane).is_some_and(Turn::is_parking);
            let state = match self.lane_state(lane) {
                _ if is_parking => LaneState::Stopping,
                LaneState::Starting if lane.ahead.is_some() => LaneState::Warm,
                state => state,
            };
            let may_park = self.parks_at(lane).is_some_and(|time| time <= self.now.wall);
            let rank = order.iter().position(|&spare| spare == state);
            if let Some(rank) = rank.or(may_park.then_some(order.len())) {
                let idle_since = self.vitals.get(&lane.id).map(|vitals| vitals.phase_began);
                spare.push((rank, idle_since, lane.id, state));
            }
        }
        spare.sort_unstable();
        let spare = spare.into_iter().map(|(_, _, lane, state)| (lane, state)).collect();
        let mut survey = Survey { spare, adapters, holds: self.holds(), ..Survey::default() };
        if self.has_line() {
            self.weigh_lanes(&mut survey);
        }
        survey
    }

    /// The tasks that have a lane or a checkout and no active turn, and the first in line for each route.
    fn first_contenders(&self) -> BTreeSet<Position> {
        let owners = self.lanes.values().filter_map(|lane| lane.task);
        let owners = owners.chain(self.index.checkouts.keys().copied());
        let tasks = owners.filter(|&id| self.active_turn(id).is_none()).map(|id| &self.tasks[id]);
        let heads = self.index.line.heads().map(|(_, position)| position);
        tasks.map(|task| (task.ticket, task.id)).chain(heads).collect()
    }

    /// Starts the turn or makes way for it. Returns what it still waits for.
    fn carry_out(
        &mut self,
        admission: Admission,
        key: TurnKey,
        survey: &mut Survey,
    ) -> Option<Wait> {
        let task = &self.tasks[key.task];
        let harness = task.harness_for(&self.turns[key]).to_owned();
        if let Some(root) = task.hold().filter(|_| !matches!(admission, Admission::Wait(_))) {
            survey.holds.insert(root.to_owned(), Holder::Task(key.task));
        }
        self.reserve(&admission, &harness, survey);
        match admission {
            Admission::Reuse(lane) => self.start(key, lane),
            Admission::Open => {
                let limits = self.tasks[key.task].limits.clone();
                let lane = self.open_lane(harness, limits, self.turns[key].environment, Some(key));
                self.give_ports(key.task);
                self.start(key, lane);
            }
            Admission::Replace(lane) => {
                self.note_replacement(lane, key);
                self.retire(lane);
                return Some(Wait::Reloading);
            }
            Admission::Displace(lane) => {
                self.make_way(lane);
                return Some(Wait::Vacating);
            }
            Admission::Wait(wait) => return Some(wait),
        }
        None
    }

    /// Takes what was granted out of what is still to be had.
    fn reserve(&self, admission: &Admission, harness: &str, survey: &mut Survey) {
        let taken = match *admission {
            Admission::Reuse(lane) | Admission::Replace(lane) | Admission::Displace(lane) => {
                Some(lane)
            }
            Admission::Open => None,
            Admission::Wait(_) => return,
        };
        survey.is_busy = true;
        if matches!(admission, Admission::Open | Admission::Displace(_)) {
            survey.promised += self.expected_of(harness);
        }
        survey.spare.retain(|&(lane, _)| Some(lane) != taken);
        if taken.is_none_or(|lane| self.lanes[lane].harness != harness) {
            *survey.adapters.entry(harness.to_owned()).or_default() += 1;
        }
    }

    /// A listing takes a place that is free or idle, and waits neither for another nor for room.
    fn place_listing(&mut self, id: ListingId, survey: &mut Survey) {
        let state = &self.listings[id];
        if state.lane.is_some() || state.answer.is_some() {
            return;
        }
        let listing = state.listing.clone();
        let admission = match self.closing {
            true => Admission::Wait(Wait::Shutdown),
            false => self.find_place(&listing.harness, self.now.uptime, survey),
        };
        self.reserve(&admission, &listing.harness, survey);
        match admission {
            Admission::Open => {
                let lane =
                    self.open_lane(listing.harness, listing.limits, listing.environment, None);
                self.listings.edit(id).lane = Some(lane);
            }
            Admission::Displace(lane) => self.make_way(lane),
            refused => {
                self.listings.edit(id).answer = Some(Err(ListingFailure::NoPlace(refused.wait())));
            }
        }
    }

    pub(crate) fn open_lane(
        &mut self,
        harness: String,
        limits: Limits,
        environment: EnvironmentRef,
        turn: Option<TurnKey>,
    ) -> LaneId {
        self.counters.lane += 1;
        let id = LaneId(self.counters.lane);
        let lane = Lane {
            id,
            task: turn.map(|key| key.task),
            harness,
            first_turn: turn.map_or(1, |key| key.seq),
            ahead: None,
            limits,
            environment,
            protocol: WORKER_PROTOCOL,
            abilities: BTreeSet::new(),
            cursor: 0,
            agent: None,
            stopping: false,
        };
        self.lanes.insert(id, lane);
        self.vitals.entry(id).or_default().opened = Some(self.now.uptime);
        // Its first pulse is due like any other.
        self.watch_pulse(id);
        id
    }

    fn start(&mut self, key: TurnKey, lane: LaneId) {
        let turn = self.turns.edit(key);
        turn.stage = Stage::Active { delivered: false, halt: None };
        turn.lane = Some(lane);
        turn.started = Some(self.now.wall);
        let environment = turn.environment;
        let is_job = turn.is_job();
        let task = self.tasks.edit(key.task);
        task.updated = self.now.wall;
        task.reload = None;
        if self.lanes[lane].limits.memory != task.limits.memory {
            self.lanes.edit(lane).limits.memory = task.limits.memory;
        }
        if self.lanes[lane].ahead.is_some() {
            self.lanes.edit(lane).ahead = None;
            // Most of what it will take is still to come.
            self.vitals.entry(lane).or_default().opened = Some(self.now.uptime);
        }
        if is_job {
            task.job_lane = Some(lane);
        } else {
            task.lane = Some(lane);
            task.environment = environment;
            // However it ends is news, though it read the same while this turn was held.
            task.settled_as.take_if(|ending| ending.seq == key.seq);
        }
        self.begin_trials(key);
        self.ready_files(key);
    }

    fn note_replacement(&mut self, lane: LaneId, key: TurnKey) {
        if self.lane_state(&self.lanes[lane]) != LaneState::Background {
            return;
        }
        let names = self.health(lane).map(|health| health.background_names.join(", "));
        let names = names.filter(|names| !names.is_empty());
        let note = format!(
            "Turn {} came with another environment, so the adapter was replaced. That ended {}",
            key.seq,
            names.as_deref().unwrap_or("its background processes"),
        );
        self.tasks.edit(key.task).note(note, self.now.wall);
    }

    /// Asks for a step when the first in line has waited long enough for a background process, or
    /// a turn in its way for a person.
    fn await_patient_lanes(&mut self, survey: &Survey) {
        let has_queue = !survey.waits.is_empty();
        let parkings = self.lanes.values().filter(|_| has_queue).filter_map(|it| self.parks_at(it));
        for time in parkings.collect::<Vec<_>>() {
            self.has_struck(time);
        }
        let background = survey.spare.iter().filter(|(_, state)| *state == LaneState::Background);
        for &(lane, _) in background {
            let patience = self.lanes[lane].limits.of(Timeout::Background);
            for &task in survey.waits.keys() {
                if let Some(&joined) = self.index.joined.get(&task) {
                    self.has_come(joined + patience);
                }
            }
        }
    }

    /// Completes the survey with what those in line wait for, and marks whose wait has changed.
    fn publish(&mut self, mut survey: Survey) {
        let line = &self.index.line;
        for task in line.tasks().take(FRONT).map(|id| &self.tasks[id]) {
            if let Some(turn) =
                self.next_turn(task).filter(|_| !survey.waits.contains_key(&task.id))
            {
                let wait = self.wait_behind(task, turn, &survey);
                survey.waits.insert(task.id, wait);
            }
        }
        for (route, _) in line.heads() {
            let place = || self.find_room(&route.harness, self.now.uptime, &survey).wait();
            let wait = self.route_wait(route).unwrap_or_else(place).without_names();
            survey.crowds.insert(Contested::Route(route.clone()), wait);
        }
        for (root, holder) in &survey.holds {
            let is_in_line =
                matches!(holder, Holder::Task(task) if self.index.joined.contains_key(task));
            if line.waiting_for(root) > usize::from(is_in_line) {
                survey.crowds.insert(Contested::Checkout(root.clone()), self.checkout_wait(holder));
            }
        }
        let before = &self.survey;
        let differs = |task: &&TaskId| survey.waits.get(task) != before.waits.get(task);
        self.looks_changed.extend(survey.waits.keys().chain(before.waits.keys()).filter(differs));
        let has_crowd = line.tasks().nth(FRONT).is_some();
        self.line_changed |= has_crowd && survey.crowds != before.crowds;
        self.survey = survey;
    }
}
