//! Settlement, and the tasks that depend on it: parents, and those that run `--after`.

use std::collections::BTreeSet;
use std::iter::successors;

use lanes_proto::Word;
use lanes_proto::v1::{Cause, State};
use serde::{Deserialize, Serialize};

use super::task::Last;
use super::{Millis, Note, Refusal, Stage, Task, TaskId, Turn, TurnKey, World};
use crate::refuse;

const REPORT_LIMIT: usize = 20;

/// A child's settlement, as its parent will be told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub turn: TurnKey,
    pub name: String,
    pub state: State,
    pub cause: Cause,
    pub reports: Vec<String>,
}

impl World {
    /// The task and then its ancestors, as far as they are loaded.
    pub fn lineage(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        successors(self.tasks.get(&id), |task| self.tasks.get(&task.spec.parent?))
    }

    pub fn root(&self, id: TaskId) -> &Task {
        self.lineage(id).last().unwrap_or(&self.tasks[id])
    }

    /// The descendants that are loaded, which include every unsettled one.
    pub fn descendants(&self, id: TaskId) -> Vec<TaskId> {
        let children =
            self.tasks[id].children.iter().filter(|child| self.tasks.contains_key(child));
        children.flat_map(|&child| [vec![child], self.descendants(child)].concat()).collect()
    }

    pub(super) fn has_open_child(&self, task: &Task) -> bool {
        task.children.iter().any(|child| self.tasks.get(child).is_some_and(|child| !child.settled))
    }

    /// Leaves a message for the parent. It wakes nobody.
    pub fn report(&mut self, id: TaskId, text: String, now: Millis) -> Result<(), Refusal> {
        let task = self.tasks.edit(id);
        if task.spec.parent.is_none() {
            refuse!(WrongState, "{} has no parent to report to", task.name());
        }
        if task.reports.len() >= REPORT_LIMIT {
            refuse!(
                Limit,
                "{REPORT_LIMIT} reports are waiting, the most there may be; say the rest in your final message"
            );
        }
        if !task.reports.contains(&text) {
            task.reports.push(text.clone());
            task.record(Note { time: now, text, report: true });
        }
        Ok(())
    }

    /// The parent has read this turn's result, and needs no digest of it. Returns the reports
    /// that the digest would have held.
    pub fn mark_read(&mut self, parent: TaskId, turn: TurnKey) -> Vec<String> {
        let read = self.tasks.edit(parent).news.extract_if(.., |news| news.turn == turn);
        read.flat_map(|news| news.reports).collect()
    }

    /// Brings `settled` up to date for the tasks that this step touched, child before parent.
    pub(super) fn settle(&mut self, now: Millis) {
        let by_turn = self.turns.changes().map(|(key, ..)| key.task);
        let mut touched: BTreeSet<_> =
            self.tasks.changes().map(|(&id, ..)| id).chain(by_turn).collect();
        while let Some(id) = touched.pop_first() {
            let Some(task) = self.tasks.get(&id) else { continue };
            let idle = self.turns_of(id).all(Turn::is_held) && !self.has_open_child(task);
            let settled = idle && task.news.is_empty();
            let (was_settled, parent) = (task.settled, task.spec.parent);
            if idle && !settled {
                self.wake(id, now);
            }
            if settled == was_settled {
                continue;
            }
            let task = self.tasks.edit(id);
            (task.settled, task.updated) = (settled, now);
            touched.extend(parent);
            if settled {
                self.tell_parent(id);
                let later = self.tasks.values().filter(|later| later.awaiting.contains(&id));
                for later in later.map(|later| later.id).collect::<Vec<_>>() {
                    self.release(later, id, now);
                    touched.insert(later);
                }
            }
        }
    }

    fn wake(&mut self, id: TaskId, now: Millis) {
        let task = self.tasks.edit(id);
        let news = std::mem::take(&mut task.news);
        (task.wakes, task.closed) = (task.wakes + 1, false);
        let mut names: Vec<_> = news.iter().map(|news| news.name.as_str()).collect();
        names.dedup();
        self.enqueue(id, format!("Digest of {}", names.join(", ")), news, now);
    }

    fn tell_parent(&mut self, id: TaskId) {
        let Some(parent) = self.tasks[id].spec.parent else { return };
        let (seq, state, cause) = self.task_state(&self.tasks[id]);
        let task = self.tasks.edit(id);
        let is_new = task.told.replace(Last { seq, state, cause }) != task.told;
        let (mut reports, name) = (std::mem::take(&mut task.reports), task.name().to_owned());
        if std::mem::take(&mut task.silenced) {
            return;
        }
        // An earlier turn's outcome must not stand in for a later turn that never ran.
        let newest = id.turn(task.turns);
        let unstarted = match self.turns.get(&newest).map(|turn| &turn.stage) {
            _ if newest.seq == seq || (is_new && state != State::Completed) => None,
            Some(Stage::Ended { outcome, .. }) => Some((outcome.state, outcome.cause)),
            Some(_) => Some((State::Queued, Cause::Unspecified)),
            None => None,
        };
        let news = &mut self.tasks.edit(parent).news;
        if is_new || !reports.is_empty() {
            // Only a child's latest outcome is news, but none of its reports is dropped.
            let earlier = news.extract_if(.., |news| news.turn.task == id);
            reports.splice(..0, earlier.flat_map(|news| news.reports));
            news.push(News { turn: id.turn(seq), name: name.clone(), state, cause, reports });
        }
        if let Some((state, cause)) = unstarted {
            news.retain(|news| news.turn != newest);
            news.push(News { turn: newest, name, state, cause, reports: Vec::new() });
        }
    }

    /// A task is getting new work. While it was settled, what it was to run after may have settled
    /// too, or have come to wait for one of its ancestors.
    pub(super) fn await_again(&mut self, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        let mut awaiting = Vec::from_iter(task.awaiting.iter().copied());
        awaiting.retain(|earlier| self.tasks.get(earlier).is_some_and(|task| !task.settled));
        if let Some(parent) = task.spec.parent.filter(|_| task.settled) {
            self.refuse_cycle(parent, &awaiting)?;
        }
        self.tasks.edit(id).awaiting = awaiting.into_iter().collect();
        Ok(())
    }

    /// `earlier` has settled: `later` no longer waits for it, and is held unless it completed.
    pub(super) fn release(&mut self, later: TaskId, earlier: TaskId, now: Millis) {
        let task = self.tasks.edit(later);
        task.awaiting.remove(&earlier);
        task.waiting_since = now;
        let earlier = &self.tasks[earlier];
        let how = match self.task_state(earlier).1 {
            _ if self.turns_of(earlier.id).any(Turn::is_held) => "has held turns".to_owned(),
            State::Completed => return,
            state => format!("ended as {}", state.word()),
        };
        let reason = format!("it runs after {}, which {how}", earlier.name());
        for key in self.turn_keys(later, |turn| matches!(turn.stage, Stage::Gated(_))) {
            self.end_turn(key, super::Outcome::new(State::Cancelled, Cause::Expired, &reason), now);
        }
        self.hold(later, u32::MAX, &reason);
    }
}
