//! What workers report: their journals, their health and their end.

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::Session;
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Asked, Ended, Health, Phase, Record};

use super::listings::TRIES;
use crate::command::Excerpt;
use crate::rows::*;
use crate::time::{Millis, Uptime};
use crate::world::World;

/// The first pause between two tries to start a turn.
const BACK_OFF: u64 = 250;

impl World {
    pub(crate) fn heard(&mut self, id: LaneId, health: Health, journal: Excerpt) {
        let Some(lane) = self.lanes.get(&id) else { return };
        self.looks_changed.extend(lane.task);
        let vitals = self.vitals.entry(id).or_default();
        if health.protocol != WORKER_PROTOCOL {
            vitals.condemned = Some(foreign(health.protocol));
            return;
        }
        if journal.torn && journal.to < health.journal_bytes {
            vitals.condemned = Some("Its lane's journal is damaged".to_owned());
        }
        vitals.pulse_due = None;
        vitals.missed_pulses = 0;
        vitals.phase_began = Uptime(self.now.uptime.0.saturating_sub(health.elapsed));
        if health.phase() != Phase::Stopping {
            vitals.after_turn = health.phase() == Phase::AfterTurn;
        }
        vitals.health = Some(health);
        self.read_journal(id, journal);
        self.forget_lost_answers(id);
    }

    pub(crate) fn gone(&mut self, id: LaneId, journal: Excerpt, sessions: Vec<Session>) {
        if !self.lanes.contains_key(&id) {
            return;
        }
        let torn = journal.torn;
        self.read_journal(id, journal);
        let lane = &self.lanes[id];
        let is_foreign = lane.protocol != WORKER_PROTOCOL;
        let why = match self.vitals.get(&id).and_then(|vitals| vitals.condemned.clone()) {
            Some(why) => why,
            None if is_foreign => foreign(lane.protocol),
            None => {
                let suspicion = self.suspicion_of_memory(lane).unwrap_or_default();
                format!("Its lane's worker was killed, or the machine restarted{suspicion}")
            }
        };
        let lost = Outcome::new(State::Interrupted, Cause::LaneLost, why);
        match self.lane_turn(lane) {
            Some(turn) => {
                let key = turn.key;
                let outcome = self.halting(turn).unwrap_or(lost);
                // Only a journal that can be read to its end proves that the prompt was not sent.
                if torn || is_foreign {
                    self.count_as_delivered(key);
                    self.steers_left(key, |_| true);
                }
                self.end_or_requeue(id, key, outcome, false, self.now.wall);
            }
            None if lane.task.is_none() => self.end_listing(id, lost, true),
            None => {}
        }
        self.drop_lane(id, sessions);
    }

    /// The scheduler died first, or could not start a worker. That is no fault of the harness, and
    /// costs the turn none of its tries.
    pub(crate) fn never_started(&mut self, id: LaneId, obstacle: Option<String>) {
        let Some(lane) = self.lanes.get(&id) else { return };
        if let Some(turn) = self.lane_turn(lane) {
            let key = turn.key;
            match turn.halt() {
                Some(halt) => self.end_turn(key, halt.outcome.clone()),
                None if obstacle.is_some() => self.requeue(key, turn.tries, 0),
                None => self.requeue(key, turn.tries, BACK_OFF),
            }
        }
        self.obstacle = obstacle.or(self.obstacle.take());
        self.drop_lane(id, Vec::new());
    }

    fn drop_lane(&mut self, id: LaneId, sessions: Vec<Session>) {
        self.vitals.entry(id).or_default().dead = true;
        self.expire_approvals(|approval| approval.lane() == Some(id));
        self.answer_listing(id, sessions);
        if let Some(task) = self.lanes.remove(id).and_then(|lane| lane.task) {
            let task = self.tasks.edit(task);
            task.lane.take_if(|lane| *lane == id);
            task.job_lane.take_if(|lane| *lane == id);
        }
    }

    fn read_journal(&mut self, id: LaneId, journal: Excerpt) {
        if journal.from != self.lanes[id].cursor || journal.records.is_empty() {
            return;
        }
        self.lanes.edit(id).cursor = journal.to;
        for record in journal.records {
            if self.lanes[id].protocol == WORKER_PROTOCOL {
                self.take_record(id, record);
            }
        }
    }

    fn take_record(&mut self, id: LaneId, record: Record) {
        let abilities = record.abilities().map(Ability::from);
        self.lanes.edit(id).abilities.extend(abilities);
        match (record.fact, self.lanes[id].task) {
            (Some(Fact::Hello(protocol)), _) => self.lanes.edit(id).protocol = protocol,
            (Some(Fact::Stopping(_)), _) => self.retire(id),
            (Some(Fact::Ended(ended)), None) => {
                self.end_listing(id, ended.outcome.unwrap_or_default().into(), ended.retry);
            }
            (Some(fact), Some(task)) => self.take_fact(id, task, fact),
            // A later worker may know facts that this scheduler does not.
            _ => {}
        }
    }

    fn take_fact(&mut self, id: LaneId, task: TaskId, fact: Fact) {
        let lane = &self.lanes[id];
        let active = self.lane_turn(lane).map(|turn| turn.key);
        let is_agents = !lane.runs_job();
        match fact {
            Fact::Opened(opened) => {
                let agent = Agent { version: opened.agent_version, reloadable: opened.reloadable };
                self.lanes.edit(id).agent = Some(agent);
                if is_agents {
                    let task = self.tasks.edit(task);
                    task.session = Some(opened.session).filter(|it| !it.is_empty());
                    task.has_history |= task.spec.fork.is_some();
                    active.into_iter().for_each(|key| self.look_after_opening(key));
                }
            }
            Fact::Delivering(seq) => {
                if let Some(key) = active.filter(|key| key.seq == seq) {
                    self.count_as_delivered(key);
                }
            }
            Fact::Produced(_) => self.tasks.edit(task).has_history |= is_agents,
            Fact::Asked(asked) => {
                let is_halted = active.is_some_and(|key| self.turns[key].halt().is_some());
                if !is_halted && !self.lanes[id].stopping {
                    self.take_request(id, task, asked);
                }
            }
            Fact::Resolved(ask) => self.resolve(AskKind::Permission { lane: id, ask, open: true }),
            Fact::Steering(steer) => {
                active.into_iter().for_each(|key| self.steers_left(key, |it| it == steer));
            }
            Fact::Steered(steered) => active.into_iter().for_each(|key| self.steered(key, steered)),
            Fact::Offer(offer) => {
                let harness = self.lanes[id].harness.clone();
                let known = self.offers.get(&harness);
                let offer = Offer::new(offer, known.map_or(self.now.wall, |it| it.time));
                if known != Some(&offer) {
                    self.offers.insert(harness, Offer { time: self.now.wall, ..offer });
                }
            }
            Fact::Ended(Ended { seq, outcome, retry, time, peak_memory, cpu_time }) => {
                if let Some(key) = active.filter(|key| key.seq == seq) {
                    if peak_memory > 0 {
                        self.turns.edit(key).took = Some(Took { peak_memory, cpu_time });
                        self.appetites.learn(self.lanes[id].harness.clone(), peak_memory);
                    }
                    let at = time.map_or(self.now.wall, Millis::from);
                    let at = at.max(self.turns[key].started.unwrap_or_default());
                    self.end_or_requeue(id, key, outcome.unwrap_or_default().into(), retry, at);
                }
            }
            Fact::OptionChanged(changed) => {
                let unsent = active.map(|key| &self.turns[key]).filter(|turn| !turn.is_delivered());
                let was_asked_for =
                    unsent.is_some_and(|it| it.options.contains_key(&changed.option));
                let task = self.tasks.edit(task);
                if was_asked_for {
                    task.spec.options.insert(changed.option.clone(), changed.value.clone());
                }
                task.changed_options.insert(changed.option, changed.value);
                task.spec.never_asks = changed.acts_unasked.unwrap_or(task.spec.never_asks);
            }
            Fact::Note(text) => self.tasks.edit(task).note(text, self.now.wall),
            Fact::Spent(spent) => self.spend(task, spent),
            Fact::Quota(quota) => {
                let meters = quota.meters.into_iter().map(Meter::from).collect();
                let time = quota.update_time.map_or(self.now.wall, Millis::from);
                self.quotas.insert(self.lanes[id].harness.clone(), Quota { time, meters });
            }
            Fact::Hello(_) | Fact::Stopping(_) => {}
        }
    }

    fn count_as_delivered(&mut self, key: TurnKey) {
        if let Stage::Active { delivered, .. } = &mut self.turns.edit(key).stage {
            *delivered = true;
        }
        if !self.turns[key].is_job() {
            self.spend_answers(key.task);
            self.steers_went_with(key);
        }
    }

    fn take_request(&mut self, lane: LaneId, task: TaskId, asked: Asked) {
        let choices = match asked.choices.is_empty() {
            true => asked.options.iter().map(|kind| Choice::of_kind(kind)).collect(),
            false => asked.choices.into_iter().map(Choice::from).collect(),
        };
        let kind = AskKind::Permission { lane, ask: asked.ask, open: true };
        let tool = asked.tool.unwrap_or_default().into();
        let id = self.ask(task.turn(asked.seq), kind, tool, choices);
        self.approvals.edit(id).question = asked.question.map(Into::into);
    }

    /// Ends a turn, or puts it back in the queue if its prompt never left and its lane was at fault.
    fn end_or_requeue(
        &mut self,
        lane: LaneId,
        key: TurnKey,
        mut outcome: Outcome,
        retry: bool,
        at: Millis,
    ) {
        let turn = &self.turns[key];
        let shutdown = outcome.cause == Cause::SchedulerStopped;
        if turn.is_delivered() || !(retry || shutdown || outcome.cause == Cause::LaneLost) {
            return self.end_turn_at(key, outcome, at);
        }
        if let Some(halt) = turn.halt() {
            return self.end_turn_at(key, halt.outcome.clone(), at);
        }
        // A warm lane that died just then says nothing about whether the harness can start.
        let counts = !shutdown && self.lanes[lane].first_turn == key.seq;
        let tries = turn.tries + u32::from(counts);
        if tries >= TRIES {
            if outcome.state != State::Failed {
                outcome.state = State::Failed;
                outcome.cause = Cause::StartupFailed;
            }
            outcome.detail = format!("It did not start in {TRIES} tries. {}", outcome.detail);
            return self.end_turn_at(key, outcome, at);
        }
        // Copies that die of starting together must not come back together.
        let pause = if counts { (BACK_OFF << tries) + lane.0 % 4 * BACK_OFF } else { 0 };
        self.requeue(key, tries, pause);
        self.retire(lane);
    }

    pub(crate) fn requeue(&mut self, key: TurnKey, tries: u32, pause: u64) {
        self.chores.remove(key.task.chore(ChoreKind::Look));
        let turn = self.turns.edit(key);
        turn.stage = Stage::Queued;
        turn.tries = tries;
        turn.lane = None;
        turn.started = None;
        turn.tree = None;
        turn.took = None;
        if pause > 0 {
            self.restarts.insert(key.task, self.now.uptime + pause);
        }
    }

    pub(crate) fn allow_restarts(&mut self) {
        for (task, end) in self.restarts.clone() {
            if self.has_come(end) {
                self.restarts.remove(&task);
                self.looks_changed.insert(task);
            }
        }
    }
}

fn foreign(protocol: u32) -> String {
    format!(
        "Its lane's worker speaks protocol {protocol} and the scheduler {WORKER_PROTOCOL}, so it was \
         stopped; install the programs from one release, and restart the scheduler"
    )
}
