//! What workers report: their journals, their health and their end.

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::{Cause, State};
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Ended, Health, Phase, Record};

use super::lane::Agent;
use super::{LaneId, Millis, Outcome, Stage, Subject, TurnKey, World};

/// How often a turn is started before its harness is given up on, and the first pause between tries.
const TRIES: u32 = 3;
const BACK_OFF: u64 = 250;

/// A stretch of a lane's journal.
#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub from: u64,
    pub to: u64,
    pub records: Vec<Record>,
    /// What follows it could not be read.
    pub torn: bool,
}

impl World {
    /// A worker's health, with what its journal held by then.
    pub fn heard(&mut self, id: LaneId, health: Health, journal: Excerpt, now: Millis) {
        let Some(lane) = self.lanes.get(&id) else { return };
        self.stirred.insert(lane.task);
        let vitals = self.vitals.entry(id).or_default();
        if health.protocol != WORKER_PROTOCOL {
            vitals.condemned = Some(foreign(health.protocol));
            return;
        }
        if journal.torn && journal.to < health.journal_bytes {
            vitals.condemned = Some("Its lane's journal is damaged".to_owned());
        }
        (vitals.due, vitals.missed) = (None, 0);
        if health.phase() != Phase::Stopping {
            vitals.after_turn = health.phase() == Phase::AfterTurn;
        }
        vitals.health = Some(health);
        self.read_journal(id, journal, now);
    }

    /// The worker and all that it started are dead, and this is the rest of its journal.
    pub fn gone(&mut self, id: LaneId, journal: Excerpt, now: Millis) {
        if !self.lanes.contains_key(&id) {
            return;
        }
        let torn = journal.torn;
        self.read_journal(id, journal, now);
        let vitals = self.vitals.entry(id).or_default();
        vitals.dead = true;
        let lane = &self.lanes[id];
        let is_foreign = lane.protocol != WORKER_PROTOCOL;
        let why = vitals.condemned.clone().or_else(|| is_foreign.then(|| foreign(lane.protocol)));
        let why = why
            .unwrap_or_else(|| "Its lane's worker was killed, or the machine restarted".to_owned());
        if let Some(turn) = self.lane_turn(lane) {
            let key = turn.key;
            let outcome = self.halting(turn).unwrap_or(Outcome::new(
                State::Interrupted,
                Cause::LaneLost,
                why,
            ));
            // Only a journal that can be read to its end proves that the prompt was not sent.
            match torn || is_foreign {
                true => self.end_turn(key, outcome, now),
                false => self.conclude(id, key, outcome, false, now),
            }
        }
        self.expire_approvals(|approval| approval.lane() == Some(id));
        if let Some(lane) = self.lanes.remove(id) {
            self.tasks.edit(lane.task).lane = None;
        }
    }

    /// The lane never had a worker: the scheduler died first, or the disk had no room for it. That
    /// is no fault of the harness, and costs the turn none of its tries.
    pub fn never_started(&mut self, id: LaneId, now: Millis) {
        let turn = self.lanes.get(&id).and_then(|lane| self.lane_turn(lane));
        if let Some(turn) = turn.filter(|turn| turn.halt().is_none()) {
            self.requeue(turn.key, turn.tries, now + BACK_OFF);
        }
        self.gone(id, Excerpt::default(), now);
    }

    /// Whether no lane has a process left.
    pub fn is_still(&self) -> bool {
        self.lanes.keys().all(|lane| self.vitals.get(lane).is_some_and(|vitals| vitals.dead))
    }

    fn read_journal(&mut self, id: LaneId, journal: Excerpt, now: Millis) {
        if journal.from != self.lanes[id].cursor || journal.records.is_empty() {
            return;
        }
        self.lanes.edit(id).cursor = journal.to;
        for fact in journal.records.into_iter().filter_map(|record| record.fact) {
            if self.lanes[id].protocol == WORKER_PROTOCOL {
                self.apply(id, fact, now);
            }
        }
    }

    fn apply(&mut self, id: LaneId, fact: Fact, now: Millis) {
        let task = self.lanes[id].task;
        let active = self
            .active_turn(task)
            .map(|turn| turn.key)
            .filter(|&key| self.turns[key].lane == Some(id));
        match fact {
            Fact::Hello(protocol) => self.lanes.edit(id).protocol = protocol,
            Fact::Opened(opened) => {
                self.lanes.edit(id).agent =
                    Some(Agent { version: opened.agent_version, reloadable: opened.reloadable });
                self.tasks.edit(task).session =
                    Some(opened.session).filter(|session| !session.is_empty());
            }
            Fact::Delivering(seq) => {
                if let Some(key) = active.filter(|key| key.seq == seq)
                    && let Stage::Active { delivered, .. } = &mut self.turns.edit(key).stage
                {
                    *delivered = true;
                }
            }
            Fact::Produced(_) => self.tasks.edit(task).has_history = true,
            Fact::Asked(asked) => {
                let halted = active.is_some_and(|key| self.turns[key].halt().is_some());
                if !halted && !self.lanes[id].stopping {
                    let subject = Subject::Request { lane: id, ask: asked.ask, open: true };
                    self.ask(
                        task.turn(asked.seq),
                        subject,
                        asked.tool.unwrap_or_default(),
                        asked.options,
                        asked.choices,
                        now,
                    );
                }
            }
            Fact::Resolved(ask) => {
                self.expire_approvals(|approval| {
                    approval.subject == Subject::Request { lane: id, ask, open: true }
                });
            }
            Fact::Ended(Ended { seq, outcome, retry, time }) => {
                if let Some(key) = active.filter(|key| key.seq == seq) {
                    let at = time
                        .map_or(now, Millis::from)
                        .max(self.turns[key].started.unwrap_or_default());
                    self.lanes.edit(id).idle_since = at;
                    self.conclude(id, key, outcome.unwrap_or_default().into(), retry, at);
                }
            }
            Fact::OptionChanged(changed) => {
                let task = self.tasks.edit(task);
                task.changed_options.insert(changed.option, changed.value);
                task.spec.never_asks = changed.never_asks;
            }
            Fact::Stopping(_) => self.retire(id),
            Fact::Note(text) => self.tasks.edit(task).note(text, now),
        }
    }

    /// Ends a turn, or puts it back in the queue if its prompt never left and its lane was at fault.
    fn conclude(
        &mut self,
        lane: LaneId,
        key: TurnKey,
        mut outcome: Outcome,
        retry: bool,
        now: Millis,
    ) {
        let turn = &self.turns[key];
        let shutdown = outcome.cause == Cause::SchedulerStopped;
        if turn.is_delivered() || !(retry || shutdown || outcome.cause == Cause::LaneLost) {
            return self.end_turn(key, outcome, now);
        }
        if let Some(halt) = turn.halt() {
            return self.end_turn(key, halt.outcome.clone(), now);
        }
        // A warm lane that died just then says nothing about whether the harness can start.
        let tries = turn.tries + u32::from(!shutdown && self.lanes[lane].first_turn == key.seq);
        if tries >= TRIES {
            if outcome.state != State::Failed {
                (outcome.state, outcome.cause) = (State::Failed, Cause::StartupFailed);
            }
            outcome.detail = format!("It did not start in {TRIES} tries. {}", outcome.detail);
            return self.end_turn(key, outcome, now);
        }
        // Copies that die of starting together must not come back together.
        let pause =
            if tries > turn.tries { (BACK_OFF << tries) + lane.0 % 4 * BACK_OFF } else { 0 };
        self.requeue(key, tries, now + pause);
        self.retire(lane);
    }

    fn requeue(&mut self, key: TurnKey, tries: u32, not_before: Millis) {
        let turn = self.turns.edit(key);
        (turn.tries, turn.lane, turn.started) = (tries, None, None);
        turn.stage = Stage::Queued { not_before };
    }
}

fn foreign(protocol: u32) -> String {
    format!(
        "Its lane's worker speaks protocol {protocol} and the scheduler {WORKER_PROTOCOL}, so it was stopped; \
         install both programs from one release and run `lanes restart`"
    )
}
