//! Taking up a task that fell short, with all that was stopped or held because it did.

use std::collections::BTreeSet;

use crate::command::{Caller, NewTry};
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    /// Returns the continuation, unless the task needed none.
    pub(crate) fn retry(
        &mut self,
        history: &dyn History,
        caller: Caller,
        id: TaskId,
        NewTry { environment, limits, budget, memory }: NewTry,
    ) -> Result<Option<TurnKey>, Refusal> {
        if self.closing {
            return Err(Refusal::ShuttingDown);
        }
        let task = self.tasks.edit(id);
        let name = task.spec.name.clone();
        task.spec.budget = task.spec.budget.changed_by(budget);
        task.spec.memory = memory.or(task.spec.memory);
        task.limits = limits;
        self.require_budget(id)?;

        let mut has_effect = budget != Default::default() || memory.is_some();
        if let Some(key) = self.queued_continuation(id).map(|turn| turn.key) {
            self.change_login(id, self.turns[key].environment, environment);
            self.try_login_again(key);
            return Ok(Some(key));
        }
        let is_at_work = self.is_at_own_work(&self.tasks[id]);
        let mut continuation = None;
        if !is_at_work && self.has_work_to_retry(&self.tasks[id]) {
            continuation = self.take_up_turn(history, id, environment)?;
            has_effect = true;
        }
        if caller == Caller::Person {
            self.tasks.edit(id).wakes = 0;
            has_effect |= self.retry_descendants(history, id, environment)?;
        }
        match (has_effect, is_at_work) {
            (false, true) => Err(Refusal::StillAtWork(name)),
            (false, false) => Err(Refusal::NothingToRetry(name)),
            (true, _) => Ok(continuation),
        }
    }

    fn is_at_own_work(&self, task: &Task) -> bool {
        self.turns_of(task.id).any(|turn| !turn.is_held())
            || self.job_of(task.id).is_some()
            || self.chores_of(task.id).any(|it| it.key().kind != ChoreKind::ImportBaseline)
            || task.is_landing()
    }

    fn has_work_to_retry(&self, task: &Task) -> bool {
        task.shortfall().is_some() || self.turns_of(task.id).any(Turn::is_held)
    }

    fn take_up_turn(
        &mut self,
        history: &dyn History,
        id: TaskId,
        environment: EnvironmentRef,
    ) -> Result<Option<TurnKey>, Refusal> {
        let shortfall = self.tasks[id].shortfall();
        let turn = shortfall.map(|it| self.records(history).turn(id.turn(it.seq))).transpose()?;
        // After a set-up that failed, the first turn is still to run.
        let cut_off = turn.filter(|turn| turn.is_ended()).map(|turn| turn.into_owned());
        self.reopen(history, id)?;
        self.lend_environment(id, environment);
        let check = &mut self.tasks.edit(id).check;
        (check.repairs_used, check.repairs_off) = (0, false);
        for key in self.turn_keys(id, Turn::is_digest).into_iter().rev() {
            self.take_news_back(&self.turns[key].clone());
            self.end_turn(
                key,
                Outcome::new(State::Cancelled, Cause::User, "A later one replaces it"),
            );
        }
        let mut continuation = None;
        if let Some((turn, Ending { cause, .. })) = cut_off.zip(shortfall) {
            if matches!(cause, Cause::AuthRequired | Cause::RateLimited) {
                self.change_login(id, turn.environment, environment);
            }
            if turn.is_digest() && turn.was_unsent && turn.continues.is_none() {
                self.take_news_back(&turn);
            } else {
                continuation = Some(self.continue_turn(&turn, cause, environment));
            }
        }
        self.resume(history, id)?;
        continuation.into_iter().for_each(|key| self.try_login_again(key));
        Ok(continuation)
    }

    /// A digest that was never sent is written anew, since its children may go on too.
    fn take_news_back(&mut self, digest: &Turn) {
        let TurnKind::Digest(old) = &digest.kind else { return };
        let news = &mut self.tasks.edit(digest.key.task).news;
        for old in old.iter().rev() {
            match news.iter_mut().find(|later| later.turn.task == old.turn.task) {
                Some(later) => drop(later.reports.splice(..0, old.reports.iter().cloned())),
                None => news.insert(0, old.clone()),
            }
        }
    }

    /// The turns that were to use a login that failed get the environment that has another.
    fn change_login(&mut self, id: TaskId, old: EnvironmentRef, new: EnvironmentRef) {
        let uses_old = |turn: &Turn| turn.is_queued() && turn.environment.login == old.login;
        for key in self.turn_keys(id, |turn| old.login != new.login && uses_old(turn)) {
            self.turns.edit(key).environment = new;
        }
    }

    /// A budget stops a whole tree, so a higher one lets all of it go on. Returns whether any does.
    fn retry_descendants(
        &mut self,
        history: &dyn History,
        id: TaskId,
        environment: EnvironmentRef,
    ) -> Result<bool, Refusal> {
        let tree = self.records(history).tree(id)?;
        let was_stopped = |task: &Task| {
            task.id != id
                && !task.closed
                && task.last.is_some_and(|it| it.cause == Cause::OverBudget)
        };
        let stopped: Vec<_> = tree.iter().filter(|it| was_stopped(it)).map(|it| it.id).collect();
        let mut retried = BTreeSet::new();
        for below in stopped.into_iter().rev() {
            self.load(history, below)?;
            let task = &self.tasks[below];
            if self.require_budget(below).is_ok() && !self.is_at_own_work(task) {
                let login = task.environment.login;
                self.take_up_turn(history, below, EnvironmentRef { login, ..environment })?;
                retried.insert(below);
            }
        }
        let has_any = !retried.is_empty();
        retried.extend((!self.is_out_of_work(&self.tasks[id])).then_some(id));
        self.await_retried(history, retried)?;
        Ok(has_any)
    }

    /// The tasks that were held because those fell short wait for them again, and so on down the line.
    fn await_retried(
        &mut self,
        history: &dyn History,
        mut retried: BTreeSet<TaskId>,
    ) -> Result<(), Refusal> {
        let never_ran = |task: &&Task| task.settled && !task.closed && task.last.is_none();
        let mut held: Vec<_> = self.tasks.values().filter(never_ran).map(|task| task.id).collect();
        held.sort_by_key(|&id| self.tasks[id].created);
        loop {
            let before = held.len();
            for later in std::mem::take(&mut held) {
                if !self.await_again_if_clear(history, later, &retried)? {
                    held.push(later);
                    continue;
                }
                retried.insert(later);
            }
            if held.len() == before {
                return Ok(());
            }
        }
    }

    fn await_again_if_clear(
        &mut self,
        history: &dyn History,
        id: TaskId,
        retried: &BTreeSet<TaskId>,
    ) -> Result<bool, Refusal> {
        let after = self.tasks[id].spec.after.iter().copied();
        let (open, settled): (Vec<_>, Vec<_>) =
            after.partition(|&earlier| retried.contains(&earlier) || !self.is_settled(earlier));
        if !open.iter().any(|earlier| retried.contains(earlier)) {
            return Ok(false);
        }
        self.load(history, id)?;
        let records = self.records(history);
        let fell_short = |&id: &TaskId| records.task(id).is_ok_and(|it| self.lack(&it).is_some());
        let parent = self.tasks[id].spec.parent;
        let is_clear = !settled.iter().any(fell_short)
            && parent.is_none_or(|parent| self.refuse_cycle(parent, &open).is_ok())
            && self.require_budget(id).is_ok();
        if is_clear {
            self.resume(history, id)?;
            self.tasks.edit(id).awaiting = open.into_iter().collect();
        }
        Ok(is_clear)
    }
}

impl Task {
    /// The turn that was not seen through, if that is how the task stands.
    pub fn shortfall(&self) -> Option<Ending> {
        let expired = |seq| Ending { seq, state: State::Cancelled, cause: Cause::Expired };
        self.last.filter(|last| last.state != State::Completed).or(self.expired.map(expired))
    }
}
