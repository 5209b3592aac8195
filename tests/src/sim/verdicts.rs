//! Judges what Lanes says of checks and landings, by what really happened to the files.

use lanes_core::*;
use lanes_proto::v1::CheckState;

use super::disk::Disk;
use super::repository::tree;
use super::run::Run;

impl Run {
    /// `world` holds a step that `disk` is about to take.
    pub(super) fn judge_verdicts(&mut self, world: &World, disk: &Disk) {
        for turn in world.turns.changes().filter_map(|(_, was, is)| is.filter(|_| was.is_none())) {
            if turn.kind == TurnKind::Repair && turn.continues.is_none() {
                self.tally.count("check.repair");
                let spec = &world.tasks[turn.key.task].spec;
                let left = self.ledger.repairs.entry(turn.key.task).or_default();
                *left += 1;
                let is_allowed = *left <= spec.repairs && !spec.runs_commands;
                require!(self, is_allowed, "{:?} is one repair too many", turn.key);
            }
            self.ledger.turn(turn.key).is_own |= turn.is_job() || turn.kind == TurnKind::Repair;
        }
        for task in world.tasks.changes().filter_map(|(_, _, is)| is) {
            let was = disk.tasks.get(&task.id);
            if task.is_landing() && !was.is_some_and(Task::is_landing) {
                self.ledger.repairs.remove(&task.id);
            }
            if task.settled && was.is_some_and(|was| !was.settled) {
                self.judge_settlement(world, task);
            }
        }
    }

    fn judge_settlement(&mut self, world: &World, task: &Task) {
        let id = task.id;
        let is_completed = world.task_state(task).state == State::Completed;
        match world.check_state(task) {
            _ if task.spec.commands.check.is_none() => {}
            CheckState::Passed => {
                self.tally.count("check.passed");
                let checked = task.check.last.as_ref().and_then(|last| last.tree.as_deref());
                let is_true = checked.is_none_or(|it| self.repository.passed.contains(&tree(it)));
                require!(self, is_true, "{id:?} has passed on files that no check has");
            }
            _ if matches!(task.landing_stage(), Some(LandingStage::Landed(_))) => {}
            CheckState::Failed => self.tally.count("check.failed"),
            CheckState::Stale => self.tally.count("check.stale"),
            _ => require!(self, !is_completed, "{id:?} settles as completed with no verdict"),
        }
        match task.landing_stage() {
            Some(LandingStage::Landed(landed)) => {
                self.tally.count(if task.workspace.is_released() {
                    "land.released"
                } else {
                    "land.kept"
                });
                let is_there = tree(&landed.head).is_subset(&self.repository.target);
                require!(self, is_there, "{id:?} has landed, and the target lacks its work");
            }
            Some(LandingStage::Failed { .. }) => {
                self.tally.count("land.failed");
                let has_moved = self.repository.landed.contains(&id);
                require!(self, !has_moved, "{id:?} did not land, and has moved the target");
            }
            _ => {}
        }
    }
}
