//! Judges the lanes and adapters that start before their prompts may be sent.

use lanes_core::*;

use super::Sim;
use super::disk::Disk;
use super::run::Run;
use super::setup::SHELL;

impl Run {
    /// `world` holds a step that `disk` is about to take.
    pub(super) fn judge_lanes_ahead(&mut self, world: &World, disk: &Disk) {
        for lane in world.lanes.changes().filter_map(|(_, _, is)| is) {
            let Some(task) = lane.task.map(|task| &world.tasks[task]) else { continue };
            let was = disk.lanes.get(&lane.id);
            let (ahead, seq) = match (was.map(|was| was.ahead), lane.ahead) {
                (None, Some(Ahead::Adapter)) => {
                    self.tally.count("ahead.adapter");
                    (Ahead::Adapter, world.next_turn(task).map(|turn| turn.key.seq))
                }
                (None, Some(Ahead::Session)) => {
                    self.tally.count("ahead.session");
                    let last = task.last.map(|last| last.seq);
                    let was_stopped = last
                        .is_some_and(|seq| self.ledger.turn(task.id.turn(seq)).stopped.is_some());
                    let may = was_stopped && !task.closed && lane.harness != SHELL;
                    require!(self, may, "{:?} has its session loaded for no reason", task.id);
                    (Ahead::Session, last)
                }
                (Some(Some(_)), None) => {
                    self.tally.count("ahead.used");
                    continue;
                }
                _ => {
                    let had = disk.tasks.get(&task.id).map(|task| &task.session);
                    let is_kept = lane.ahead.is_none() || had == Some(&task.session);
                    require!(self, is_kept, "lane {} changes a session unasked", lane.id);
                    if lane.loads_ahead() && lane.stopping {
                        self.tally.count("ahead.gave_way");
                    }
                    continue;
                }
            };
            let is_first = self.ledger.anticipated.insert((task.id, seq, ahead == Ahead::Session));
            require!(self, is_first, "a lane is opened ahead of {:?} {seq:?} again", task.id);
        }
    }

    /// A lane is told to start its adapter, and with `opens` its session too.
    pub(super) fn judge_launch(&mut self, lane: &Lane, task: &Task, opens: bool, disk: &Disk) {
        let id = lane.id;
        let is_kept = lane.environment.file.is_some_and(|it| disk.environments.contains(&it));
        require!(self, is_kept, "the environment of lane {id} has been deleted");
        let is_prepared = !disk.chores.contains_key(&task.id.chore(ChoreKind::PrepareWorktree));
        require!(self, is_prepared, "lane {id} starts while its worktree is prepared");
        let is_recorded = !disk.chores.contains_key(&task.id.chore(ChoreKind::SnapshotBefore));
        if opens {
            require!(self, is_recorded, "lane {id} opens its session before its snapshot");
            let only_loads = task.session.is_some();
            require!(
                self,
                lane.ahead.is_none() || only_loads,
                "lane {id} may make a session unasked"
            );
        } else {
            let may = self.setup.settings().early_starters.contains(&lane.harness);
            require!(self, may, "lane {id} starts early, and its adapter may write");
            if !is_recorded {
                self.tally.count("ahead.beside_snapshot");
            }
        }
    }
}

impl Sim {
    /// What a load's hooks write must be in no other turn's record, and undone or landed by nobody.
    pub(super) fn judge_chore(&mut self, chore: &Chore) {
        let Self { run, disk, workers, .. } = self;
        let needs_stillness = matches!(
            chore.work,
            Work::SnapshotBefore { .. } | Work::Undo { .. } | Work::Rebase { .. }
        );
        let root = disk.tasks.get(&chore.task).and_then(|task| task.spec.root.as_ref());
        for (id, worker) in workers.iter().filter(|(_, it)| Some(&it.agent.root) == root) {
            let is_ahead = disk.lanes.get(id).is_some_and(|lane| lane.ahead.is_some());
            let may_write = is_ahead && worker.agent.is_opening;
            require!(
                run,
                !(needs_stillness && may_write),
                "{chore:?} begins while lane {id} loads"
            );
        }
    }
}
