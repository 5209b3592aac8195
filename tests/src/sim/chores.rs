//! Stands in for git and the disk. A chore takes its time, and a crash may come between its work
//! and its report.

use lanes_core::{Chore, Command, Work};

use super::run::Event;
use super::{SECOND, Sim};

impl Sim {
    pub(super) fn begin_chore(&mut self, chore: Chore) {
        let Some(scheduler) = &mut self.scheduler else { return };
        say!(self.run, "a chore begins: {chore:?}");
        let is_kept = chore.environment.is_none_or(|id| self.disk.environments.contains(&id));
        require!(self.run, is_kept, "the environment of {chore:?} has been deleted");
        let serial = self.run.serial();
        scheduler.chores.insert(chore.task, serial);
        let pause = self.run.span(3 * SECOND);
        self.run.after(pause, Event::Chore(serial, Box::new(chore)));
    }

    pub(super) fn finish_chore(&mut self, serial: u64, chore: Chore) {
        let under_way = self.scheduler.as_ref().and_then(|it| it.chores.get(&chore.task));
        if under_way != Some(&serial) {
            return;
        }
        let Self { run, disk, .. } = self;
        let mut result = Ok(String::new());
        let name = match &chore.work {
            Work::MakeWorktree { tree, .. } if run.misbehaves() => {
                disk.worktrees.remove(&tree.path);
                result = Err("git refused".to_owned());
                "chore.failed"
            }
            Work::MakeWorktree { tree, .. } => {
                disk.worktrees.insert(tree.path.clone());
                "chore.worktree"
            }
            Work::TakeBaseline { .. } | Work::ImportBaseline { .. } => {
                disk.snapshots.insert(chore.task);
                "chore.baseline"
            }
            Work::WriteDigest { .. } => "chore.digest",
            Work::Erase { tree, .. } => {
                disk.snapshots.remove(&chore.task);
                tree.iter().for_each(|tree| _ = disk.worktrees.remove(&tree.path));
                "chore.erase"
            }
        };
        run.tally.count(name);
        if !self.tell(Command::ChoreDone { key: chore.key(), result }) {
            self.run.after(SECOND, Event::Chore(serial, Box::new(chore)));
        }
    }
}
