//! The models' providers, which count what they serve and at times refuse, and the judge of what
//! Lanes makes of that.

use std::collections::BTreeMap;

use lanes_core::*;
use lanes_proto::worker;

use super::disk::Disk;
use super::run::Run;
use super::setup::SHELL;

/// What one call of a model uses.
pub const TOKENS: u64 = 100;

/// How a harness's provider answers, until a time on the wall clock.
#[derive(Clone, Copy, Debug)]
pub struct Trouble {
    pub cause: Cause,
    pub until: u64,
    /// It says when it ends.
    pub is_announced: bool,
}

#[derive(Default)]
pub struct Providers {
    pub troubles: BTreeMap<&'static str, Trouble>,
    /// The tokens that each task's agent was really served, and all of them.
    served: BTreeMap<TaskId, u64>,
    total: u64,
    /// The lowest bound that each task has had.
    pub bounds: BTreeMap<TaskId, u64>,
    /// For a harness and a login: the reset that Lanes has been told of, unless a person overruled it.
    pub resets: BTreeMap<(String, u64), u64>,
}

impl Run {
    /// Serves a call, or says how it fails.
    pub(super) fn call_model(&mut self, task: TaskId, harness: &str) -> Option<worker::Outcome> {
        let wall = self.wall();
        let Some(trouble) = self.providers.troubles.get(harness).filter(|it| wall < it.until)
        else {
            *self.providers.served.entry(task).or_default() += TOKENS;
            self.providers.total += TOKENS;
            return None;
        };
        self.tally.count("agent.refused");
        let reset_time = trouble.is_announced.then(|| Millis(trouble.until).into());
        Some(worker::Outcome { reset_time, ..worker::Outcome::failed(trouble.cause.wire(), "") })
    }

    /// Whether the task, an ancestor or the day could be past a bound, by what was really served.
    pub(super) fn may_be_over_budget(&self, id: TaskId) -> bool {
        let Providers { served, total, bounds, .. } = &self.providers;
        let is_over = |id: TaskId| {
            let below = |task: &&TaskId| self.ledger.lineage(**task).any(|above| above == id);
            let used: u64 = served.keys().filter(below).map(|task| served[task]).sum();
            bounds.get(&id).is_some_and(|&bound| used >= bound)
        };
        self.ledger.lineage(id).any(is_over)
            || self.setup.daily_tokens.is_some_and(|bound| *total >= bound)
    }

    /// `world` holds a step that `disk` is about to take.
    pub(super) fn judge_limits(&mut self, world: &World, disk: &Disk) {
        for (key, was, turn) in world.turns.changes().filter_map(|(k, was, is)| Some((k, was, is?)))
        {
            let Some(task) = world.tasks.get(&key.task) else { continue };
            let account = (task.spec.harness.clone(), turn.environment.login);
            let ran = was.is_some_and(|was| matches!(was.stage, Stage::Active { .. }));
            match &turn.stage {
                Stage::Active { .. } if !ran && !turn.is_job() => self.judge_start(turn, world),
                Stage::Recording { outcome, .. } | Stage::Ended { outcome, .. } if ran => {
                    if let Some(reset) = outcome.reset.filter(|_| task.spec.waits_out_limits()) {
                        self.providers.resets.insert(account, reset.0);
                    }
                }
                _ => {}
            }
            if let Some(continuation) = turn.continues.filter(|it| was.is_none() && it.unasked > 0)
            {
                self.tally.count("lanes.continued");
                self.ledger.turn(*key).is_own = true;
                let earlier = self.ledger.turn(key.task.turn(continuation.previous));
                let (was_refused, was_parked) = (earlier.was_refused, earlier.was_parked);
                let streak = if was_parked { 1 } else { earlier.streak + 1 };
                self.ledger.turn(*key).streak = streak;
                let is_wanted = was_parked || (was_refused && task.spec.on_limit != OnLimit::Fail);
                require!(self, is_wanted, "{key:?} continues a turn unasked");
                require!(
                    self,
                    streak <= CONTINUATION_LIMIT,
                    "{key:?} is one continuation too many"
                );
            }
        }
        for task in world.tasks.changes().filter_map(|(_, _, is)| is) {
            let served = self.providers.served.get(&task.id).copied().unwrap_or(0);
            let counted = task.usage.tokens().unwrap_or(0);
            require!(self, counted <= served, "{:?} counts {counted} tokens of {served}", task.id);
        }
        for (_, was, _) in world.pauses.changes() {
            self.tally.count(if was.is_none() { "lanes.paused" } else { "lanes.pause_changed" });
        }
        self.judge_resends(world, disk);
    }

    fn judge_start(&mut self, turn: &Turn, world: &World) {
        let (key, task) = (turn.key, &world.tasks[turn.key.task]);
        let reset = self.providers.resets.get(&(task.spec.harness.clone(), turn.environment.login));
        let is_early = reset.is_some_and(|&reset| self.wall() < reset);
        require!(
            self,
            !is_early || !task.spec.waits_out_limits(),
            "{key:?} starts against a limit"
        );
        let is_over = |it: &Task| {
            it.spec.budget.tokens.is_some_and(|bound| it.tree_usage.tokens() >= Some(bound))
        };
        require!(self, !world.lineage(key.task).any(is_over), "{key:?} starts past a budget");
        let passes = world.turns_of(key.task).any(|it| it.continues.is_some() && it.key != key);
        require!(self, !passes, "{key:?} starts ahead of a continuation");
    }

    /// A request goes out again only if it is a command, or no agent has had it.
    fn judge_resends(&mut self, world: &World, disk: &Disk) {
        for turn in world.turns.changes().filter_map(|(_, was, is)| is.filter(|_| was.is_none())) {
            let Some(continuation) = turn.continues else { continue };
            let had_it = disk.turns.values().filter(|it| it.key.task == turn.key.task).any(|it| {
                let first = it.continues.map_or(it.key.seq, |it| it.first);
                first == continuation.first && self.ledger.turn(it.key).prompted.is_some()
            });
            let is_command = world.tasks[turn.key.task].spec.harness == SHELL;
            self.ledger.turn(turn.key);
            if continuation.resends && !is_command {
                self.tally.count("lanes.resent");
                require!(self, !had_it, "promise 1: {:?} repeats a prompt", turn.key);
            }
        }
    }

    /// Without faults in the lanes, no token goes uncounted.
    pub(super) fn judge_totals(&mut self, disk: &Disk) {
        let harmed = self.ledger.harmed_tasks();
        for task in disk.tasks.values().filter(|task| !harmed.contains(&task.id)) {
            let served = self.providers.served.get(&task.id).copied();
            let counted = task.usage.tokens();
            require!(
                self,
                counted == served,
                "{:?} counts {counted:?} tokens of {served:?}",
                task.id
            );
        }
    }
}
