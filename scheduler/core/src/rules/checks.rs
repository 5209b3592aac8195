//! A check's verdict, and the repairs that follow a failure.

use lanes_proto::v1::Prompt;

use crate::refusal::Refusal;
use crate::rows::*;
use crate::time::Millis;
use crate::world::World;

/// A check that formats, or writes a lock file, leaves the files alone the second time.
const RUNS_ON_CHANGING_FILES: u32 = 2;

impl World {
    /// A person asks for a verdict on the files as they are.
    pub(crate) fn run_check(
        &mut self,
        id: TaskId,
        environment: EnvironmentRef,
    ) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        if task.spec.commands.check.is_none() {
            return Err(Refusal::NoCheck(task.spec.name.clone()));
        }
        if self.check_is_coming(task) {
            return Ok(());
        }
        self.take_up_again(id, environment)?;
        self.go_to_back(id);
        let check = &mut self.tasks.edit(id).check;
        check.due = true;
        check.repairs_off = true;
        Ok(())
    }

    fn check_is_coming(&self, task: &Task) -> bool {
        self.job_of(task.id).is_some_and(|job| job.kind == TurnKind::Check && job.halt().is_none())
    }

    /// Readies a settled task for work on its files that is not its agent's.
    pub(crate) fn take_up_again(
        &mut self,
        id: TaskId,
        environment: EnvironmentRef,
    ) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        let name = task.spec.name.clone();
        if self.closing {
            return Err(Refusal::ShuttingDown);
        }
        if !task.settled || task.lane.is_some_and(|lane| self.works_after_turn(lane)) {
            return Err(Refusal::StillAtWork(name));
        }
        task.require_unreleased()?;
        if !task.has_started() {
            return Err(Refusal::NotStarted(name));
        }
        self.require_worktree(id)?;
        self.lend_environment(id, environment);
        let task = self.tasks.edit(id);
        task.unseen_failure = false;
        task.silenced = true;
        task.undecided_jobs = 0;
        task.landing.take_if(|landing| matches!(landing.stage, LandingStage::Failed { .. }));
        Ok(())
    }

    /// A look that began before the task last changed may have seen a turn's work half done.
    pub(crate) fn saw_files(&mut self, id: TaskId, files: Option<Files>, as_of: Millis) {
        if self.tasks[id].settled && self.tasks[id].updated == as_of {
            self.tasks.edit(id).see(files);
        }
    }

    /// A turn that the agent ran has ended, and left the files `after`.
    pub(crate) fn work_ended(&mut self, turn: &Turn, after: Option<&str>) {
        let id = turn.key.task;
        let has_children_at_work = self.has_open_child(&self.tasks[id]);
        let task = self.tasks.edit(id);
        if turn.is_delivered() {
            task.is_unrecorded = after.is_none();
        }
        let completed = task.last_completed();
        let is_futile = turn.kind == TurnKind::Repair
            && turn.continues.is_none_or(|continuation| continuation.resends)
            && after.is_some()
            && after == turn.tree.as_deref()
            && !has_children_at_work;
        task.undecided_jobs = 0;
        let is_known = task
            .check
            .last
            .as_ref()
            .is_some_and(|last| is_futile || (last.failure.is_none() && !last.stale));
        task.check.due = task.spec.commands.check.is_some() && completed && !is_known;
        if !completed {
            if self.queued_continuation(id).is_none() {
                self.repair_failed(id, &format!("turn {} did not complete", turn.key.seq));
            }
            return;
        }
        task.notices.clear();
        if is_futile {
            let why = format!("turn {} was a repair, and changed nothing", turn.key.seq);
            task.note(format!("No further repair is tried: {why}"), self.now.wall);
            task.check.repairs_off = true;
            task.unseen_failure = true;
            self.repair_failed(id, "a repair changed nothing");
        }
    }

    pub(crate) fn check_ended(&mut self, job: &Turn, outcome: &Outcome, after: Option<&str>) {
        let id = job.key.task;
        let candidate = match self.tasks[id].landing_stage() {
            Some(LandingStage::Checking(candidate)) => Some(candidate.clone()),
            _ => None,
        };
        let before = job.tree.as_deref();
        let is_exact =
            before == after && candidate.as_ref().is_none_or(|it| before == Some(&it.tree));
        let passed = outcome.state == State::Completed;
        if passed && !is_exact && self.may_run_again(id, RUNS_ON_CHANGING_FILES) {
            if candidate.is_some() {
                self.set_landing_stage(id, LandingStage::Rebasing);
            }
            return;
        }
        if let Some(candidate) = candidate.clone().filter(|_| !passed)
            && let Some(landing) = &mut self.tasks.edit(id).landing
            && std::mem::take(&mut landing.setup_is_stale)
        {
            return self.set_landing_stage(id, LandingStage::SettingUp(candidate));
        }
        let failure = match (passed, is_exact) {
            (true, true) => None,
            (true, false) => Some("The files changed while it ran, twice; if it writes them itself, have git ignore them".to_owned()),
            (false, _) => Some(outcome.detail.clone()),
        };
        let seq = job.key.seq;
        let task = self.tasks.edit(id);
        task.undecided_jobs = 0;
        task.check.due = false;
        task.check.last = Some(Checked {
            job: job.started.map(|_| seq),
            failure: failure.clone(),
            tree: after.filter(|_| !passed || is_exact).map(str::to_owned),
            stale: passed && !is_exact,
        });
        let is_the_works_fault = outcome.exit_status.is_some()
            || matches!(outcome.cause, Cause::ToolTimeout | Cause::HardTimeout);
        match (failure, candidate) {
            (None, Some(candidate)) => self.set_landing_stage(id, LandingStage::Moving(candidate)),
            (None, None) => {}
            (Some(failure), _) if is_the_works_fault => {
                self.repair(id, Defect::Check { job: seq, failure })
            }
            (Some(failure), _) => self.give_up(id, Defect::Check { job: seq, failure }),
        }
    }

    /// Sends a defect back to the agent, if it has a repair left.
    pub(crate) fn repair(&mut self, id: TaskId, defect: Defect) {
        if self.yields_to_instructions(id) {
            return;
        }
        if !self.tasks[id].may_repair() {
            return self.give_up(id, defect);
        }
        if self.tasks[id].is_landing() {
            self.set_landing_stage(id, LandingStage::Repairing(defect.clone()));
        }
        self.add_chore(Chore { task: id, work: Work::WriteRepair(defect), environment: None });
    }

    pub(crate) fn send_repair(&mut self, id: TaskId, defect: &Defect, text: String) {
        if self.yields_to_instructions(id) {
            return;
        }
        let title = match defect {
            Defect::Check { .. } => "Repair: the check failed",
            Defect::Conflict { .. } => "Repair: the work conflicts with its target",
            Defect::Rejected { .. } => "Repair: the commit was refused",
        };
        let task = self.tasks.edit(id);
        task.check.repairs_used += 1;
        task.closed = false;
        let environment = task.environment;
        let key = self.enqueue(id, TurnKind::Repair, title.to_owned(), environment);
        self.prompts.push((key, Prompt { text, files: Vec::new() }));
    }

    /// If more turns have come, they run in place of a repair, and the check after them.
    fn yields_to_instructions(&mut self, id: TaskId) -> bool {
        let task = &self.tasks[id];
        let yields = !task.is_landing() && self.next_prompt(task).is_some();
        if yields {
            self.tasks.edit(id).check.due = true;
        }
        yields
    }

    pub(crate) fn give_up(&mut self, id: TaskId, defect: Defect) {
        self.tasks.edit(id).unseen_failure = true;
        if self.tasks[id].is_landing() {
            self.fail_landing(id, defect.clause(), matches!(defect, Defect::Check { .. }));
        }
    }

    /// Ends a landing that waited for a repair, with what was to be repaired.
    fn repair_failed(&mut self, id: TaskId, how: &str) {
        if let Some(LandingStage::Repairing(defect)) = self.tasks[id].landing_stage() {
            let by_check = matches!(defect, Defect::Check { .. });
            self.fail_landing(id, format!("{}; {how}", defect.clause()), by_check);
        }
    }

    /// A person stops a check that is running or to come. What was not checked has not passed.
    pub(crate) fn call_check_off(&mut self, id: TaskId) {
        let is_agents_turn = self.turns_of(id).any(Turn::is_active);
        self.chores.remove(id.chore(ChoreKind::WriteRepair));
        let check = &mut self.tasks.edit(id).check;
        check.repairs_off = true;
        if std::mem::take(&mut check.due) && !is_agents_turn {
            let failure = Some("It was called off".to_owned());
            check.last = Some(Checked { job: None, failure, tree: None, stale: true });
        }
    }
}

impl Defect {
    fn clause(&self) -> String {
        const NAMED: usize = 5;
        match self {
            Self::Check { failure, .. } => format!("its check failed: {failure}"),
            Self::Rejected { output } => format!("its commit was refused: {}", output.trim()),
            Self::Conflict { files } if files.len() > NAMED => {
                format!(
                    "it conflicts in {} and {} more",
                    files[..NAMED].join(", "),
                    files.len() - NAMED
                )
            }
            Self::Conflict { files } => format!("it conflicts in {}", files.join(", ")),
        }
    }
}

impl Task {
    /// Takes what a snapshot found. With none, anything may have changed.
    pub(crate) fn see(&mut self, files: Option<Files>) {
        if let Some(last) = &mut self.check.last {
            last.stale = files.as_ref().is_none_or(|files| Some(&files.tree) != last.tree.as_ref());
        }
        self.files = files.or(self.files.take());
    }

    /// Work that a person merged by hand is past its check.
    pub fn fails_check(&self) -> bool {
        self.check.has_failed() && !matches!(self.landing_stage(), Some(LandingStage::Landed(_)))
    }

    pub(crate) fn may_repair(&self) -> bool {
        !self.spec.runs_commands
            && !self.check.repairs_off
            && self.check.repairs_used < self.spec.repairs
    }

    /// Its directory has been prepared, and a turn has run in it.
    pub(crate) fn has_started(&self) -> bool {
        !self.needs_setup
            && self.workspace == Workspace::Ready
            && self.last.is_some_and(|last| last.state != State::Cancelled)
    }
}
