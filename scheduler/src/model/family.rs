//! Settlement, and the tasks that depend on it: parents, and those that run `--after`.

use std::collections::BTreeSet;
use std::iter::successors;

use lanes_proto::Word;
use lanes_proto::v1::{Cause, Policy, State, ToolCall};
use serde::{Deserialize, Serialize};

use super::{Millis, Note, Refusal, Spec, Stage, Subject, Task, TaskId, Turn, TurnKey, World};
use crate::refuse;

/// How many generations may descend from a task that a person started.
pub const DEPTH_LIMIT: usize = 3;
pub const CHILD_LIMIT: usize = 32;
/// How many digests a task may get before a person sends it a turn again.
pub const WAKE_LIMIT: u32 = 20;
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

/// How much a policy lets through without a person.
fn width(policy: Policy) -> u8 {
    match policy {
        Policy::None => 0,
        Policy::Unspecified | Policy::Ask => 1,
        Policy::Reads => 2,
        Policy::All => 3,
    }
}

impl World {
    /// The task and then its ancestors, as far as they are loaded.
    pub fn lineage(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        successors(self.tasks.get(&id), |task| self.tasks.get(&task.spec.parent?))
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

    pub(super) fn admit_child(&self, parent: TaskId, child: &Spec) -> Result<(), Refusal> {
        let Task { spec, children, .. } = &self.tasks[parent];
        let name = &spec.name;
        if !spec.delegate {
            refuse!(Forbidden, "{name} was not started with --delegate, so it cannot start tasks");
        }
        if self.lineage(parent).count() > DEPTH_LIMIT {
            refuse!(
                Limit,
                "{name} is {DEPTH_LIMIT} levels below its root, the most there may be; do this work yourself"
            );
        }
        if children.len() >= CHILD_LIMIT {
            refuse!(
                Limit,
                "{name} has {CHILD_LIMIT} children, the most a task may have; send to one of them instead"
            );
        }
        if width(child.policy) > width(spec.policy) {
            refuse!(
                Forbidden,
                "a child's approval policy cannot be wider than its parent's, and `{}` is",
                child.policy.word()
            );
        }
        // Every ancestor waits for the child, so the child must not wait for one, however indirectly.
        let (mut ahead, mut seen) = (child.after.clone(), BTreeSet::new());
        while let Some(id) = ahead.pop() {
            if let Some(ancestor) = self.lineage(parent).find(|ancestor| ancestor.id == id) {
                refuse!(
                    Invalid,
                    "--after would make a cycle: {} cannot settle before the new task has",
                    ancestor.name()
                );
            }
            if let Some(task) = self.tasks.get(&id).filter(|_| seen.insert(id)) {
                ahead.extend(task.awaiting.iter().chain(&task.children));
            }
        }
        Ok(())
    }

    /// Checks a turn that an agent gives a descendant, and makes it wait for a person if it would
    /// act more freely than that agent may.
    pub(super) fn admit_turn(
        &mut self,
        caller: TaskId,
        key: TurnKey,
        text: String,
        now: Millis,
    ) -> Result<(), Refusal> {
        let (parent, child) = (&self.tasks[caller], &self.tasks[key.task].spec);
        let (name, active) = (parent.name(), self.active_turn(caller));
        if active.is_some_and(|turn| turn.halt().is_some())
            || parent.lane.is_some_and(|lane| self.lanes[lane].stopping)
        {
            refuse!(WrongState, "{name} is being stopped, and starts nothing new");
        }
        if parent.wakes >= WAKE_LIMIT {
            refuse!(
                Limit,
                "{name} has been woken {WAKE_LIMIT} times with no word from a person, the most it may be; sum up and end your turn"
            );
        }
        if !child.never_asks || parent.spec.never_asks || parent.spec.policy == Policy::All {
            return Ok(());
        }
        if parent.spec.policy == Policy::None {
            refuse!(
                Forbidden,
                "{} acts without asking, which {name}'s policy `none` denies",
                child.harness
            );
        }
        let tool = ToolCall {
            title: format!(
                "Run {} on {}, which does not ask before it acts",
                child.name, child.harness
            ),
            kind: "execute".to_owned(),
            input: text,
            paths: vec![child.directory.clone()],
            ..ToolCall::default()
        };
        let asker =
            caller.turn(active.map_or(parent.last.map_or(0, |last| last.seq), |turn| turn.key.seq));
        let options = vec!["allow_once".to_owned(), "reject_once".to_owned()];
        let approval = self.ask(asker, Subject::Child(key), tool, options, now);
        self.turns.edit(key).stage = Stage::Gated(approval);
        Ok(())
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
        let names: Vec<_> = news.iter().map(|news| news.name.as_str()).collect();
        self.enqueue(id, format!("Digest of {}", names.join(", ")), news, now);
    }

    fn tell_parent(&mut self, id: TaskId) {
        let task = self.tasks.edit(id);
        let (mut reports, silenced) =
            (std::mem::take(&mut task.reports), std::mem::take(&mut task.silenced));
        let Some(parent) = task.spec.parent.filter(|_| !silenced) else { return };
        let name = task.name().to_owned();
        let (seq, state, cause) = self.task_state(&self.tasks[id]);
        let news = &mut self.tasks.edit(parent).news;
        // Only a child's latest outcome is news, but none of its reports is dropped.
        reports.splice(
            ..0,
            news.extract_if(.., |news| news.turn.task == id).flat_map(|news| news.reports),
        );
        news.push(News { turn: id.turn(seq), name, state, cause, reports });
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
