//! Whether a turn may start now, or else what it waits for. Nothing here changes anything.

use lanes_proto::Timeout;
use lanes_proto::v1::LaneState;

use crate::rows::*;
use crate::time::Uptime;
use crate::world::{Holder, Occupants, Shortage, Survey, Wait, World};

/// How many of the tasks in the way are known by name.
const NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Admission {
    /// In the task's own lane.
    Reuse(LaneId),
    /// In a new lane.
    Open,
    /// In a new lane, once the task's own has ended.
    Replace(LaneId),
    /// In a new lane, once this one, which is idle or can be parked, has ended.
    Displace(LaneId),
    Wait(Wait),
}

impl World {
    /// Decides on a task's next turn, which has waited since then, given what is still to be had.
    pub(crate) fn admit(
        &self,
        task: &Task,
        turn: &Turn,
        since: Uptime,
        survey: &Survey,
    ) -> Admission {
        if self.closing {
            return Admission::Wait(Wait::Shutdown);
        }
        if let Some(wait) = self.own_wait(task, turn) {
            return Admission::Wait(wait);
        }
        if let Some(wait) = self.route_wait(&task.route_for(turn)) {
            return Admission::Wait(wait);
        }
        // A check would judge files that are still being written.
        if turn.is_job() && task.lane.is_some_and(|lane| self.is_at_work(&self.lanes[lane])) {
            return Admission::Wait(Wait::Agent);
        }
        let holder = task.hold().and_then(|root| survey.holds.get(root));
        if let Some(holder) = holder.filter(|&holder| *holder != Holder::Task(task.id)) {
            return Admission::Wait(self.checkout_wait(holder));
        }
        match task.lane_for(turn) {
            Some(lane) => self.admit_to_own_lane(task, turn, &self.lanes[lane], survey),
            None => self.find_room(task.harness_for(turn), since, survey),
        }
    }

    fn admit_to_own_lane(
        &self,
        task: &Task,
        turn: &Turn,
        lane: &Lane,
        survey: &Survey,
    ) -> Admission {
        let Some(&(_, state)) = survey.spare.iter().find(|(spare, _)| *spare == lane.id) else {
            return Admission::Wait(match self.lane_state(lane) {
                // A task that waited longer has taken the place.
                LaneState::Stopping => Wait::Lane(self.occupants(None)),
                _ => Wait::Agent,
            });
        };
        let may_differ = lane.environment.fingerprint != turn.environment.fingerprint;
        let is_outdated = match state {
            LaneState::Stopping => true,
            _ if lane.is_irreplaceable() => false,
            _ if !turn.options.is_empty() && !lane.abilities.contains(&Ability::Conversation) => {
                true
            }
            LaneState::Warm => may_differ || lane.limits != task.limits,
            // A background process is ended only for what a turn was expressly sent with.
            _ => lane.has_other_environment(turn.environment) && turn.is_instruction(),
        };
        match is_outdated {
            true => Admission::Replace(lane.id),
            false => Admission::Reuse(lane.id),
        }
    }

    /// A place for a new lane of this harness that the machine can bear, for work that has waited
    /// since then. While it is short of room, lanes run one at a time.
    pub(crate) fn find_room(&self, harness: &str, since: Uptime, survey: &Survey) -> Admission {
        let place = self.find_place(harness, since, survey);
        let is_free = place == Admission::Open;
        let Some(shortage) = is_free.then(|| self.shortage_given(harness, survey)).flatten() else {
            return place;
        };
        match (self.first_to_give_way(None, since, survey), shortage) {
            (Some(lane), _) => Admission::Displace(lane),
            _ if !survey.is_busy => Admission::Open,
            (_, Shortage::Memory { .. }) => Admission::Wait(Wait::Memory),
            (_, Shortage::Disk { .. }) => Admission::Wait(Wait::Disk),
        }
    }

    /// The same by the cap and the harness's limit alone.
    pub(crate) fn find_place(&self, harness: &str, since: Uptime, survey: &Survey) -> Admission {
        if let Some(obstacle) = &self.obstacle {
            return Admission::Wait(Wait::Obstacle(obstacle.clone()));
        }
        let adapters = survey.adapters.get(harness).copied().unwrap_or(0);
        let at_limit = adapters >= self.harness_limit(harness);
        if !at_limit && self.lanes.len() < self.settings.cap {
            return Admission::Open;
        }
        match self.first_to_give_way(at_limit.then_some(harness), since, survey) {
            Some(lane) => Admission::Displace(lane),
            None if at_limit => Admission::Wait(Wait::Harness(self.occupants(Some(harness)))),
            None => Admission::Wait(Wait::Lane(self.occupants(None))),
        }
    }

    /// Of the lanes of one harness, or of all.
    fn first_to_give_way(
        &self,
        harness: Option<&str>,
        since: Uptime,
        survey: &Survey,
    ) -> Option<LaneId> {
        let gives_way = |&&(id, state): &&(LaneId, LaneState)| {
            let lane = &self.lanes[id];
            match state {
                _ if harness.is_some_and(|harness| lane.harness != harness) => false,
                LaneState::Stopping => true,
                _ if lane.is_irreplaceable() => false,
                LaneState::Background => {
                    since + lane.limits.of(Timeout::Background) <= self.now.uptime
                }
                _ => true,
            }
        };
        survey.spare.iter().find(gives_way).map(|&(lane, _)| lane)
    }

    pub(crate) fn waiting_since(&self, task: TaskId) -> Uptime {
        self.index.joined.get(&task).copied().unwrap_or(self.now.uptime)
    }

    pub(crate) fn checkout_wait(&self, holder: &Holder) -> Wait {
        let approval = match holder {
            Holder::Task(task) => self.pending(*task).next().map(|approval| approval.id),
            Holder::Guest(_) => None,
        };
        Wait::Checkout { holder: holder.clone(), approval }
    }

    /// Who has the lanes of one harness, or all lanes.
    fn occupants(&self, harness: Option<&str>) -> Occupants {
        let counts = |lane: &Lane| harness.is_none_or(|harness| lane.harness == harness);
        let mut pending = self.approvals.values().filter(|approval| approval.is_pending());
        let approval = pending.find(|approval| {
            approval.lane().and_then(|lane| self.lanes.get(&lane)).is_some_and(counts)
        });
        let tasks = self.lanes.values().filter(|lane| counts(lane)).filter_map(|lane| lane.task);
        Occupants { approval: approval.map(|it| it.id), tasks: tasks.take(NAMED).collect() }
    }

    /// What a turn waits for that planning did not get to. Only the patience of those ahead counts.
    pub(crate) fn wait_behind(&self, task: &Task, turn: &Turn, survey: &Survey) -> Wait {
        self.admit(task, turn, self.now.uptime, survey).wait()
    }

    /// What a queued turn waits for.
    pub fn wait(&self, task: &Task, turn: &Turn) -> Wait {
        if let Stage::Held { reason } = &turn.stage {
            return Wait::Held(reason.clone());
        }
        let ahead = self.active_turn(task.id).or(self.next_turn(task));
        if let Some(ahead) = ahead.filter(|ahead| ahead.key != turn.key) {
            match ahead.is_queued().then(|| self.wait(task, ahead)) {
                Some(wait @ (Wait::Paused(_) | Wait::Tomorrow(_))) => return wait,
                Some(wait) if ahead.is_job() => return wait,
                _ => {}
            }
            let approval = self.pending(task.id).next().map(|approval| approval.id);
            return Wait::Turn { seq: ahead.key.seq, approval };
        }
        match self.survey.waits.get(&task.id) {
            Some(wait) => wait.clone(),
            None => self.wait_behind(task, turn, &self.survey).without_names(),
        }
    }
}

impl Admission {
    /// What a turn that did not start on it waits for.
    pub(crate) fn wait(self) -> Wait {
        match self {
            Self::Wait(wait) => wait,
            _ => Wait::Storage,
        }
    }
}

impl Wait {
    pub(crate) fn without_names(mut self) -> Self {
        if let Self::Lane(occupants) | Self::Harness(occupants) = &mut self {
            occupants.tasks.clear();
        }
        self
    }
}
