//! Landing: commit, rebase, check, and only then move the target. One task of a repository at a time.

use std::collections::BTreeSet;

use crate::command::NewLanding;
use crate::product::{Product, Rebased};
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::{Holder, World};

/// How often a landing starts again because its target has moved on.
const OVERTAKE_LIMIT: u32 = 5;

impl World {
    /// Returns whether there was anything to do.
    pub(crate) fn land(
        &mut self,
        history: &dyn History,
        id: TaskId,
        new: NewLanding,
    ) -> Result<bool, Refusal> {
        let NewLanding { into, message, force, environment } = new;
        let task = &self.tasks[id];
        let name = task.spec.name.clone();
        if !task.has_own_worktree() {
            return Err(Refusal::NoWorktree(name));
        }
        let is_done = task.workspace.is_released() && self.turns_of(id).next().is_none();
        match &task.landing {
            Some(earlier) if earlier.is_open() && earlier.into != into => {
                return Err(Refusal::LandsElsewhere { task: name, into: earlier.into.clone() });
            }
            Some(earlier) if earlier.is_open() || (is_done && earlier.into == into) => {
                return Ok(false);
            }
            _ if is_done => task.require_unreleased()?,
            _ if self.closing => return Err(Refusal::ShuttingDown),
            _ => {}
        }
        // A repair continues the session.
        self.require_session(history, id)?;
        self.require_worktree(id)?;
        self.await_again(id)?;
        self.lend_environment(id, environment);
        self.counters.ticket += 1;
        let task = self.tasks.edit(id);
        task.unseen_failure &= !task.settled;
        task.silenced |= task.settled;
        task.landing = Some(Landing {
            into,
            message,
            force,
            ticket: self.counters.ticket,
            environment: environment.file,
            overtaken: 0,
            stands_back: false,
            setup_is_stale: false,
            stage: LandingStage::Waiting,
        });
        Ok(true)
    }

    /// Takes the first landing that can go on one step further. Returns whether there was one.
    pub(crate) fn advance_landings(&mut self) -> bool {
        self.reindex();
        let tasks: Vec<_> = self.index.landings.iter().map(|&(_, task)| task).collect();
        let has_turn = |task: &&Task| {
            task.is_landing() && task.landing.as_ref().is_some_and(|it| !it.stands_back)
        };
        let under_way = tasks.iter().map(|&id| &self.tasks[id]).filter(has_turn);
        let busy: BTreeSet<_> = under_way.map(|task| task.spec.repository.clone()).collect();
        !self.closing && tasks.into_iter().any(|id| self.advance_landing(id, &busy))
    }

    fn advance_landing(&mut self, id: TaskId, busy: &BTreeSet<Option<String>>) -> bool {
        let task = &self.tasks[id];
        let Some(landing) = task.landing.clone() else { return false };
        let Landing { into, message, force, environment, stands_back, stage, .. } = landing;
        let has = |kind| self.has_chore(id, kind);
        let work = match stage {
            LandingStage::Waiting => {
                return !busy.contains(&task.spec.repository) && self.begin_landing(id, force);
            }
            LandingStage::Repairing(_) => return self.resume_landing(id, stands_back, busy),
            LandingStage::Rebasing if !has(ChoreKind::Rebase) => {
                Work::Rebase { into, message, may_repair: task.may_repair() }
            }
            LandingStage::Moving(candidate)
                if !has(ChoreKind::MoveTarget) && self.landing_obstacle(task).is_none() =>
            {
                Work::MoveTarget { into, candidate }
            }
            LandingStage::Releasing(landed) if !has(ChoreKind::ReleaseWorktree) => {
                return self.release_worktree(id, landed, environment);
            }
            _ => return false,
        };
        self.add_chore(Chore { task: id, work, environment });
        true
    }

    /// Who holds the checkout that a landing needs next.
    pub fn landing_obstacle(&self, task: &Task) -> Option<Holder> {
        let own = Holder::Task(task.id);
        let root = match task.landing_stage()? {
            LandingStage::Landed(_) | LandingStage::Failed { .. } => return None,
            LandingStage::Moving(candidate) => candidate.checkout.as_ref()?,
            _ if task.lane.is_some_and(|lane| self.is_at_work(&self.lanes[lane])) => {
                return Some(own);
            }
            _ => task.spec.root.as_ref()?,
        };
        self.holds().remove(root).filter(|holder| *holder != own)
    }

    fn begin_landing(&mut self, id: TaskId, force: bool) -> bool {
        let task = &self.tasks[id];
        if !self.is_out_of_work(task) || self.landing_obstacle(task).is_some() {
            return false;
        }
        if let Some(why) = self.unfinished_work(task, force) {
            self.fail_landing(id, why.to_owned(), false);
            return true;
        }
        self.go_to_back(id);
        let task = self.tasks.edit(id);
        task.check.repairs_used = 0;
        task.check.repairs_off = false;
        task.undecided_jobs = 0;
        self.set_landing_stage(id, LandingStage::Rebasing);
        true
    }

    /// Why the files may not be what the person asked for.
    fn unfinished_work(&self, task: &Task, force: bool) -> Option<&'static str> {
        let was_undone = task.notices.iter().any(|notice| matches!(notice, Notice::Undone { .. }));
        if !task.has_started() {
            Some("no turn has run in its worktree")
        } else if force {
            None
        } else if self.turns_of(task.id).next().is_some() {
            Some("it has held turns; `--force` lands it as it is")
        } else if !was_undone && (!task.last_completed() || task.expired.is_some()) {
            Some("its last turn did not complete; `--force` lands it as it is")
        } else {
            None
        }
    }

    /// Starts again once the agent, with any children that it called in, has done its repair.
    fn resume_landing(
        &mut self,
        id: TaskId,
        stands_back: bool,
        busy: &BTreeSet<Option<String>>,
    ) -> bool {
        let task = &self.tasks[id];
        let may_take_hours = self.has_open_child(task) || self.queued_continuation(id).is_some();
        if !stands_back && may_take_hours {
            self.tasks.edit(id).landing.iter_mut().for_each(|landing| landing.stands_back = true);
            return true;
        }
        let is_repairing = self.has_chore(id, ChoreKind::WriteRepair)
            || self.turns_of(id).any(|turn| !turn.is_instruction() && !turn.is_held())
            || self.has_open_child(task)
            || !task.news.is_empty();
        let has_turn = !stands_back || !busy.contains(&task.spec.repository);
        if is_repairing || !has_turn || self.landing_obstacle(task).is_some() {
            return false;
        }
        self.set_landing_stage(id, LandingStage::Rebasing);
        true
    }

    pub(crate) fn rebased(&mut self, id: TaskId, rebased: Rebased) {
        let task = self.tasks.edit(id);
        let seen = task.files.as_ref().map(|files| &files.tree);
        let brought_changes = match &rebased {
            Rebased::Ready(candidate) => seen != Some(&candidate.tree),
            other => matches!(other, Rebased::Conflict(_)),
        };
        if let Some(landing) = task.landing.as_mut().filter(|_| brought_changes) {
            landing.setup_is_stale = task.spec.commands.setup.is_some();
        }
        if let Some(last) = &mut task.check.last {
            match &rebased {
                Rebased::Ready(candidate) => {
                    last.stale = last.tree.as_ref() != Some(&candidate.tree)
                }
                Rebased::Conflict(_) | Rebased::Rejected(_) => last.stale = true,
                Rebased::Merged(_) | Rebased::Empty => {}
            }
        }
        match rebased {
            Rebased::Ready(candidate) if task.spec.commands.check.is_some() => {
                self.set_landing_stage(id, LandingStage::Checking(candidate));
            }
            Rebased::Ready(candidate) => {
                self.set_landing_stage(id, LandingStage::Moving(candidate))
            }
            Rebased::Merged(landed) => self.set_landing_stage(id, LandingStage::Releasing(landed)),
            Rebased::Empty => self.fail_landing(id, "it has no changes".to_owned(), false),
            Rebased::Conflict(files) => self.repair(id, Defect::Conflict { files }),
            Rebased::Rejected(output) => self.repair(id, Defect::Rejected { output }),
        }
    }

    pub(crate) fn target_moved(&mut self, id: TaskId, candidate: Candidate, product: &Product) {
        let Some(landing) = &mut self.tasks.edit(id).landing else { return };
        if *product != Product::Overtaken {
            let Candidate { commit, .. } = candidate;
            landing.stage = LandingStage::Releasing(Landed {
                head: commit.clone(),
                commit,
                by_hand: false,
                remark: String::new(),
            });
        } else if landing.overtaken < OVERTAKE_LIMIT {
            landing.overtaken += 1;
            landing.stage = LandingStage::Rebasing;
        } else {
            let why = format!("{} kept moving on while the work was checked", landing.into);
            self.fail_landing(id, why, false);
        }
    }

    pub(crate) fn set_landing_stage(&mut self, id: TaskId, stage: LandingStage) {
        let task = self.tasks.edit(id);
        task.updated = self.now.wall;
        if let Some(landing) = &mut task.landing {
            landing.stage = stage;
            landing.stands_back = false;
        }
    }

    pub(crate) fn fail_landing(&mut self, id: TaskId, why: String, by_check: bool) {
        self.set_landing_stage(id, LandingStage::Failed { why, by_check });
        self.tasks.edit(id).unseen_failure = true;
    }

    /// Returns whether there was a landing whose target had not begun to move.
    pub(crate) fn call_landing_off(&mut self, id: TaskId) -> bool {
        let task = &self.tasks[id];
        let is_past_recall = self.has_chore(id, ChoreKind::MoveTarget)
            || matches!(task.landing_stage(), Some(LandingStage::Releasing(_)));
        if !task.is_to_land() || is_past_recall {
            return false;
        }
        if task.is_landing() {
            self.chores.remove(id.chore(ChoreKind::WriteRepair));
        }
        if let Some(rebase) = self.chores.remove(id.chore(ChoreKind::Rebase)) {
            self.add_chore(Chore { work: Work::AbortRebase, ..rebase });
            self.tasks.edit(id).see(None);
        }
        let why = "it was called off".to_owned();
        self.set_landing_stage(id, LandingStage::Failed { why, by_check: false });
        true
    }
}
