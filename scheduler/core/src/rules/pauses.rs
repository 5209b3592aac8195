//! Keeping turns from a provider that would refuse them, and finding out when it no longer does.

use std::collections::BTreeSet;

use crate::rows::*;
use crate::world::{Wait, World};

/// How often the time between two tries doubles.
const DOUBLINGS: u32 = 6;

impl World {
    /// What keeps every turn from this route.
    pub(crate) fn route_wait(&self, route: &Route) -> Option<Wait> {
        let bars = |pause: &&Pause| match pause.stage {
            PauseStage::Trial(turn) => self.running_trial(turn).is_some(),
            _ => true,
        };
        // The one that lasts longest, which is one that waits for a person.
        let length =
            |pause: &&Pause| (matches!(pause.stage, PauseStage::ForAPerson(_)), pause.end());
        let covering = self.pauses.values().filter(|pause| pause.covers(route));
        let pause = covering.filter(bars).max_by_key(length);
        let is_spent = !route.runs_commands && self.daily_excess().is_some();
        (pause.map(|pause| Wait::Paused(Box::new(pause.clone()))))
            .or(is_spent.then_some(Wait::Tomorrow(self.now.midnight)))
    }

    fn running_trial(&self, turn: Option<TurnKey>) -> Option<&Turn> {
        self.turns.get(&turn?).filter(|turn| matches!(turn.stage, Stage::Active { .. }))
    }

    fn scopes(&self, which: impl Fn(&Pause) -> bool) -> Vec<Scope> {
        self.pauses.values().filter(|pause| which(pause)).map(|it| it.scope.clone()).collect()
    }

    /// An agent's turn has come to this outcome, which may say something of its provider.
    pub(crate) fn learn_of_provider(&mut self, turn: &Turn, outcome: &Outcome) {
        let route = self.tasks[turn.key.task].route_for(turn);
        let reason = match outcome.cause {
            _ if outcome.state == State::Completed => return self.end_trials(turn.key),
            _ if !route.waits_out_limits => return,
            Cause::ProviderUnavailable => PauseReason::ProviderUnavailable,
            Cause::RateLimited => PauseReason::RateLimited,
            Cause::AuthRequired => PauseReason::AuthRequired,
            _ => return,
        };
        let now = self.now.wall;
        let models = outcome.models.to_lowercase();
        let scope = Scope { harness: route.harness, login: Some(route.login), models };
        let mut pause = self.pauses.get(&scope).cloned().unwrap_or(Pause {
            scope: scope.clone(),
            met_by: BTreeSet::new(),
            reason,
            began: now,
            reset: None,
            tries: 0,
            stage: PauseStage::Until(now),
        });
        pause.met_by.insert(route.model);
        // Turns that ran side by side meet the same limit, and only a trial finds out anything new.
        if let PauseStage::Trial(trial) = pause.stage {
            if trial != Some(turn.key) && outcome.reset.is_none_or(|reset| reset <= now) {
                return self.pauses.insert(scope, pause);
            }
            (pause.reason, pause.reset, pause.tries) = (reason, None, pause.tries + 1);
        }
        pause.reason = pause.reason.max(reason);
        pause.reset = pause.reset.max(outcome.reset.filter(|&reset| reset > now));
        let backed_off =
            now + self.settings.backoff.saturating_mul(1 << pause.tries.min(DOUBLINGS));
        pause.stage = match pause.reset {
            _ if pause.reason == PauseReason::AuthRequired => PauseStage::ForAPerson(now),
            Some(reset) if pause.tries == 0 => PauseStage::Until(reset),
            // One that is a second away, again and again, is no reason to try each second.
            Some(reset) => PauseStage::Until(reset.max(now + self.settings.backoff)),
            None => PauseStage::Until(backed_off),
        };
        self.pauses.insert(scope, pause);
    }

    /// A turn starts, and is the one that tries wherever one may.
    pub(crate) fn begin_trials(&mut self, key: TurnKey) {
        let route = self.tasks[key.task].route_for(&self.turns[key]);
        for scope in self.scopes(|pause| pause.covers(&route)) {
            self.pauses.edit(scope).stage = PauseStage::Trial(Some(key));
        }
    }

    fn end_trials(&mut self, key: TurnKey) {
        for scope in self.scopes(|pause| pause.stage == PauseStage::Trial(Some(key))) {
            self.pauses.remove(scope);
        }
    }

    /// Whether the model has answered in this turn, which runs or has only just ended.
    pub(crate) fn is_served(&self, turn: &Turn) -> bool {
        let health = turn.lane.and_then(|lane| self.health(lane));
        health.is_some_and(|health| health.served && health.turn == turn.key.seq)
    }

    pub(crate) fn watch_pauses(&mut self) {
        for scope in self.scopes(|_| true) {
            let stage = self.pauses[scope.clone()].stage;
            match stage {
                PauseStage::Until(time) if self.has_struck(time) => {
                    self.pauses.edit(scope).stage = PauseStage::Trial(None);
                }
                PauseStage::Trial(turn)
                    if self.running_trial(turn).is_some_and(|turn| self.is_served(turn)) =>
                {
                    self.pauses.remove(scope);
                }
                _ => {}
            }
        }
        if self.daily_excess().is_some() {
            self.has_struck(self.now.midnight);
        }
    }

    /// A trial that no turn is waiting to make would only read as a pause for ever.
    pub(crate) fn drop_idle_trials(&mut self) {
        let is_wanted = |pause: &Pause| {
            let owners = self.lanes.values().filter_map(|lane| self.tasks.get(&lane.task?));
            let mut turns = owners.filter_map(|task| Some((task, self.turns_of(task.id).last()?)));
            self.index.line.heads().any(|(route, _)| pause.covers(route))
                || turns.any(|(task, turn)| pause.covers(&task.route_for(turn)))
        };
        for scope in self.scopes(|it| matches!(it.stage, PauseStage::Trial(_)) && !is_wanted(it)) {
            self.pauses.remove(scope);
        }
    }

    /// A person who gives work to a harness that wanted a login may have logged in. That is taken
    /// for granted of the task that was refused, and of any other once there has been time to.
    pub(crate) fn try_login_again(&mut self, key: TurnKey) {
        let task = &self.tasks[key.task];
        let route = task.route_for(&self.turns[key]);
        let was_refused = task.last.is_some_and(|last| last.cause == Cause::AuthRequired);
        let may_be_mended = |pause: &Pause| {
            let PauseStage::ForAPerson(since) = pause.stage else { return false };
            pause.reason == PauseReason::AuthRequired
                && (was_refused || since + self.settings.backoff <= self.now.wall)
        };
        for scope in self.scopes(|pause| pause.covers(&route) && may_be_mended(pause)) {
            let now = self.now.wall;
            let pause = self.pauses.edit(scope);
            pause.stage = PauseStage::Trial(None);
            // The login was at a limit as well.
            if let Some(reset) = pause.reset.filter(|&reset| reset > now) {
                (pause.reason, pause.stage) = (PauseReason::RateLimited, PauseStage::Until(reset));
            }
            // It is the one to try, so that no turn of the queue pays for a mistake.
            self.tasks.edit(key.task).ticket = 0;
        }
    }

    pub(crate) fn pause_harness(&mut self, harness: String) {
        let scope = Scope::whole(harness);
        let began = self.pauses.get(&scope).map_or(self.now.wall, |pause| pause.began);
        let pause = Pause {
            scope: scope.clone(),
            met_by: BTreeSet::new(),
            reason: PauseReason::ByHand,
            began,
            reset: None,
            tries: 0,
            stage: PauseStage::ForAPerson(began),
        };
        self.pauses.insert(scope, pause);
    }

    pub(crate) fn resume_harness(&mut self, harness: String) {
        self.pauses.remove(Scope::whole(harness.clone()));
        let waits = |pause: &Pause| !matches!(pause.stage, PauseStage::Trial(_));
        for scope in self.scopes(|pause| pause.scope.harness == harness && waits(pause)) {
            self.pauses.edit(scope).stage = PauseStage::Trial(None);
        }
    }
}
