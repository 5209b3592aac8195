//! What really happened and what was really asked for, kept apart from what Lanes believes.

use std::collections::{BTreeMap, BTreeSet};

use lane_worker::machine::Stop;
use lanes_core::{AskKind, Decision, LaneId, TaskId, Turn, TurnKey, World};
use lanes_proto::FIRST_JOB;

use super::disk::Disk;
use super::run::Run;
use super::{NewTask, Request};

#[derive(Default)]
pub struct Ledger {
    /// Every turn that was acknowledged, or that Lanes made.
    pub turns: BTreeMap<TurnKey, TurnAccount>,
    lanes: BTreeMap<LaneId, LaneAccount>,
    /// The first answer that a person gave to each request, by the agent's own id for it.
    pub decisions: BTreeMap<String, Decision>,
    /// The session in which Lanes has seen each task produce output.
    pub histories: BTreeMap<TaskId, String>,
    /// Each task that runs after another which has not settled since.
    pub awaited: BTreeMap<TaskId, TaskId>,
    /// Children whose parents have not heard that they settled, and whether a turn ran that the
    /// parent must hear of.
    pub untold: BTreeMap<TaskId, bool>,
    /// Tasks that have run a turn since they last settled.
    pub worked: BTreeSet<TaskId>,
    /// Children whose next settlement must wake nobody.
    pub silenced: BTreeSet<TaskId>,
    /// The tasks that a person has asked to remove.
    pub removable: BTreeSet<TaskId>,
    /// The tasks whose set-up has succeeded.
    pub set_up: BTreeSet<TaskId>,
    /// How many repairs each task has had since it was given work, or began to land.
    pub repairs: BTreeMap<TaskId, u32>,
    /// Each turn for which a lane was opened ahead, and whether that was after it.
    pub anticipated: BTreeSet<(TaskId, Option<u32>, bool)>,
    pub settlements: Vec<TaskId>,
    parents: BTreeMap<TaskId, TaskId>,
    /// The tasks whose held turns a retry may have released, and whose news it may have put back.
    pub retried: BTreeSet<TaskId>,
}

#[derive(Debug, Default)]
pub struct TurnAccount {
    /// When it was first asked to stop.
    pub stopped: Option<u64>,
    /// It was stopped in a way that holds nothing behind it.
    pub displaced: bool,
    /// Someone asked for it to be dropped from the queue.
    pub dropped: bool,
    /// It is a job or a repair, which Lanes may drop by itself.
    pub is_own: bool,
    /// It may not start until a person resumes it.
    pub held: bool,
    pub resumed: bool,
    pub ended: bool,
    /// When its prompt was written to an agent. The rest is that agent's own account.
    pub prompted: Option<u64>,
    pub got_cancel: bool,
    pub acted: bool,
    pub dropped_tool: bool,
    /// It started a tool after it had answered, which is no part of the turn.
    pub went_on: bool,
    /// It cancelled the turn itself, when a request was denied.
    pub gave_up: bool,
    pub answer: Option<Stop>,
    /// It met a limit or an outage.
    pub was_refused: bool,
    pub was_parked: bool,
    /// How many continuations in a row it makes.
    pub streak: u32,
    /// Its longest silences, without a tool call open and with one.
    pub silence: u64,
    pub tool_silence: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LaneAccount {
    pub task: Option<TaskId>,
    /// Its worker was killed, signalled or kept from being heard.
    pub harmed: bool,
    /// Orders may have been slow to reach it, or it may never have been started.
    pub cut_off: bool,
    pub stalled_until: u64,
    pub shut_down: bool,
    pub crashed: bool,
    /// A tool took it past its bound on memory.
    pub swelled: bool,
    pub opening_hangs: bool,
    pub refused_load: bool,
}

impl Ledger {
    pub fn turn(&mut self, key: TurnKey) -> &mut TurnAccount {
        self.turns.entry(key).or_default()
    }

    pub fn lane(&mut self, lane: LaneId) -> &mut LaneAccount {
        self.lanes.entry(lane).or_default()
    }

    /// The task and its ancestors, removed or not.
    pub fn lineage(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        std::iter::successors(Some(task), |task| self.parents.get(task).copied())
    }

    /// Those with a lane that may have ended before it had read or stored all that its agent said.
    pub fn harmed_tasks(&self) -> BTreeSet<TaskId> {
        self.lanes
            .values()
            .filter(|lane| lane.harmed || lane.cut_off)
            .filter_map(|it| it.task)
            .collect()
    }

    pub fn note_shutdown(&mut self, world: &World) {
        for &lane in world.lanes.keys().filter(|_| world.closing) {
            self.lane(lane).shut_down = true;
        }
    }

    fn stop(&mut self, turn: Option<TurnKey>, displaced: bool, now: u64) {
        if let Some(account) = turn.map(|key| self.turn(key)) {
            account.stopped.get_or_insert(now);
            account.displaced |= displaced;
        }
    }

    fn drop_turns(&mut self, disk: &Disk, task: TaskId, which: impl Fn(&Turn) -> bool) {
        for turn in disk.open_turns(task).filter(|turn| turn.is_queued() && which(turn)) {
            self.turn(turn.key).dropped = true;
        }
    }

    fn interrupt(&mut self, task: TaskId, found_work: bool, disk: &Disk, now: u64) {
        for member in disk.tree(task) {
            let is_below = member != task;
            self.stop(disk.active_turn(member), is_below, now);
            self.drop_turns(disk, member, |turn| {
                is_below || turn.is_digest() || turn.continues.is_some()
            });
            if is_below && found_work {
                self.untold.remove(&member);
                self.silenced.extend((!disk.tasks[&member].settled).then_some(member));
            }
        }
    }
}

impl Run {
    /// An interrupt that is not stored stops the turns that run, whatever becomes of the rest.
    pub(super) fn take_note_of_stop(&mut self, request: &Request, disk: &Disk) {
        let Request::Interrupt { task, .. } = *request else { return };
        self.tally.count("fault.unstored_interrupt");
        for member in disk.tree(task) {
            self.ledger.stop(disk.active_turn(member), member != task, self.now);
        }
    }

    /// Notes what a request that is about to be stored entitles Lanes to do, and obliges it to.
    pub(super) fn take_note(&mut self, request: &Request, found_work: bool, disk: &Disk) {
        request.verb().into_iter().for_each(|verb| self.tally.count(verb));
        match *request {
            Request::Steer { task, words } => self.note_steer(task, words),
            Request::Answer(id, Decision::Allow | Decision::AllowAlways)
                if disk.approvals[&id].is_pending() =>
            {
                self.note_allowance(&disk.approvals[&id].tool.input);
            }
            _ => {}
        }
        let ledger = &mut self.ledger;
        match *request {
            Request::Submit(NewTask { id, after, parent, max_tokens, .. }) => {
                ledger.parents.extend(parent.map(|parent| (id, parent)));
                self.providers.bounds.extend(max_tokens.map(|bound| (id, bound)));
                ledger.turn(id.turn(1));
                ledger.awaited.extend(after.map(|earlier| (id, earlier)));
            }
            Request::Send { task, now, .. } => {
                ledger.turn(task.turn(disk.tasks[&task].turns + 1));
                let stops = now && !disk.tasks[&task].needs_setup;
                ledger.stop(disk.active_turn(task).filter(|_| stops), true, self.now);
                ledger.drop_turns(disk, task, |turn| now && turn.continues.is_some());
                ledger.silenced.remove(&task);
                ledger.repairs.remove(&task);
            }
            Request::Interrupt { task, turn } => {
                let last = disk.tasks[&task].last.map(|last| last.seq);
                let active =
                    disk.active_turn(task).map(|key| key.seq).filter(|&seq| seq < FIRST_JOB);
                let mut waiting = disk.open_turns(task).filter(|it| it.continues.is_some());
                let waiting = waiting.find(|it| it.is_queued()).map(|it| it.key.seq);
                if turn.is_none() || turn == active.or(last) || turn == waiting {
                    ledger.interrupt(task, found_work, disk, self.now);
                }
            }
            Request::Check(task) | Request::Undo(task) | Request::Land { task, .. } => {
                ledger.silenced.extend((disk.tasks[&task].settled && found_work).then_some(task));
                if matches!(request, Request::Land { .. }) && found_work {
                    self.repository.landed.remove(&task);
                }
            }
            Request::Resume(task) => {
                if disk.open_turns(task).any(Turn::is_held) {
                    ledger.silenced.remove(&task);
                }
                for turn in disk.open_turns(task) {
                    ledger.turn(turn.key).held = false;
                    ledger.turn(turn.key).resumed = true;
                }
            }
            Request::Retry { task, max_tokens, .. } => {
                if let Some(bound) = max_tokens {
                    let lowest = self.providers.bounds.entry(task).or_insert(bound);
                    *lowest = bound.min(*lowest);
                }
                ledger.retried.extend(disk.tree(task));
                ledger
                    .retried
                    .extend(disk.tasks.values().filter(|it| it.last.is_none()).map(|it| it.id));
            }
            Request::ResumeHarness(harness) => {
                self.providers.resets.retain(|(it, _), _| it != harness)
            }
            Request::Cancel { task, turn: seq } => {
                ledger.drop_turns(disk, task, |turn| seq.is_none_or(|seq| seq == turn.key.seq));
            }
            Request::Remove(task) => ledger.removable.extend(disk.tree(task)),
            Request::Answer(id, decision) => {
                let approval = &disk.approvals[&id];
                if let (AskKind::Gate(turn), true) = (approval.kind, approval.is_pending()) {
                    ledger.turn(turn).dropped |= decision == Decision::Deny;
                }
                let message = approval.question.as_ref().map(|question| &question.message);
                ledger
                    .decisions
                    .entry(message.unwrap_or(&approval.tool.id).clone())
                    .or_insert(decision);
            }
            Request::Read { parent, child } => {
                let news = disk.tasks[&parent].news.iter().filter(|news| news.turn.task == child);
                match news.count() {
                    0 | 1 => _ = ledger.untold.remove(&child),
                    // The rest is of a turn that never ran.
                    _ => _ = ledger.untold.entry(child).and_modify(|worked| *worked = false),
                }
            }
            _ => {}
        }
    }
}
