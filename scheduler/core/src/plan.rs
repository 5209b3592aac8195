//! Gives lanes to waiting tasks, the longest waiting first.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::LaneState;

use super::wait::{Holder, Occupants};
use super::{Lane, LaneId, Millis, Stage, TaskId, TurnKey, Wait, World};

/// How many tasks at the front of the line are told who is in the way. Telling all of a long
/// line would change every one of them whenever any turn ends.
const TOLD: usize = 8;

/// What is still to be had, as one pass goes down the line.
struct Pass {
    /// Lanes without work that no task in this pass has spoken for, in the order they give way.
    spare: Vec<(LaneId, LaneState)>,
    /// For each harness, its lanes and the places it has been promised.
    adapters: BTreeMap<String, usize>,
    holds: BTreeMap<String, Holder>,
    /// Who occupies the lanes of one harness, or all lanes. Filled as asked for.
    occupants: BTreeMap<Option<String>, Occupants>,
    refused: usize,
}

impl World {
    pub(super) fn plan(&mut self, now: Millis) {
        let mut waits = BTreeMap::new();
        if !self.closing {
            let mut pass = self.survey();
            for key in self.line() {
                waits.extend(self.place(key, &mut pass, now).map(|wait| (key.task, wait)));
            }
        }
        let differs = |task: &&TaskId| waits.get(task) != self.waits.get(task);
        self.stirred.extend(waits.keys().chain(self.waits.keys()).filter(differs));
        self.waits = waits;
    }

    /// The next turn of each task that has none active.
    fn line(&self) -> Vec<TurnKey> {
        let active: BTreeSet<_> =
            self.lanes.values().filter_map(|lane| Some(self.lane_turn(lane)?.key.task)).collect();
        let waiting =
            self.tasks.values().filter(|task| !task.settled && !active.contains(&task.id));
        let mut line: Vec<_> =
            waiting.filter_map(|task| Some((task.ticket, self.next_turn(task)?.key))).collect();
        line.sort_unstable();
        line.into_iter().map(|(_, key)| key).collect()
    }

    fn survey(&self) -> Pass {
        let (mut spare, mut adapters) = (Vec::new(), BTreeMap::new());
        for lane in self.lanes.values() {
            *adapters.entry(lane.harness.clone()).or_default() += 1;
            let state = self.lane_state(lane);
            let order = [LaneState::Stopping, LaneState::Warm, LaneState::Background];
            if let Some(rank) = order.iter().position(|&spare| spare == state) {
                spare.push((rank, self.idle_since(lane), lane.id, state));
            }
        }
        spare.sort_unstable();
        let spare = spare.into_iter().map(|(_, _, lane, state)| (lane, state)).collect();
        Pass { spare, adapters, holds: self.holds(), occupants: BTreeMap::new(), refused: 0 }
    }

    /// Who holds each checkout that is held.
    pub(super) fn holds(&self) -> BTreeMap<String, Holder> {
        let at_work = self.lanes.values().filter(|lane| self.is_at_work(lane));
        let tasks = at_work.filter_map(|lane| {
            Some((self.tasks[lane.task].hold()?.to_owned(), Holder::Task(lane.task)))
        });
        let leases = self.guests.values().filter(|guest| guest.lease);
        tasks
            .chain(
                leases.map(|guest| (guest.project.clone(), Holder::Guest(guest.session.clone()))),
            )
            .collect()
    }

    /// Starts the turn, or says what it waits for.
    fn place(&mut self, key: TurnKey, pass: &mut Pass, now: Millis) -> Option<Wait> {
        match self.turns[key].stage.clone() {
            Stage::Gated(approval) => return Some(Wait::Gate(approval)),
            Stage::Queued { not_before } if !self.has_come(not_before, now) => {
                return Some(Wait::Retry);
            }
            _ => {}
        }
        let task = &self.tasks[key.task];
        if !task.awaiting.is_empty() {
            return Some(Wait::After);
        }
        let holder = task.hold().and_then(|root| pass.holds.get(root));
        if let Some(holder) = holder.filter(|&holder| *holder != Holder::Task(key.task)) {
            return Some(Wait::Checkout(holder.clone()));
        }
        let wait = match task.lane {
            Some(lane) => self.reuse(key, lane, pass, now),
            None => self.make_room(key, pass, now),
        };
        if matches!(wait, None | Some(Wait::Vacating | Wait::Reloading)) {
            pass.holds.extend(
                self.tasks[key.task].hold().map(|root| (root.to_owned(), Holder::Task(key.task))),
            );
        }
        wait
    }

    fn reuse(&mut self, key: TurnKey, id: LaneId, pass: &mut Pass, now: Millis) -> Option<Wait> {
        let lane = &self.lanes[id];
        let Some((_, state)) = pass.spare.extract_if(.., |spare| spare.0 == id).next() else {
            return Some(match self.lane_state(lane) {
                // A task that waited longer has taken the place.
                LaneState::Stopping => self.crowded(None, pass),
                _ => Wait::Agent,
            });
        };
        let task = &self.tasks[key.task];
        let outdated = (lane.environment, lane.limits) != (task.environment, task.limits);
        match state {
            LaneState::Stopping => Some(Wait::Reloading),
            LaneState::Warm if outdated && !lane.is_irreplaceable() => {
                self.retire(id);
                Some(Wait::Reloading)
            }
            _ => {
                self.start(key, id, now);
                None
            }
        }
    }

    fn make_room(&mut self, key: TurnKey, pass: &mut Pass, now: Millis) -> Option<Wait> {
        let task = &self.tasks[key.task];
        let (harness, since) = (task.spec.harness.clone(), task.waiting_since);
        let at_limit =
            pass.adapters.get(&harness).copied().unwrap_or(0) >= self.harness_limit(&harness);
        if !at_limit && self.lanes.len() < self.settings.cap {
            *pass.adapters.entry(harness).or_default() += 1;
            let lane = self.open_lane(key, now);
            self.start(key, lane, now);
            pass.occupants.clear();
            return None;
        }
        let victim = pass.spare.iter().position(|&(id, state)| {
            let lane = &self.lanes[id];
            match state {
                _ if at_limit && lane.harness != harness => false,
                LaneState::Stopping => true,
                _ if lane.is_irreplaceable() => false,
                LaneState::Background => self.has_come(since + lane.limits.background, now),
                _ => true,
            }
        });
        let Some(index) = victim else {
            return Some(self.crowded(at_limit.then_some(harness), pass));
        };
        let (victim, _) = pass.spare.remove(index);
        if self.lanes[victim].harness != harness {
            *pass.adapters.entry(harness).or_default() += 1;
        }
        self.retire(victim);
        Some(Wait::Vacating)
    }

    fn crowded(&self, harness: Option<String>, pass: &mut Pass) -> Wait {
        let by_harness = harness.is_some();
        let occupants = pass
            .occupants
            .entry(harness)
            .or_insert_with_key(|harness| self.occupants(harness.as_deref()));
        pass.refused += 1;
        let tasks = if pass.refused <= TOLD { occupants.tasks.clone() } else { Vec::new() };
        let occupants = Occupants { tasks, approval: occupants.approval };
        if by_harness { Wait::Harness(occupants) } else { Wait::Lane(occupants) }
    }

    pub fn harness_limit(&self, harness: &str) -> usize {
        self.settings.harness_limits.get(harness).copied().unwrap_or(1)
    }

    fn open_lane(&mut self, key: TurnKey, now: Millis) -> LaneId {
        self.counters.lane += 1;
        let id = LaneId(self.counters.lane);
        let task = self.tasks.edit(key.task);
        task.lane = Some(id);
        let lane = Lane {
            id,
            task: key.task,
            harness: task.spec.harness.clone(),
            first_turn: key.seq,
            limits: task.limits,
            environment: task.environment,
            protocol: WORKER_PROTOCOL,
            cursor: 0,
            agent: None,
            stopping: false,
            idle_since: now,
        };
        self.lanes.insert(id, lane);
        // Its first pulse is due like any other.
        self.watch_pulse(id, now);
        id
    }

    fn start(&mut self, key: TurnKey, lane: LaneId, now: Millis) {
        let turn = self.turns.edit(key);
        turn.stage = Stage::Active { delivered: false, halt: None };
        (turn.lane, turn.started) = (Some(lane), Some(now));
        self.tasks.edit(key.task).updated = now;
    }
}
