//! A task's queue: adding to it, releasing it, and what cannot stay in it.

use lanes_proto::v1::Prompt;

use crate::command::{Caller, NewTurn};
use crate::records::History;
use crate::refusal::{QUEUE_LIMIT, Refusal, TOTAL_QUEUE_LIMIT};
use crate::rows::*;
use crate::world::{Position, World};

impl World {
    pub(crate) fn send(
        &mut self,
        history: &dyn History,
        caller: Caller,
        id: TaskId,
        new: NewTurn,
    ) -> Result<TurnKey, Refusal> {
        self.check_room(id, &new)?;
        if self.tasks[id].turns > 0 {
            self.reopen(history, id)?;
        }
        self.lend_environment(id, new.environment);
        let key = self.enqueue(id, TurnKind::Instruction, new.title, new.environment);
        let turn = self.turns.edit(key);
        turn.request = new.request;
        turn.origin = new.origin;
        turn.options = new.options;
        turn.expires = new.ttl.filter(|&ttl| ttl > 0).map(|ttl| self.now.wall + ttl);
        let task = self.tasks.edit(id);
        task.limits = new.limits;
        task.check.repairs_used = 0;
        task.check.repairs_off = false;
        match caller {
            Caller::Agent(agent) => self.allow_turn(agent, key, &new.prompt.text)?,
            Caller::Person => {
                task.wakes = 0;
                self.try_login_again(key);
            }
        }
        if new.now {
            self.tasks.edit(id).urgent = Some(key.seq);
            let detail = format!("Turn {} was sent to run at once", key.seq);
            self.call_continuation_off(id);
            // It needs the set-up as much as any turn does.
            if !self.tasks[id].needs_setup {
                self.halt(id, Outcome::new(State::Interrupted, Cause::User, detail), 0);
            }
        }
        self.prompts.push((key, new.prompt));
        Ok(key)
    }

    fn check_room(&self, id: TaskId, new: &NewTurn) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        let is_fixed =
            |lane: &Lane| lane.is_irreplaceable() && lane.has_other_environment(new.environment);
        if self.closing {
            Err(Refusal::ShuttingDown)
        } else if self.turns_of(id).filter(|turn| turn.is_queued()).count() >= QUEUE_LIMIT {
            Err(Refusal::TaskQueueFull(task.spec.name.clone()))
        } else if self.due_turns() + self.held_turns() >= TOTAL_QUEUE_LIMIT {
            Err(Refusal::QueueFull)
        } else if self.live_lane(task).is_some_and(is_fixed) {
            Err(Refusal::EnvironmentFixed(task.spec.name.clone()))
        } else {
            Ok(())
        }
    }

    /// Readies a task for more work, which also answers whatever went wrong before.
    pub(crate) fn reopen(&mut self, history: &dyn History, id: TaskId) -> Result<(), Refusal> {
        self.require_worktree(id)?;
        self.require_session(history, id)?;
        self.await_again(id)?;
        let task = self.tasks.edit(id);
        task.closed = false;
        task.expired = None;
        task.silenced = false;
        task.reopened = true;
        task.unseen_failure = false;
        if let Some(Landing { into, stage: LandingStage::Landed(landed), .. }) =
            task.landing.take_if(|landing| !landing.is_open())
        {
            let note = format!(
                "Its earlier work is on {into} as {:.10}. {}",
                landed.commit, landed.remark
            );
            task.note(note.trim_end(), self.now.wall);
        }
        Ok(())
    }

    /// A closed task's session may have gone to another task.
    pub(crate) fn require_session(&self, history: &dyn History, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        if let Some(session) = task.session.as_ref().filter(|_| task.closed)
            && let Some(owner) = self.records(history).session_owner(&task.spec.harness, session)?
            && owner.id != id
        {
            let task = task.spec.name.clone();
            return Err(Refusal::SessionGivenAway { task, owner: owner.spec.name });
        }
        Ok(())
    }

    /// A task whose worktree cannot be made is withdrawn, so until then nothing may depend on it.
    /// Nor can work begin in a worktree that another task's landing is taking away.
    pub(crate) fn require_worktree(&self, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        let releases = |&(_, other): &Position| {
            other != id
                && self.has_chore(other, ChoreKind::ReleaseWorktree)
                && self.tasks[other].worktree_path() == task.worktree_path()
        };
        if self.has_chore(id, ChoreKind::MakeWorktree) {
            Err(Refusal::WorktreeNotMade(task.spec.name.clone()))
        } else if self.index.landings.iter().any(releases) {
            Err(Refusal::WorktreeGoing(task.spec.place().to_owned()))
        } else {
            Ok(())
        }
    }

    /// New work opens a task and its settled ancestors again, whose environments are gone. Their
    /// digests, and their further children, run with that of the new work.
    pub(crate) fn lend_environment(&mut self, id: TaskId, environment: EnvironmentRef) {
        let lacking = self.lineage(id).filter(|task| {
            task.turns == 0 || task.environment.file.is_none() || !self.needs_environment(task)
        });
        for id in lacking.map(|task| task.id).collect::<Vec<_>>() {
            self.tasks.edit(id).environment = environment;
        }
    }

    pub(crate) fn enqueue(
        &mut self,
        id: TaskId,
        kind: TurnKind,
        title: String,
        environment: EnvironmentRef,
    ) -> TurnKey {
        if kind != TurnKind::Repair && self.turns_of(id).all(Turn::is_held) {
            self.go_to_back(id);
        }
        let task = self.tasks.edit(id);
        task.turns += 1;
        task.updated = self.now.wall;
        let key = id.turn(task.turns);
        self.add_turn(key, kind, title, environment);
        key
    }

    pub(crate) fn add_turn(
        &mut self,
        key: TurnKey,
        kind: TurnKind,
        title: String,
        environment: EnvironmentRef,
    ) {
        let turn = Turn {
            key,
            kind,
            title,
            stage: Stage::Queued,
            request: None,
            environment,
            origin: Origin::default(),
            takes_any_environment: false,
            tries: 0,
            was_anticipated: false,
            lane: None,
            created: self.now.wall,
            expires: None,
            started: None,
            tree: None,
            continues: None,
            continued_by: None,
            was_unsent: false,
            usage: Usage::default(),
            options: Default::default(),
            steers: None,
            took: None,
        };
        self.turns.insert(key, turn);
    }

    /// Gives an idle parent the turn that tells it all its news, however full its queue.
    pub(crate) fn wake(&mut self, id: TaskId, text: String) {
        let task = self.tasks.edit(id);
        let news = std::mem::take(&mut task.news);
        task.wakes += 1;
        task.closed = false;
        let environment = task.environment;
        let mut names: Vec<_> = news.iter().map(|news| news.name.as_str()).collect();
        names.dedup();
        let title = format!("Digest of {}", names.join(", "));
        let key = self.enqueue(id, TurnKind::Digest(news), title, environment);
        self.prompts.push((key, Prompt { text, files: Vec::new() }));
    }

    /// Releases a task's held turns.
    pub(crate) fn resume(
        &mut self,
        history: &dyn History,
        id: TaskId,
    ) -> Result<Vec<TurnKey>, Refusal> {
        let held = self.turn_keys(id, Turn::is_held);
        let Some(&first) = held.first() else { return Ok(held) };
        self.require_budget(id)?;
        self.reopen(history, id)?;
        self.lend_environment(id, self.turns[first].environment);
        if self.turns_of(id).all(Turn::is_held) {
            self.go_to_back(id);
            self.tasks.edit(id).updated = self.now.wall;
        }
        for &key in &held {
            self.turns.edit(key).stage = Stage::Queued;
        }
        Ok(held)
    }

    /// Cancels the queued turns whose time is up. Those behind them assumed that they would run.
    pub(crate) fn expire_turns(&mut self) {
        let now = self.now.wall;
        let overdue = self.index.expiries.iter().take_while(|(time, _)| *time <= now);
        for id in overdue.map(|&(_, task)| task).collect::<Vec<_>>() {
            let has_expired =
                |turn: &Turn| turn.is_queued() && turn.expires.is_some_and(|time| time <= now);
            for key in self.turn_keys(id, has_expired) {
                if self.turns[key].is_due() {
                    self.hold_behind(key, &format!("turn {} expired", key.seq));
                }
                let detail = "Its time to live ran out in the queue";
                self.end_turn(key, Outcome::new(State::Cancelled, Cause::Expired, detail));
                self.tasks.edit(id).expired = Some(key.seq);
            }
        }
        // The index has only each task's first expiry.
        self.reindex();
        let next = self.index.expiries.iter().map(|&(time, _)| time).find(|&time| time > now);
        if let Some(time) = next {
            self.has_struck(time);
        }
    }

    /// A turn can be queued before its lane is known to be irreplaceable. If it came with another
    /// environment, only a person can say that it shall run with the lane's.
    pub(crate) fn hold_what_the_adapter_cannot_run(&mut self) {
        let fixed = self.lanes.values().filter(|it| it.is_irreplaceable() && !self.is_stopping(it));
        for lane in fixed.cloned().collect::<Vec<_>>() {
            let Some(task) = lane.task else { continue };
            let differs = |turn: &Turn| {
                turn.stage == Stage::Queued
                    && turn.is_instruction()
                    && !turn.takes_any_environment
                    && lane.has_other_environment(turn.environment)
            };
            for key in self.turn_keys(task, differs) {
                let reason = format!(
                    "turn {} came with another environment, and can only run with the adapter's, which cannot reload its session",
                    key.seq
                );
                self.hold_behind(key, &reason);
                let turn = self.turns.edit(key);
                turn.takes_any_environment = true;
                turn.stage = Stage::Held { reason };
            }
        }
    }
}
