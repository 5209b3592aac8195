//! What an agent may start from its lane: how much, and how free.

use std::collections::BTreeSet;
use std::path::Path;

use lanes_proto::Word;
use lanes_proto::v1::{Checkout, Policy, ToolCall};

use super::{Millis, Refusal, Spec, Stage, Subject, Task, TaskId, TurnKey, World};
use crate::refuse;

/// How many generations may descend from a task that a person started.
pub const DEPTH_LIMIT: usize = 3;
pub const CHILD_LIMIT: usize = 32;
/// How many digests a task may get before a person sends it a turn again.
pub const WAKE_LIMIT: u32 = 20;

/// How much a policy lets through without a person.
fn width(policy: Policy) -> u8 {
    match policy {
        Policy::None => 0,
        Policy::Unspecified | Policy::Ask => 1,
        Policy::Reads => 2,
        Policy::All => 3,
    }
}

impl Spec {
    /// Lanes cannot tell what an agent's modes and options allow, so all but the model count.
    fn settings(&self) -> Vec<String> {
        let options = self.options.iter().filter(|(key, _)| *key != "model");
        options.map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// The checkout that its worktree was made from, or else its own place.
    fn origin(&self) -> &str {
        self.worktree.as_ref().map_or(self.place(), |tree| &tree.origin)
    }

    /// Each way in which this task may act more freely than `agent` may.
    fn liberties(&self, agent: &Self) -> Vec<String> {
        if agent.policy == Policy::All || agent.unrestrained {
            return Vec::new();
        }
        let (own, inherited) = (self.settings(), agent.settings());
        let same_kind = self.harness == agent.harness;
        let set_otherwise = if same_kind { own != inherited } else { !own.is_empty() };
        let settings = if own.is_empty() { "its default mode".to_owned() } else { own.join(", ") };
        let is_inside = Path::new(&self.directory).starts_with(agent.place())
            || Path::new(self.origin()).starts_with(agent.origin()) && self.worktree.is_some();
        let ignores_holds = self.checkout == Checkout::Shared && agent.checkout != Checkout::Shared;
        let liberties = [
            (self.never_asks && !(same_kind && agent.never_asks), "acts without asking".to_owned()),
            (set_otherwise, format!("runs with {settings}")),
            (!is_inside, format!("works outside {}", agent.place())),
            (ignores_holds, "runs beside others in its checkout".to_owned()),
        ];
        liberties.into_iter().filter_map(|(taken, liberty)| taken.then_some(liberty)).collect()
    }
}

impl World {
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
        self.refuse_cycle(parent, &child.after)?;
        self.refuse_deadlock(parent, &child.harness)
    }

    /// Every ancestor waits for a child, so the child must not wait for one, however indirectly.
    pub fn refuse_cycle(&self, parent: TaskId, after: &[TaskId]) -> Result<(), Refusal> {
        let (mut ahead, mut seen) = (after.to_vec(), BTreeSet::new());
        while let Some(id) = ahead.pop() {
            if let Some(ancestor) = self.lineage(parent).find(|ancestor| ancestor.id == id) {
                refuse!(
                    Invalid,
                    "--after would make a cycle: {} cannot settle before this task has",
                    ancestor.name()
                );
            }
            if let Some(task) = self.tasks.get(&id).filter(|_| seen.insert(id)) {
                ahead.extend(task.awaiting.iter().chain(&task.children));
            }
        }
        Ok(())
    }

    /// An ancestor whose session cannot be reloaded keeps its lane while it waits.
    fn refuse_deadlock(&self, parent: TaskId, harness: &str) -> Result<(), Refusal> {
        let lanes = self.lineage(parent).filter_map(|task| self.lanes.get(&task.lane?));
        let kept: Vec<_> = lanes.filter(|lane| lane.is_irreplaceable()).collect();
        let of_harness = kept.iter().filter(|lane| lane.harness == harness).count();
        let limit = match kept.first() {
            Some(_) if kept.len() >= self.settings.cap => "`lanes`",
            Some(_) if of_harness >= self.harness_limit(harness) => "`max_concurrent`",
            _ => return Ok(()),
        };
        refuse!(
            Limit,
            "{} cannot reload its session, so it keeps its lane, and a child would never get one; {limit} in the config makes room",
            self.tasks[kept[0].task].name()
        )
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
        self.may_give_work(caller)?;
        let (parent, child) = (&self.tasks[caller], &self.tasks[key.task].spec);
        let liberties = child.liberties(&parent.spec).join(" and ");
        if liberties.is_empty() {
            return Ok(());
        }
        if parent.spec.policy == Policy::None {
            refuse!(
                Forbidden,
                "a child on {} that {liberties} needs an approval, which {}'s policy `none` denies",
                child.harness,
                parent.name()
            );
        }
        let delegates = if child.delegate { ", and may start children" } else { "" };
        let tool = ToolCall {
            title: format!("Run {} on {}, which {liberties}{delegates}", child.name, child.harness),
            kind: "execute".to_owned(),
            input: text,
            paths: vec![child.directory.clone()],
            ..ToolCall::default()
        };
        let active = self.active_turn(caller).map(|turn| turn.key.seq);
        let asker = caller.turn(active.or(parent.last.map(|last| last.seq)).unwrap_or(0));
        let options = vec!["allow_once".to_owned(), "reject_once".to_owned()];
        let approval = self.ask(asker, Subject::Child(key), tool, options, Vec::new(), now);
        self.turns.edit(key).stage = Stage::Gated(approval);
        Ok(())
    }

    /// Checks a descendant that an agent lets go on, by a verb that has no approval.
    pub fn admit_release(&self, caller: TaskId, id: TaskId) -> Result<(), Refusal> {
        self.may_give_work(caller)?;
        let child = &self.tasks[id].spec;
        match child.liberties(&self.tasks[caller].spec).join(" and ").as_str() {
            "" => Ok(()),
            liberties => {
                refuse!(
                    Forbidden,
                    "only a person can let {} run so that it {liberties}",
                    child.name
                )
            }
        }
    }

    fn may_give_work(&self, caller: TaskId) -> Result<(), Refusal> {
        let (agent, active) = (&self.tasks[caller], self.active_turn(caller));
        let name = agent.name();
        if active.is_some_and(|turn| turn.halt().is_some())
            || agent.lane.is_some_and(|lane| self.lanes[lane].stopping)
        {
            refuse!(WrongState, "{name} is being stopped, and starts nothing new");
        }
        if agent.wakes >= WAKE_LIMIT {
            refuse!(
                Limit,
                "{name} has been woken {WAKE_LIMIT} times with no word from a person, the most it may be; sum up and end your turn"
            );
        }
        Ok(())
    }
}
