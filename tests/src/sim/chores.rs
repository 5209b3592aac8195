//! Stands in for git and the disk. A chore takes its time, and a crash may come between its work
//! and its report, so that the work is done again.

use lanes_core::*;

use super::repository::{id, tree};
use super::run::{Event, Run};
use super::{SECOND, Sim};

type Done = Result<Product, String>;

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
        let result = self.perform(&chore);
        say!(self.run, "{:?} comes to {result:?}", chore.key());
        let (name, cut_off) = names(chore.key().kind);
        self.run.tally.count(if result.is_ok() { name } else { "chore.failed" });
        if self.run.may_crash() && self.run.chance(5) {
            self.run.tally.count(cut_off);
            return self.stop_scheduler();
        }
        self.report_chore(serial, chore.key(), result);
    }

    pub(super) fn report_chore(&mut self, serial: u64, key: ChoreKey, result: Done) {
        let under_way = self.scheduler.as_ref().and_then(|it| it.chores.get(&key.task));
        if under_way == Some(&serial)
            && !self.tell(Command::ChoreDone { key, result: result.clone() })
        {
            self.run.after(SECOND, Event::ChoreDone(serial, key, Box::new(result)));
        }
    }

    fn perform(&mut self, chore: &Chore) -> Done {
        let Self { run, disk, workers, .. } = self;
        if let Work::Erase { tree, .. } = &chore.work {
            disk.snapshots.remove(&chore.task);
            let files = tree.iter().flat_map(|tree| run.repository.remove_worktree(&tree.path));
            let files = files.collect();
            run.repository.discard(&files);
            return Ok(Product::Nothing);
        }
        let task = &disk.tasks[&chore.task];
        let root = task.spec.place();
        let neighbours =
            workers.values().map(|worker| &worker.agent).filter(|agent| agent.root == root);
        if matches!(chore.work, Work::Undo { .. } | Work::Rebase { .. }) {
            let holds = |task| {
                disk.tasks.get(&task).is_some_and(|it| it.hold().is_some() || task == chore.task)
            };
            let at_work =
                neighbours.clone().find(|agent| agent.prompt.is_some() && holds(agent.task));
            require!(run, at_work.is_none(), "{:?} rewrites files under an agent", chore.key());
        }
        let may_fail = !matches!(
            chore.work,
            Work::WriteDigest { .. } | Work::MoveTarget { .. } | Work::ReleaseWorktree { .. }
        );
        if may_fail && run.misbehaves() && run.chance(30) {
            if matches!(chore.work, Work::MakeWorktree { .. }) {
                let files = run.repository.remove_worktree(root);
                run.repository.discard(&files);
            }
            disk.snapshots.insert(task.id);
            return Err("git refused".to_owned());
        }
        Ok(match &chore.work {
            Work::MakeWorktree { .. } => {
                run.repository.make_worktree(root);
                Product::Nothing
            }
            Work::PrepareWorktree { .. } => {
                run.repository.make_worktree(root);
                Product::Prepared { base: None, copied: Vec::new(), remarks: Vec::new() }
            }
            Work::SnapshotBefore { .. } => {
                disk.snapshots.insert(task.id);
                let files = run.repository.files(root);
                run.repository.earlier.insert(task.id, (files.clone(), task.undos));
                Product::Tree(id(&files))
            }
            Work::SnapshotAfter { .. } => Product::Files(run.repository.snapshot(root)),
            Work::Look => Product::Tree(id(&run.repository.files(root))),
            &Work::Undo { number, .. } => run.undo(task, number),
            Work::Rebase { .. } => Product::Rebased(run.rebase(root)),
            Work::MoveTarget { candidate, .. } => return run.move_target(task, candidate),
            Work::ReleaseWorktree { head } => {
                let lives = neighbours.clone().any(|agent| agent.has_processes());
                require!(run, !lives, "{root} is removed under an agent");
                if run.repository.checkouts.get(root).is_some_and(|files| *files != tree(head)) {
                    return Err("it has been edited since".to_owned());
                }
                run.repository.remove_worktree(root);
                Product::Text(String::new())
            }
            Work::WriteDigest { .. } | Work::WriteRepair(_) => Product::Text(String::new()),
            Work::AbortRebase | Work::ImportBaseline { .. } | Work::Erase { .. } => {
                Product::Nothing
            }
        })
    }
}

impl Run {
    fn undo(&mut self, task: &Task, number: u32) -> Product {
        let root = task.spec.place();
        let repository = &mut self.repository;
        let now = repository.files(root);
        if let Some((earlier, _)) =
            repository.earlier.get(&task.id).filter(|(_, undos)| *undos < number).cloned()
        {
            repository.discard(&(&now - &earlier));
            repository.checkouts.insert(root.to_owned(), earlier);
            repository.earlier.insert(task.id, (now, number));
        }
        let files = repository.snapshot(root);
        Product::Undone(Undone { to: 0, restored: Vec::new(), remarks: Vec::new(), files })
    }

    fn rebase(&mut self, root: &str) -> Rebased {
        let target = self.repository.target.clone();
        let files = self.repository.files(root);
        if files.is_subset(&target) {
            let landed = Landed {
                commit: id(&target),
                head: id(&files),
                by_hand: true,
                remark: String::new(),
            };
            return if self.chance(50) { Rebased::Merged(landed) } else { Rebased::Empty };
        }
        match self.dice.u8(..100) {
            _ if self.setup.storm == 0 => {}
            0..15 => return Rebased::Conflict(Vec::new()),
            15..20 => return Rebased::Rejected(String::new()),
            _ => {}
        }
        let commit = id(&(&files | &target));
        self.repository.checkouts.insert(root.to_owned(), &files | &target);
        let checkout = self.chance(50).then(|| "/one".to_owned());
        Rebased::Ready(Candidate { tree: commit.clone(), commit, onto: id(&target), checkout })
    }

    fn move_target(&mut self, task: &Task, candidate: &Candidate) -> Done {
        let commit = tree(&candidate.commit);
        if commit.is_subset(&self.repository.target) {
            return Ok(Product::Nothing);
        }
        if self.misbehaves() {
            return Err("the person's edits are in the way".to_owned());
        }
        // The person commits at the worst moment.
        if self.misbehaves() {
            let edit = self.serial();
            self.repository.commit(edit);
        }
        if self.repository.target != tree(&candidate.onto) {
            self.tally.count("land.overtaken");
            return Ok(Product::Overtaken);
        }
        let is_checked =
            task.spec.commands.check.is_none() || self.repository.passed.contains(&commit);
        require!(
            self,
            is_checked,
            "{:?} moves the target to a tree that no check has passed",
            task.id
        );
        let is_first = self.repository.landed.insert(task.id);
        require!(self, is_first, "{:?} lands twice", task.id);
        self.tally.count("land.moved");
        self.repository.target = commit;
        Ok(Product::Nothing)
    }
}

/// A chore's name in the tally, and that of a crash between its work and its report.
fn names(kind: ChoreKind) -> (&'static str, &'static str) {
    match kind {
        ChoreKind::MakeWorktree => ("chore.worktree", "cut.worktree"),
        ChoreKind::PrepareWorktree => ("chore.prepare", "cut.prepare"),
        ChoreKind::SnapshotBefore | ChoreKind::ImportBaseline => ("chore.baseline", "cut.baseline"),
        ChoreKind::SnapshotAfter | ChoreKind::Look => ("chore.snapshot", "cut.snapshot"),
        ChoreKind::Undo => ("chore.undo", "cut.undo"),
        ChoreKind::Rebase | ChoreKind::AbortRebase => ("chore.rebase", "cut.rebase"),
        ChoreKind::MoveTarget => ("chore.move", "cut.move"),
        ChoreKind::ReleaseWorktree => ("chore.release", "cut.release"),
        ChoreKind::WriteRepair => ("chore.repair", "cut.repair"),
        ChoreKind::WriteDigest => ("chore.digest", "cut.digest"),
        ChoreKind::Erase => ("chore.erase", "cut.erase"),
    }
}
