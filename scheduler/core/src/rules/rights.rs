//! What an agent may start from its lane: how much, and how free.

use std::collections::BTreeSet;
use std::path::Path;

use crate::refusal::{CHILD_LIMIT, DEPTH_LIMIT, Refusal, WAKE_LIMIT};
use crate::rows::*;
use crate::world::World;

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

    /// The ways in which this task may act more freely than `agent` may, as a phrase.
    fn freedoms_beyond(&self, agent: &Self) -> Option<String> {
        if agent.policy == Policy::All || agent.unrestrained {
            return None;
        }
        let own = self.settings();
        let same_kind = self.harness == agent.harness;
        let set_otherwise = if same_kind { own != agent.settings() } else { !own.is_empty() };
        let settings = if own.is_empty() { "its default mode".to_owned() } else { own.join(", ") };
        let is_inside = Path::new(&self.directory).starts_with(agent.place())
            || Path::new(self.origin()).starts_with(agent.origin()) && self.worktree.is_some();
        let ignores_holds = self.checkout == Checkout::Shared && agent.checkout != Checkout::Shared;
        let own_commands = [
            (self.commands.setup.as_ref().filter(|_| self.sets_up), &agent.commands.setup),
            (self.commands.check.as_ref(), &agent.commands.check),
        ];
        let own_commands = own_commands
            .into_iter()
            .filter_map(|(own, agents)| own.filter(|_| own != agents.as_ref()));
        let own_commands: Vec<_> = own_commands.map(|command| format!("`{command}`")).collect();
        let freedoms = [
            (!own_commands.is_empty(), format!("runs {} unasked", own_commands.join(" and "))),
            (self.never_asks && !(same_kind && agent.never_asks), "acts without asking".to_owned()),
            (set_otherwise, format!("runs with {settings}")),
            (!is_inside, format!("works outside {}", agent.place())),
            (ignores_holds, "runs beside others in its checkout".to_owned()),
        ];
        let taken = freedoms.into_iter().filter_map(|(taken, freedom)| taken.then_some(freedom));
        taken.reduce(|all, one| format!("{all} and {one}"))
    }
}

impl World {
    pub(crate) fn allow_child(&self, parent: TaskId, child: &Spec) -> Result<(), Refusal> {
        let Task { spec, children, .. } = &self.tasks[parent];
        let name = spec.name.clone();
        if !spec.delegate {
            return Err(Refusal::NotDelegating(name));
        }
        if self.lineage(parent).count() > DEPTH_LIMIT {
            return Err(Refusal::TooDeep(name));
        }
        if children.len() >= CHILD_LIMIT {
            return Err(Refusal::TooManyChildren(name));
        }
        if width(child.policy) > width(spec.policy) {
            return Err(Refusal::WiderPolicy(child.policy));
        }
        self.refuse_cycle(parent, &child.after)?;
        self.refuse_deadlock(parent, &child.harness)
    }

    /// Every ancestor waits for a child, so the child must not wait for one, however indirectly.
    pub(crate) fn refuse_cycle(&self, parent: TaskId, after: &[TaskId]) -> Result<(), Refusal> {
        let mut ahead = after.to_vec();
        let mut seen = BTreeSet::new();
        while let Some(id) = ahead.pop() {
            if let Some(ancestor) = self.lineage(parent).find(|ancestor| ancestor.id == id) {
                return Err(Refusal::Cycle(ancestor.spec.name.clone()));
            }
            if let Some(task) = self.tasks.get(&id).filter(|_| seen.insert(id)) {
                ahead.extend(task.awaiting.iter().chain(&task.children));
            }
        }
        Ok(())
    }

    /// An ancestor whose session cannot be reloaded keeps its lane while it waits.
    fn refuse_deadlock(&self, parent: TaskId, harness: &str) -> Result<(), Refusal> {
        let keeps_lane =
            |task: &&Task| task.lane.is_some_and(|lane| self.lanes[lane].is_irreplaceable());
        let keepers: Vec<_> = self.lineage(parent).filter(keeps_lane).collect();
        let Some(first) = keepers.first() else { return Ok(()) };
        let of_harness = keepers.iter().filter(|task| task.spec.harness == harness).count();
        let fill_the_cap = keepers.len() >= self.settings.cap;
        if fill_the_cap || of_harness >= self.harness_limit(harness) {
            let ancestor = first.spec.name.clone();
            return Err(Refusal::NoPlaceForChild { ancestor, by_harness: !fill_the_cap });
        }
        Ok(())
    }

    /// Checks a turn that an agent gives a descendant, and makes it wait for a person if it would
    /// act more freely than that agent may.
    pub(crate) fn allow_turn(
        &mut self,
        agent: TaskId,
        key: TurnKey,
        prompt: &str,
    ) -> Result<(), Refusal> {
        self.may_give_work(agent)?;
        let parent = &self.tasks[agent];
        let child = &self.tasks[key.task].spec;
        let Some(freedoms) = child.freedoms_beyond(&parent.spec) else { return Ok(()) };
        if parent.spec.policy == Policy::None {
            let harness = child.harness.clone();
            let parent = parent.spec.name.clone();
            return Err(Refusal::PolicyDeniesChild { harness, freedoms, parent });
        }
        let delegates = if child.delegate { ", and may start children" } else { "" };
        let tool = Tool {
            title: format!("Run {} on {}, which {freedoms}{delegates}", child.name, child.harness),
            kind: "execute".to_owned(),
            input: prompt.to_owned(),
            paths: vec![child.directory.clone()],
            ..Tool::default()
        };
        let asker = agent.turn(self.current_seq(parent).unwrap_or(0));
        let choices = [Decision::Allow, Decision::Deny].map(|it| Choice::of_kind(it.kind()));
        let approval = self.ask(asker, AskKind::Gate(key), tool, choices.into());
        self.turns.edit(key).stage = Stage::Gated(approval);
        Ok(())
    }

    /// Checks a descendant that an agent lets go on, by a verb that has no approval.
    pub(crate) fn allow_release(&self, agent: TaskId, id: TaskId) -> Result<(), Refusal> {
        self.may_give_work(agent)?;
        let child = &self.tasks[id].spec;
        match child.freedoms_beyond(&self.tasks[agent].spec) {
            None => Ok(()),
            Some(freedoms) => Err(Refusal::FreerChild { task: child.name.clone(), freedoms }),
        }
    }

    fn may_give_work(&self, id: TaskId) -> Result<(), Refusal> {
        let agent = &self.tasks[id];
        if self.active_turn(id).is_some_and(|turn| turn.halt().is_some())
            || agent.lane.is_some_and(|lane| self.lanes[lane].stopping)
        {
            return Err(Refusal::BeingStopped(agent.spec.name.clone()));
        }
        if agent.wakes >= WAKE_LIMIT {
            return Err(Refusal::TooManyWakes(agent.spec.name.clone()));
        }
        Ok(())
    }
}
