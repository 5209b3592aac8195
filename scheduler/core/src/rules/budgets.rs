//! Counting what agents use, and stopping them at a bound.

use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Record, Spent};

use crate::command::Excerpt;
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::time::Now;
use crate::world::World;

const UNCOUNTED: &str = "It uses a model with no price, which `max_daily_cost` does not count; `max_daily_tokens` does.";

impl World {
    /// An agent may go on spending after its turn, when its turn and its ancestors are out of memory.
    pub(crate) fn load_spenders(
        &mut self,
        history: &dyn History,
        lane: LaneId,
        journal: &Excerpt,
    ) -> Result<(), Refusal> {
        let Some(task) = self.lanes.get(&lane).and_then(|lane| lane.task) else { return Ok(()) };
        for Record { fact, .. } in &journal.records {
            let Some(Fact::Spent(spent)) = fact else { continue };
            self.load(history, task)?;
            let key = task.turn(spent.seq);
            if !self.turns.contains_key(&key) {
                history.turn(key)?.into_iter().for_each(|turn| self.turns.load(key, turn));
            }
        }
        Ok(())
    }

    pub(crate) fn spend(&mut self, id: TaskId, Spent { seq, usage, unpriced }: Spent) {
        let usage = Usage { unpriced, ..usage.unwrap_or_default().into() };
        let key = id.turn(seq);
        if self.turns.contains_key(&key) {
            self.turns.edit(key).usage += usage;
        }
        let task = self.tasks.edit(id);
        if unpriced && !task.usage.unpriced && self.settings.daily.cost.is_some() {
            task.note(UNCOUNTED.to_owned(), self.now.wall);
        }
        task.usage += usage;
        for ancestor in Vec::from_iter(self.lineage(id).map(|task| task.id)) {
            let task = self.tasks.edit(ancestor);
            task.tree_usage += usage;
            if task.excess().is_some() {
                self.looks_changed.extend(self.descendants(ancestor));
            }
        }
        self.enter_in_ledger(key, usage);
    }

    pub(crate) fn enter_in_ledger(&mut self, turn: TurnKey, usage: Usage) {
        let spec = &self.tasks[turn.task].spec;
        let (harness, project) = (spec.harness.clone(), spec.project().to_owned());
        self.spendings.push(Spending { turn, time: self.now.wall, harness, project, usage });
    }

    /// The daily total counts what has a price, and is not stopped by what has none.
    pub fn usage_today(&self, now: Now) -> Usage {
        let spent = self.spendings.iter().fold(self.stored_today(now), |all, it| all + it.usage);
        Usage { unpriced: false, ..spent }
    }

    fn stored_today(&self, now: Now) -> Usage {
        if now.wall < self.day.ends { self.day.usage } else { Usage::default() }
    }

    pub fn daily_excess(&self) -> Option<Excess> {
        self.settings.daily.excess(&self.usage_today(self.now))
    }

    pub(crate) fn has_just_spent_the_day(&self) -> bool {
        let before = self.settings.daily.excess(&self.stored_today(self.now));
        before.is_none() && self.daily_excess().is_some()
    }

    /// The task or ancestor that has reached a bound.
    fn bounded_by(&self, id: TaskId) -> Option<(&Task, Excess)> {
        self.lineage(id).find_map(|task| Some((task, task.excess()?)))
    }

    pub(crate) fn require_budget(&self, id: TaskId) -> Result<(), Refusal> {
        match self.bounded_by(id) {
            Some((task, excess)) => Err(Refusal::OverBudget(task.spec.name.clone(), excess)),
            None => Ok(()),
        }
    }

    fn over_own_budget(&self, id: TaskId) -> Option<Outcome> {
        let (task, excess) = self.bounded_by(id)?;
        Some(over_budget(format!("{} has {excess}", task.name())))
    }

    /// What an agent that is at work in this lane must be stopped with.
    pub(crate) fn overspent(&self, lane: &Lane) -> Option<Outcome> {
        let task =
            lane.task.filter(|&id| !lane.runs_job() && !self.tasks[id].spec.runs_commands)?;
        let daily = || {
            Some(over_budget(format!("Today's work has {} by the config", self.daily_excess()?)))
        };
        self.over_own_budget(task).or_else(daily)
    }

    /// Fails or holds each turn that would start past a bound. Returns whether there was one.
    pub(crate) fn fail_over_budget(&mut self) -> bool {
        let mut has_failed = false;
        for id in self.touched_tasks() {
            let Some(outcome) = self.over_own_budget(id) else { continue };
            let task = &self.tasks[id];
            let next = self.next_prompt(task).filter(|turn| self.own_wait(task, turn).is_none());
            let Some(key) = next.map(|turn| turn.key) else { continue };
            // A retry goes on from the first turn that the bound stopped, so the rest stay behind that.
            if task.last.is_some_and(|last| last.cause == Cause::OverBudget) {
                self.hold(id, |_| true, &outcome.detail);
            }
            if !self.turns[key].is_held() {
                self.end_turn(key, outcome);
            }
            has_failed = true;
        }
        has_failed
    }
}

fn over_budget(detail: String) -> Outcome {
    Outcome::new(State::Failed, Cause::OverBudget, detail)
}
