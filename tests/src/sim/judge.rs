//! The promises, judged from the ledger and the simulated processes.

use std::collections::{BTreeMap, BTreeSet};

use lane_worker::machine::Stop;
use lanes_core::*;

use super::Sim;
use super::disk::Disk;
use super::run::Run;
use super::setup::{CHECKOUTS, FORGETFUL, HARNESSES};
use super::worker::Worker;

type Workers = BTreeMap<LaneId, Worker>;

impl Sim {
    /// After every event.
    pub(super) fn judge_processes(&mut self) {
        let Self { run, disk, workers, .. } = self;
        let living = workers.iter().filter(|(_, lane)| lane.alive || lane.agent.has_processes());
        let (count, cap) = (living.clone().count(), run.setup.cap);
        require!(run, count <= cap, "promise 3: {count} lanes live under a cap of {cap}");
        for (&lane, Worker { agent, .. }) in living.clone() {
            let others = living.clone().filter(|(id, _)| **id != lane).map(|(_, it)| &it.agent);
            let (task, (harness, limit)) = (agent.task, HARNESSES[agent.harness]);
            let twin = others.clone().any(|other| {
                other.task == task && other.runs_job == agent.runs_job && other.has_processes()
            });
            require!(run, !(agent.alive && twin), "promise 2: {task:?} has two live adapters");
            let peers = others.clone().filter(|it| it.alive && it.harness == agent.harness).count();
            require!(run, !agent.alive || peers < limit, "{harness} has over {limit} adapters");

            let Some(key) = agent.prompt else { continue };
            let active = disk.turns.get(&key).is_some_and(|turn| turn.is_active());
            require!(run, active, "promise 6: an agent works on {key:?}, which is not running");
            if let Some(root) = disk.tasks.get(&task).and_then(|task| task.hold()) {
                let mut at_work = others.filter(|other| other.prompt.is_some());
                let shared = at_work.any(|other| disk.tasks[&other.task].hold() == Some(root))
                    || disk.guests.values().any(|guest| guest.lease && guest.project == root);
                require!(run, !shared, "{key:?} runs in {root}, which another holds");
            }
            // Connecting takes one message, and the orders another.
            let (account, allowed) = (run.ledger.turn(key), 2 * run.setup.latency);
            let late =
                !account.got_cancel && account.stopped.is_some_and(|at| run.now > at + allowed);
            let excused = run.ledger.lane(lane).cut_off;
            require!(run, !late || excused, "promise 4: the interrupt of {key:?} did not reach it");
        }
    }

    pub(super) fn judge_end(&mut self) {
        let Self { run, disk, workers, .. } = self;
        let world = self.scheduler.as_ref().map(|scheduler| &scheduler.world);
        let open = run.ledger.turns.iter().find(|(_, account)| !account.ended).map(|(key, _)| *key);
        if let Some(key) = open {
            let stage = disk.turns.get(&key).map(|turn| &turn.stage);
            let wait =
                world.and_then(|it| Some(it.wait(it.tasks.get(&key.task)?, it.turns.get(&key)?)));
            require!(run, false, "promise 1: {key:?} never ends; it is {stage:?}, wait {wait:?}");
        }
        let unsettled = disk.tasks.values().find(|task| !task.settled);
        let unsettled = unsettled.map(|task| (task.id, task.landing_stage()));
        require!(run, unsettled.is_none(), "{unsettled:?} never settles");
        let left = disk.lanes.keys().chain(workers.keys()).next();
        require!(run, left.is_none(), "promise 5: {left:?} never ends");
        require!(run, disk.chores.is_empty(), "{:?} is never done", disk.chores);
        require!(run, disk.environments.is_empty(), "{:?} stays on the disk", disk.environments);
        // A large one that git refused is tried again only when its task starts.
        let with_trees = disk.tasks.values().filter(|task| task.workspace == Workspace::Ready);
        let trees = with_trees.filter_map(|task| Some(task.spec.worktree.as_ref()?.path.as_str()));
        let needed: BTreeSet<_> = trees.chain(CHECKOUTS).collect();
        let there: BTreeSet<_> = run.repository.checkouts.keys().map(String::as_str).collect();
        // One whose making anew was cut off stays with its task.
        let is_known = |path: &&str| disk.tasks.values().any(|task| task.spec.place() == *path);
        let is_right = needed.is_subset(&there) && there.difference(&needed).all(is_known);
        require!(run, is_right, "{there:?} are there, not {needed:?}");
        run.judge_totals(disk);
        run.judge_steers_at_end(disk);
        let lost = run.repository.lost_edit();
        require!(run, lost.is_none(), "the edit {lost:?} is lost");
        let orphan = disk.snapshots.iter().find(|task| !disk.tasks.contains_key(task));
        require!(run, orphan.is_none(), "the snapshots of {orphan:?} outlive it");
    }
}

impl Run {
    /// A prompt is written to an agent, which has yet to answer that of `busy`.
    pub(super) fn judge_prompt(&mut self, key: TurnKey, busy: Option<TurnKey>) {
        let asked_for = self.ledger.turns.get(&key).is_some_and(|account| !account.ended);
        require!(self, asked_for, "promise 1: {key:?} is sent, and is not an open turn");
        self.ledger.worked.extend((key.seq < lanes_proto::FIRST_JOB).then_some(key.task));
        self.judge_carried(key);
        let first = self.ledger.turn(key).prompted.replace(self.now).is_none();
        require!(self, first, "promise 1: the prompt of {key:?} is sent twice");
        require!(self, busy.is_none(), "promise 2: {key:?} is sent while {busy:?} runs");
    }

    /// A turn is on its way to its lane.
    pub(super) fn judge_surroundings(
        &mut self,
        turn: &Turn,
        task: &Task,
        lane: &Lane,
        disk: &Disk,
    ) {
        let key = turn.key;
        let is_kept = turn.environment.file.is_some_and(|id| disk.environments.contains(&id));
        require!(self, is_kept, "the environment of {key:?} has been deleted");
        // A person who resumes a turn may let it have that of an adapter that cannot be replaced.
        let is_its_own = lane.environment.file == turn.environment.file;
        let may_differ = !turn.has_own_words() || self.ledger.turn(key).resumed;
        require!(self, is_its_own || may_differ, "{key:?} runs with another's environment");
        let tree = task.spec.worktree.as_ref();
        let is_made = tree.is_none_or(|tree| self.repository.checkouts.contains_key(&tree.path));
        require!(self, is_made, "{key:?} starts before its worktree is made");
        let is_recorded = task.spec.root.is_none() || disk.snapshots.contains(&task.id);
        require!(self, is_recorded, "{key:?} starts before its checkout is recorded");
    }

    pub(super) fn judge_waits(&mut self, world: &World) {
        for turn in world.turns.values().filter(|turn| turn.is_queued()) {
            let wait = world.wait(&world.tasks[turn.key.task], turn);
            let reason = match wait {
                Wait::Lane(_) | Wait::Vacating | Wait::Obstacle(_) | Wait::Shutdown => "wait.lane",
                Wait::Harness(_) | Wait::Restart => "wait.harness",
                // With no lane at all, nothing would ever make room.
                Wait::Memory | Wait::Disk if world.lanes.is_empty() => "",
                Wait::Memory => "wait.memory",
                Wait::Disk => "wait.disk",
                Wait::Paused(_) => "wait.limit",
                Wait::Tomorrow(_) => "wait.budget",
                Wait::Turn { .. } | Wait::Reloading | Wait::Agent | Wait::Landing => "wait.session",
                Wait::Checkout { .. } | Wait::Worktree | Wait::Git => "wait.checkout",
                Wait::After | Wait::Gate(_) => "wait.after",
                Wait::Answer(_) => "wait.answer",
                Wait::Held(_) => "wait.held",
                Wait::Storage => "",
            };
            let said = !reason.is_empty();
            require!(self, said, "promise 3: {:?} does not say what it waits for", turn.key);
            self.tally.count(reason);
        }
    }

    /// `world` holds a step that `disk` is about to take.
    pub(super) fn judge_commit(&mut self, world: &World, disk: &Disk, workers: &Workers) {
        self.note_retries(world, disk);
        self.judge_admissions(world, disk);
        self.judge_lanes_ahead(world, disk);
        self.judge_talk(world, disk);
        self.judge_limits(world, disk);
        self.judge_family(world, disk);
        self.judge_verdicts(world, disk);
        for (&task, ..) in world.tasks.changes().filter(|(_, _, is)| is.is_none()) {
            let making = disk.chores.get(&task.chore(ChoreKind::MakeWorktree));
            let was_unacknowledged = making.is_some_and(|chore| chore.precedes_acknowledgement());
            let may_go = was_unacknowledged || self.ledger.removable.contains(&task);
            require!(self, may_go, "promise 1: {task:?} is removed unasked");
            self.ledger.turns.retain(|key, _| key.task != task);
        }
        for (key, turn) in world.turns.changes().filter_map(|(key, _, is)| Some((*key, is?))) {
            let was = disk.turns.get(&key);
            say!(self, "{key:?} is {:?}", turn.stage);
            if let Some(was) = was.filter(|was| was.is_ended()) {
                // What its agent uses after it still counts as its own.
                let is_same = Turn { usage: turn.usage, ..was.clone() } == *turn;
                require!(self, is_same, "promise 1: {key:?} is rewritten");
                continue;
            }
            let was_active = was.is_some_and(Turn::is_active);
            // An interrupt that was never stored has gone with its scheduler. The turn may be back
            // in the queue, or already in its next lane.
            let lost_lane = was.filter(|was| was_active && was.lane != turn.lane);
            if lost_lane.is_some_and(|was| was.halt().is_none())
                && turn.halt().is_none()
                && !turn.is_ended()
            {
                self.ledger.turn(key).stopped = None;
            }
            match &turn.stage {
                Stage::Active { .. } if !was_active => {
                    require!(self, !self.ledger.turn(key).held, "{key:?} starts, and is held");
                    let earlier = self.ledger.awaited.get(&key.task);
                    require!(self, earlier.is_none(), "{key:?} starts before {earlier:?} settles");
                }
                Stage::Queued if was_active => self.tally.count("lanes.requeued"),
                Stage::Held { .. } => self.tally.count("lanes.held"),
                Stage::Ended { outcome, .. } => self.judge_ending(turn, outcome, disk, workers),
                _ => {}
            }
        }
        for (lane, ..) in world.lanes.changes().filter(|(_, _, is)| is.is_none()) {
            let lives = workers.get(lane).is_some_and(|it| it.alive || it.agent.has_processes());
            require!(self, !lives, "promise 5: lane {lane} is forgotten, and has a process");
        }
    }

    /// What a retry takes up depends on how each task stands, so the ledger goes by what it took.
    fn note_retries(&mut self, world: &World, disk: &Disk) {
        for id in std::mem::take(&mut self.ledger.retried) {
            let (Some(task), Some(was)) = (world.tasks.get(&id), disk.tasks.get(&id)) else {
                continue;
            };
            let is_released = |turn: &&Turn| turn.is_held() && !world.turns[turn.key].is_held();
            let released: Vec<_> =
                disk.open_turns(id).filter(is_released).map(|it| it.key).collect();
            let retold: Vec<_> = task.news.iter().filter(|news| !was.news.contains(news)).collect();
            if released.is_empty() && retold.is_empty() && task.turns == was.turns {
                continue;
            }
            self.ledger.silenced.remove(&id);
            self.ledger.repairs.remove(&id);
            for news in retold {
                self.ledger.untold.entry(news.turn.task).or_default();
            }
            for digest in disk.open_turns(id).filter(|turn| turn.is_digest()) {
                self.ledger.turn(digest.key).dropped = true;
            }
            for key in released {
                (self.ledger.turn(key).held, self.ledger.turn(key).resumed) = (false, true);
            }
            self.ledger.awaited.extend(task.awaiting.iter().map(|&earlier| (id, earlier)));
        }
    }

    fn judge_ending(&mut self, turn: &Turn, outcome: &Outcome, disk: &Disk, workers: &Workers) {
        let (key, Outcome { state, cause, .. }) = (turn.key, outcome);
        let (name, promise, is_true) = self.grounds(turn, outcome, disk);
        self.tally.count(name);
        let account = self.ledger.turn(key);
        account.ended = true;
        require!(
            self,
            is_true,
            "promise {promise}: {key:?} ends {state:?} ({cause:?}) without grounds: {account:?}"
        );
        if *state == State::Completed {
            return;
        }
        let displaced = account.displaced;
        let runs =
            !account.went_on && workers.values().any(|worker| worker.agent.tool == Some(key));
        require!(self, !runs, "promise 6: {key:?} ends {state:?} while its tool runs");
        if turn.is_job() || turn.continued_by.is_some() {
            return;
        }
        let was_due = *cause == Cause::Expired && disk.turns.get(&key).is_some_and(Turn::is_due);
        for behind in disk.open_turns(key.task).filter(|_| !displaced) {
            let waited = turn.started.is_some_and(|started| behind.created < started);
            let is_own = self.ledger.turn(behind.key).is_own || behind.continues.is_some();
            let queued = behind.stage == Stage::Queued && !is_own;
            let is_urgent = disk.tasks[&key.task].urgent == Some(behind.key.seq);
            let followed = was_due && behind.key.seq > key.seq && !is_urgent;
            self.ledger.turn(behind.key).held |= (waited || followed) && queued;
        }
    }

    /// An outcome's name in the tally, the promise at stake, and whether the facts bear it out.
    fn grounds(&mut self, turn: &Turn, outcome: &Outcome, disk: &Disk) -> (&'static str, u8, bool) {
        let lane = turn.lane.map(|lane| *self.ledger.lane(lane)).unwrap_or_default();
        let (wall, is_over_budget) = (self.wall(), self.may_be_over_budget(turn.key.task));
        let (now, limits, it) = (self.now, self.setup.limits, self.ledger.turn(turn.key));
        let was_told =
            matches!(&it.answer, Some(Stop::Failed(told)) if told.cause() == outcome.cause.wire());
        let (unsent, said_done) = (it.prompted.is_none(), it.answer == Some(Stop::EndTurn));
        let was_gated = |turn: &Turn| matches!(turn.stage, Stage::Gated(_));
        let expired = turn.expires.is_some_and(|time| time.0 <= wall)
            || disk.turns.get(&turn.key).is_none_or(was_gated);
        match (outcome.state, outcome.cause) {
            (State::Completed, _) => {
                ("end.completed", 6, said_done && it.acted && !it.dropped_tool)
            }
            (State::Cancelled, Cause::Expired) => ("end.expired", 1, unsent && expired),
            (State::Cancelled, _) => ("end.cancelled", 1, unsent && (it.dropped || it.is_own)),
            (State::SessionLost, _) => ("end.session_lost", 6, unsent && lane.refused_load),
            (_, Cause::User) => ("end.interrupted", 4, it.stopped.is_some() || turn.is_job()),
            (_, Cause::Parked) => ("end.parked", 6, it.was_parked),
            (_, Cause::Denied) => ("end.denied", 4, it.gave_up),
            (_, Cause::LaneLost) => ("end.lane_lost", 5, lane.harmed),
            (_, Cause::SchedulerStopped) => ("end.scheduler_stopped", 5, lane.shut_down),
            (_, Cause::AgentCrashed) => ("end.agent_crashed", 6, lane.crashed),
            (_, Cause::AgentError) => ("end.agent_error", 6, was_told),
            (_, Cause::RateLimited) => ("end.rate_limited", 6, was_told),
            (_, Cause::ProviderUnavailable) => ("end.provider_unavailable", 6, was_told),
            (_, Cause::AuthRequired) => ("end.auth_required", 6, was_told),
            (_, Cause::OverBudget) => ("end.over_budget", 6, is_over_budget),
            (_, Cause::OutOfMemory) => ("end.out_of_memory", 5, lane.swelled),
            (_, Cause::NoOutput) => ("end.no_output", 6, said_done),
            (_, Cause::StartupFailed) if turn.is_job() && turn.started.is_none() => {
                ("end.no_place", 3, disk.lanes.values().any(|lane| lane.harness == FORGETFUL))
            }
            (_, Cause::StartupFailed) => {
                ("end.startup_failed", 6, unsent && (lane.crashed || lane.harmed || lane.cut_off))
            }
            (_, Cause::StartupTimeout) => {
                // The limit also ends a start whose orders never reach the worker.
                ("end.startup_timeout", 7, lane.opening_hangs || lane.stalled_until > 0)
            }
            (_, Cause::IdleTimeout) => ("end.idle_timeout", 7, it.silence >= limits.idle),
            (_, Cause::ToolTimeout) => ("end.tool_timeout", 7, it.tool_silence >= limits.tool),
            (_, Cause::HardTimeout) => {
                let past = it.prompted.is_some_and(|at| now >= at + limits.hard);
                ("end.hard_timeout", 7, limits.hard > 0 && past)
            }
            _ => ("end.unknown", 6, false),
        }
    }

    /// Children settle first, a parent hears of each once, and `--after` waits.
    fn judge_family(&mut self, world: &World, disk: &Disk) {
        let row = |id| world.tasks.get(&id).or(disk.tasks.get(&id));
        let changed = world.tasks.changes().filter_map(|(_, _, is)| is);
        // A turn that a budget stops at once opens its task and settles it in one step.
        let was_open = |task: &Task| {
            disk.tasks.get(&task.id).is_none_or(|was| !was.settled || was.turns < task.turns)
        };
        let mut settled: Vec<_> = changed.filter(|task| task.settled && was_open(task)).collect();
        settled.sort_by_key(|task| std::cmp::Reverse(world.lineage(task.id).count()));
        for task in &settled {
            say!(self, "{:?} settles", task.id);
            self.ledger.settlements.push(task.id);
            let worked = self.ledger.worked.remove(&task.id) || !disk.tasks.contains_key(&task.id);
            if !self.ledger.silenced.remove(&task.id) && task.spec.parent.is_some() {
                *self.ledger.untold.entry(task.id).or_default() |= worked;
            }
        }
        self.ledger.silenced.retain(|&task| row(task).is_some_and(|task| !task.settled));
        let made = world.turns.changes().filter_map(|(_, was, is)| is.filter(|_| was.is_none()));
        for digest in made.filter(|turn| turn.is_digest() && turn.continues.is_none()) {
            let TurnKind::Digest(news) = &digest.kind else { continue };
            self.tally.count("lanes.digest");
            self.ledger.turn(digest.key);
            for child in news.iter().map(|news| news.turn.task).collect::<BTreeSet<_>>() {
                let is_news = self.ledger.untold.remove(&child).is_some();
                require!(self, is_news, "{:?} tells of {child:?}, which is no news", digest.key);
            }
        }
        for task in settled {
            for &child in &task.children {
                let done = row(child).is_some_and(|child| child.settled);
                require!(self, done, "{:?} settles before its child {child:?}", task.id);
                let told = self.ledger.untold.get(&child) != Some(&true);
                require!(self, told, "{:?} settles, and was not told of {child:?}", task.id);
            }
        }
        self.ledger.awaited.retain(|&later, &mut earlier| {
            row(earlier).is_some_and(|task| !task.settled) && world.turns_of(later).next().is_some()
        });
    }
}
