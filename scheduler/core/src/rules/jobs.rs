//! Set-ups and checks: which of them a task needs now, and what follows when one ends.

use lanes_proto::FIRST_JOB;
use lanes_proto::v1::Prompt;

use super::listings::TRIES;
use crate::rows::*;
use crate::world::{Holder, World};

impl World {
    /// Gives a task the job that it needs, and takes away one that it no longer does.
    pub(crate) fn update_job(&mut self, id: TaskId) {
        let wanted = self.wanted_job(&self.tasks[id]);
        if let Some(job) = self.job_of(id).filter(|job| Some(&job.kind) != wanted.as_ref()) {
            let unwanted = |state| Outcome::new(state, Cause::User, "It was no longer needed");
            if job.is_queued() {
                self.end_turn(job.key, unwanted(State::Cancelled));
            } else if job.kind == TurnKind::Setup {
                self.halt(id, unwanted(State::Interrupted), 0);
            }
        }
        if let Some(kind) = wanted.filter(|_| self.job_of(id).is_none()) {
            self.add_job(id, kind);
        }
    }

    fn wanted_job(&self, task: &Task) -> Option<TurnKind> {
        if task.is_landing() {
            return match task.landing_stage()? {
                LandingStage::Checking(_) => Some(TurnKind::Check),
                LandingStage::SettingUp(_) => Some(TurnKind::Setup),
                _ => None,
            };
        }
        match self.next_prompt(task) {
            Some(turn) => {
                (task.needs_setup && turn.stage == Stage::Queued).then_some(TurnKind::Setup)
            }
            None => (task.check.due && self.is_out_of_turns(task)).then_some(TurnKind::Check),
        }
    }

    fn add_job(&mut self, id: TaskId, kind: TurnKind) {
        let task = &self.tasks[id];
        let Commands { setup, check, .. } = &task.spec.commands;
        let command = if kind == TurnKind::Setup { setup } else { check };
        let served = self.next_prompt(task).filter(|_| task.needs_setup);
        let environment = served.map_or(task.environment, |turn| turn.environment);
        let text = command.clone().unwrap_or_default();
        let key = id.turn(FIRST_JOB + task.jobs);
        self.tasks.edit(id).jobs += 1;
        let title = text.trim().lines().next().unwrap_or_default().to_owned();
        self.add_turn(key, kind, title, environment);
        self.prompts.push((key, Prompt { text, files: Vec::new() }));
    }

    /// `after` are the files that it left.
    pub(crate) fn job_ended(&mut self, job: &Turn, outcome: &Outcome, after: Option<&str>) {
        let id = job.key.task;
        match outcome.cause {
            _ if outcome.state == State::Cancelled => {}
            // Unlike a prompt, a job may run twice, and it is still needed.
            Cause::SchedulerStopped => {}
            Cause::LaneLost if self.may_run_again(id, TRIES) => {}
            Cause::User => self.job_interrupted(job),
            _ if job.kind == TurnKind::Check => self.check_ended(job, outcome, after),
            // However a landing's set-up ends, the check decides.
            _ if !self.tasks[id].needs_setup => {
                if let Some(LandingStage::SettingUp(candidate)) =
                    self.tasks[id].landing_stage().cloned()
                {
                    self.set_landing_stage(id, LandingStage::Checking(candidate));
                }
            }
            _ if outcome.state == State::Completed => {
                let task = self.tasks.edit(id);
                task.needs_setup = false;
                task.undecided_jobs = 0;
            }
            _ => self.setup_failed(id, &outcome.detail),
        }
    }

    /// Counts a job that decided nothing, and says whether fewer than `runs` have.
    pub(crate) fn may_run_again(&mut self, id: TaskId, runs: u32) -> bool {
        let task = self.tasks.edit(id);
        task.undecided_jobs += 1;
        task.undecided_jobs < runs
    }

    fn job_interrupted(&mut self, job: &Turn) {
        let id = job.key.task;
        let through = job.halt().map_or(0, |halt| halt.hold_through);
        if !self.tasks[id].needs_setup {
            self.hold(id, |seq| seq <= through, "its check was interrupted");
            self.call_landing_off(id);
        } else if let Some(seq) = self.next_prompt(&self.tasks[id]).map(|turn| turn.key.seq)
            && seq <= through
        {
            self.hold(id, |seq| seq <= through, "its set-up was interrupted");
            self.tasks.edit(id).last =
                Some(Ending { seq, state: State::Interrupted, cause: Cause::User });
        }
    }

    /// No prompt is sent, and none is lost: `resume` tries again.
    pub(crate) fn setup_failed(&mut self, id: TaskId, why: &str) {
        let first = self.next_prompt(&self.tasks[id]).map(|turn| turn.key.seq);
        let why = why.trim_end_matches('.');
        self.hold(id, |_| true, &format!("its set-up failed ({why})"));
        let task = self.tasks.edit(id);
        task.undecided_jobs = 0;
        task.note(format!("Its set-up failed: {why}"), self.now.wall);
        if let Some(seq) = first {
            task.last = Some(Ending { seq, state: State::Failed, cause: Cause::SetupFailed });
            task.unseen_failure = true;
        }
    }

    /// The queued job that a task waits for: its own, or that of the landing that holds its checkout.
    fn awaited_job(&self, task: &Task) -> Option<TurnKey> {
        let queued = |id| self.job_of(id).filter(|job| job.is_queued()).map(|job| job.key);
        queued(task.id).or_else(|| {
            self.next_prompt(task)?;
            match self.holds().remove(task.hold()?)? {
                Holder::Task(holder) => queued(holder),
                Holder::Guest(_) => None,
            }
        })
    }

    /// A lane whose session cannot be reloaded never gives way. If there are no others, and all
    /// their tasks wait for a job, nothing would ever happen. Returns whether it failed one.
    pub(crate) fn fail_job_without_place(&mut self) -> bool {
        let stuck = |lane: &Lane| {
            let stays = lane.is_irreplaceable() && !self.is_stopping(lane);
            self.awaited_job(&self.tasks[lane.task.filter(|_| stays)?])
        };
        let jobs: Option<Vec<_>> = self.lanes.values().map(stuck).collect();
        let jobs = jobs.filter(|jobs| jobs.len() >= self.settings.cap).unwrap_or_default();
        let Some(&job) = jobs.first() else { return false };
        let detail = "It could get no lane, since agents that cannot reload their sessions keep them all; raise `lanes` in the config";
        self.end_turn(job, Outcome::new(State::Failed, Cause::StartupFailed, detail));
        true
    }
}
