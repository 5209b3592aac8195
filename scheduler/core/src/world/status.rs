//! What follows from the rows. A task or turn that is passed in need not be in memory.

use std::collections::BTreeMap;
use std::iter::successors;
use std::path::Path;

use lanes_proto::FIRST_JOB;
use lanes_proto::v1::LaneState;
use lanes_proto::worker::{Health, Phase};

use super::World;
use super::wait::{Holder, Wait};
use crate::command::{HarnessLimit, Listing};
use crate::rows::*;

impl World {
    /// A task's unfinished turns, in order, without its job.
    pub fn turns_of(&self, task: TaskId) -> impl Iterator<Item = &Turn> {
        let turns = self.turns.range(task.turn(0)..task.turn(FIRST_JOB));
        turns.map(|(_, turn)| turn).filter(|turn| !turn.is_ended())
    }

    pub(crate) fn turn_keys(&self, task: TaskId, which: impl Fn(&Turn) -> bool) -> Vec<TurnKey> {
        self.turns_of(task).filter(|turn| which(turn)).map(|turn| turn.key).collect()
    }

    /// Its set-up or its check, queued or active. It has one at most.
    pub fn job_of(&self, task: TaskId) -> Option<&Turn> {
        let jobs = self.turns.range(task.turn(FIRST_JOB)..=task.turn(u32::MAX));
        jobs.map(|(_, job)| job).find(|job| !job.is_ended())
    }

    /// It may be a job.
    pub fn active_turn(&self, task: TaskId) -> Option<&Turn> {
        self.turns_of(task).chain(self.job_of(task)).find(|turn| turn.is_active())
    }

    /// The queued turn or job that runs next.
    pub fn next_turn(&self, task: &Task) -> Option<&Turn> {
        self.job_of(task.id).filter(|job| job.is_due()).or(self.next_prompt(task))
    }

    /// A task has one at most, and it is never held.
    pub fn queued_continuation(&self, task: TaskId) -> Option<&Turn> {
        self.turns_of(task).find(|turn| turn.continues.is_some() && turn.is_queued())
    }

    /// The number of the agent's active turn, or else of the last that ended.
    pub fn current_seq(&self, task: &Task) -> Option<u32> {
        let active = self.turns_of(task.id).find(|turn| turn.is_active());
        active.map(|turn| turn.key.seq).or(task.last.map(|last| last.seq))
    }

    /// What is not in memory has settled.
    pub fn is_settled(&self, task: TaskId) -> bool {
        self.tasks.get(&task).is_none_or(|task| task.settled)
    }

    /// Those that wait only for a new lane and their checkout.
    pub fn tasks_in_line(&self) -> impl Iterator<Item = TaskId> {
        self.index.line.tasks()
    }

    pub fn has_unstored_interrupts(&self) -> bool {
        !self.unstored_interrupts.is_empty()
    }

    pub fn due_turns(&self) -> usize {
        self.index.due_turns
    }

    pub fn held_turns(&self) -> usize {
        self.index.held_turns
    }

    /// The outcome that an active turn is being stopped with. To stop one needs no disk.
    pub(crate) fn halting(&self, turn: &Turn) -> Option<Outcome> {
        if let Some(halt) = turn.halt() {
            return Some(halt.outcome.clone());
        }
        let unstored = turn.lane.and_then(|lane| self.vitals.get(&lane)?.unstored_halt.as_ref());
        match unstored {
            Some((seq, outcome)) if *seq == turn.key.seq => Some(outcome.clone()),
            _ => self.closing.then(|| {
                Outcome::new(State::Interrupted, Cause::SchedulerStopped, "Lanes was shut down")
            }),
        }
    }

    /// What keeps a task's next turn from competing for a lane at all.
    pub(crate) fn own_wait(&self, task: &Task, turn: &Turn) -> Option<Wait> {
        if let Some(active) = self.active_turn(task.id) {
            return Some(Wait::Turn { seq: active.key.seq, approval: None });
        }
        let has = |kind| self.has_chore(task.id, kind);
        let is_repairing = task.repairs_for_landing();
        let serves_landing = turn.is_job() || (is_repairing && !turn.is_instruction());
        let parked = self.parked(task.id).next().map(|approval| approval.id);
        match turn.stage {
            Stage::Gated(approval) => Some(Wait::Gate(approval)),
            _ if parked.is_some() => parked.map(Wait::Answer),
            _ if self.restarts.contains_key(&task.id) => Some(Wait::Restart),
            _ if !task.awaiting.is_empty() => Some(Wait::After),
            _ if has(ChoreKind::MakeWorktree) => Some(Wait::Worktree),
            _ if task.is_landing() && !serves_landing => Some(Wait::Landing),
            _ if self.awaits_git(task.id)
                || has(ChoreKind::Undo)
                || has(ChoreKind::AbortRebase) =>
            {
                Some(Wait::Git)
            }
            _ => None,
        }
    }

    /// Its files are not yet ready for the turn that started last.
    pub(crate) fn awaits_git(&self, task: TaskId) -> bool {
        self.has_chore(task, ChoreKind::PrepareWorktree)
            || self.has_chore(task, ChoreKind::SnapshotBefore)
    }

    pub fn pending(&self, task: TaskId) -> impl Iterator<Item = &Approval> {
        let approvals = self.approvals.values();
        approvals.filter(move |approval| approval.turn.task == task && approval.is_pending())
    }

    pub fn has_chore(&self, task: TaskId, kind: ChoreKind) -> bool {
        self.chores.contains_key(&task.chore(kind))
    }

    /// Whether a worktree that holds this path is being removed.
    pub fn is_erasing(&self, path: &str) -> bool {
        let mut trees = self.chores.values().filter_map(|chore| match &chore.work {
            Work::Erase { tree, .. } => tree.as_ref(),
            Work::ReleaseWorktree { .. } => self.tasks.get(&chore.task)?.spec.worktree.as_ref(),
            _ => None,
        });
        trees.any(|tree| Path::new(path).starts_with(&tree.path))
    }

    pub fn chores_of(&self, task: TaskId) -> impl Iterator<Item = &Chore> {
        let all = task.chore(ChoreKind::MakeWorktree)..=task.chore(ChoreKind::ImportBaseline);
        self.chores.range(all).map(|(_, chore)| chore)
    }

    /// The task and then its ancestors, as far as they are loaded.
    pub fn lineage(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        successors(self.tasks.get(&id), |task| self.tasks.get(&task.spec.parent?))
    }

    pub(crate) fn has_open_child(&self, task: &Task) -> bool {
        task.children.iter().any(|child| self.tasks.get(child).is_some_and(|child| !child.settled))
    }

    /// It has no turn to run and no child at work.
    pub(crate) fn is_idle(&self, task: &Task) -> bool {
        self.turns_of(task.id).all(Turn::is_held) && !self.has_open_child(task)
    }

    /// Its agent has done all that it will, unless its check or its landing asks for more.
    pub(crate) fn is_out_of_turns(&self, task: &Task) -> bool {
        let busy = [ChoreKind::WriteRepair, ChoreKind::Undo, ChoreKind::AbortRebase];
        self.is_idle(task)
            && task.news.is_empty()
            && !busy.iter().any(|&kind| self.has_chore(task.id, kind))
    }

    /// It has its verdict too. Unless it is to land, it is settled.
    pub(crate) fn is_out_of_work(&self, task: &Task) -> bool {
        self.is_out_of_turns(task) && self.job_of(task.id).is_none()
    }

    /// Whether nothing will happen to the task until someone names it.
    pub fn is_at_rest(&self, task: &Task) -> bool {
        task.settled && !task.has_lane() && self.turns_of(task.id).next().is_none()
    }

    /// Whether a digest, a child, a check or a repair may yet need the task's own environment.
    pub(crate) fn needs_environment(&self, task: &Task) -> bool {
        let may_repair = task.spec.commands.check.is_some() || task.is_to_land();
        (task.spec.delegate && task.lane.is_some())
            || (!task.settled && (task.spec.delegate || may_repair))
    }

    /// Whether an environment's file must stay.
    pub fn uses_environment(&self, id: EnvironmentId) -> bool {
        self.index.environments.contains_key(&id)
            || self.listings.values().any(|state| state.listing.environment.file == Some(id))
    }

    pub fn health(&self, lane: LaneId) -> Option<&Health> {
        self.vitals.get(&lane)?.health.as_ref()
    }

    pub fn lane_turn(&self, lane: &Lane) -> Option<&Turn> {
        let active = self.active_turn(lane.task?);
        active.filter(|turn| turn.lane == Some(lane.id) && !turn.is_recording())
    }

    /// What a lane without a task was started for, while that is still wanted.
    pub fn lane_listing(&self, lane: LaneId) -> Option<&Listing> {
        let mut states = self.listings.values();
        states.find(|state| state.lane == Some(lane)).map(|state| &state.listing)
    }

    /// The task's lane, unless that is ending.
    pub fn live_lane(&self, task: &Task) -> Option<&Lane> {
        self.lanes.get(&task.lane?).filter(|lane| !self.is_stopping(lane))
    }

    pub fn lane_state(&self, lane: &Lane) -> LaneState {
        // A health message from before the journal's last record may miss what the turn left behind.
        let health = self.health(lane.id).filter(|health| health.journal_bytes >= lane.cursor);
        match (self.lane_turn(lane), health) {
            (Some(turn), _) if turn.is_delivered() => LaneState::Running,
            (Some(_), _) => LaneState::Starting,
            _ if self.is_stopping(lane) => LaneState::Stopping,
            _ if lane.task.is_none() => LaneState::Starting,
            _ if lane.ahead.is_some() && health.is_none_or(|it| it.phase() == Phase::Opening) => {
                LaneState::Starting
            }
            (None, Some(health)) => match health.phase() {
                Phase::Idle if health.background_processes > 0 => LaneState::Background,
                Phase::Idle => LaneState::Warm,
                Phase::AfterTurn => LaneState::AfterTurn,
                Phase::Stopping => LaneState::Stopping,
                Phase::Opening | Phase::Running | Phase::Unspecified => LaneState::Running,
            },
            (None, None) => LaneState::Running,
        }
    }

    pub fn is_stopping(&self, lane: &Lane) -> bool {
        let vitals = self.vitals.get(&lane.id);
        lane.stopping
            || vitals.is_some_and(|vitals| vitals.condemned.is_some() || vitals.unstored_retirement)
    }

    pub fn works_after_turn(&self, lane: LaneId) -> bool {
        self.vitals.get(&lane).is_some_and(|vitals| vitals.after_turn)
    }

    /// The tasks in whose lanes something may be changing files.
    pub fn tasks_at_work(&self) -> impl Iterator<Item = &Task> {
        let at_work = self.lanes.values().filter(|lane| self.is_at_work(lane));
        at_work.filter_map(|lane| self.tasks.get(&lane.task?))
    }

    pub(crate) fn is_at_work(&self, lane: &Lane) -> bool {
        let has_turn = matches!(self.lane_state(lane), LaneState::Starting | LaneState::Running);
        lane.ahead.is_none() && (has_turn || self.works_after_turn(lane.id))
    }

    /// Whether no lane has a process left.
    pub fn is_still(&self) -> bool {
        self.lanes.keys().all(|lane| self.vitals.get(lane).is_some_and(|vitals| vitals.dead))
    }

    /// Who holds each checkout that is held.
    pub(crate) fn holds(&self) -> BTreeMap<String, Holder> {
        let tasks = self.tasks_at_work();
        let tasks = tasks.filter_map(|task| Some((task.hold()?.to_owned(), Holder::Task(task.id))));
        let guests = self.leases.iter().filter_map(|session| self.guests.get(session));
        let guests = guests.filter(|guest| guest.lease);
        let guests = guests.map(|it| (it.project.clone(), Holder::Guest(it.session.clone())));
        let laneless = self.index.checkouts.iter().flat_map(|(&task, roots)| {
            roots.iter().map(move |root| (root.clone(), Holder::Task(task)))
        });
        tasks.chain(laneless).chain(guests).collect()
    }

    pub fn name_of(&self, holder: &Holder) -> String {
        match holder {
            Holder::Task(task) => self.tasks.get(task).map_or("another task", Task::name).into(),
            Holder::Guest(session) => {
                let agent = self.guests.get(session).map_or("an agent", |guest| &guest.agent);
                format!("{agent} (session {session})")
            }
        }
    }

    pub fn harness_limit(&self, harness: &str) -> usize {
        let probed = self.probes.get(harness).map(|probe| probe.limit);
        match self.settings.harness_limits.get(harness) {
            Some(&HarnessLimit::Fixed(limit)) => limit,
            Some(&HarnessLimit::Presumed(limit)) => probed.unwrap_or(limit),
            None => 1,
        }
    }
}
