//! Settlement, and the tasks that depend on it: parents, and those that run after a task.

use lanes_proto::Word;

use crate::refusal::{REPORT_LIMIT, Refusal};
use crate::rows::*;
use crate::world::World;

impl World {
    /// The descendants that are loaded, which include every unsettled one.
    pub(crate) fn descendants(&self, id: TaskId) -> Vec<TaskId> {
        let children =
            self.tasks[id].children.iter().filter(|child| self.tasks.contains_key(child));
        children.flat_map(|&child| [vec![child], self.descendants(child)].concat()).collect()
    }

    /// Leaves a message for the parent. It wakes nobody.
    pub(crate) fn report(&mut self, id: TaskId, text: String) -> Result<(), Refusal> {
        let task = self.tasks.edit(id);
        if task.spec.parent.is_none() {
            return Err(Refusal::NoParent(task.spec.name.clone()));
        }
        if task.reports.len() >= REPORT_LIMIT {
            return Err(Refusal::TooManyReports);
        }
        if !task.reports.contains(&text) {
            task.reports.push(text.clone());
            task.record(Note { time: self.now.wall, text, report: true });
        }
        Ok(())
    }

    /// The parent has read this turn's result, and needs no digest of it. The reports that the
    /// digest would have held stay with the child, since the answer may never reach the parent.
    pub(crate) fn mark_read(&mut self, parent: TaskId, turn: TurnKey) {
        let read = self.tasks.edit(parent).news.extract_if(.., |news| news.turn == turn);
        let reports: Vec<_> = read.flat_map(|news| news.reports).collect();
        if !reports.is_empty() {
            self.tasks.edit(turn.task).read_reports = Some(ReadReports { seq: turn.seq, reports });
        }
    }

    /// Brings jobs and `settled` up to date for the tasks that this step touched, child before parent.
    pub(crate) fn settle(&mut self) {
        let mut touched = self.touched_tasks();
        while let Some(id) = touched.pop_first() {
            if !self.tasks.contains_key(&id) {
                continue;
            }
            self.update_job(id);
            let task = &self.tasks[id];
            let settled = self.is_out_of_work(task) && !task.is_to_land();
            if self.is_ready_for_digest(task) && !self.has_chore(id, ChoreKind::WriteDigest) {
                let work = Work::WriteDigest {
                    news: task.news.clone(),
                    as_command: task.spec.runs_commands,
                };
                self.add_chore(Chore { task: id, work, environment: None });
            }
            if settled == self.tasks[id].settled {
                continue;
            }
            let task = self.tasks.edit(id);
            task.settled = settled;
            task.updated = self.now.wall;
            touched.extend(task.spec.parent);
            if settled {
                self.tell_parent(id);
                for later in self.index.awaiting(id) {
                    if self.tasks.get(&later).is_some_and(|later| later.awaiting.contains(&id)) {
                        self.release(later, id);
                        touched.insert(later);
                    }
                }
            }
        }
    }

    /// A landing holds instructions back, so they do not count while it waits for a repair's children.
    pub(crate) fn is_ready_for_digest(&self, task: &Task) -> bool {
        let is_passed_over =
            |turn: &Turn| turn.is_held() || (task.is_landing() && turn.is_instruction());
        !task.news.is_empty()
            && self.turns_of(task.id).all(is_passed_over)
            && !self.has_open_child(task)
    }

    fn tell_parent(&mut self, id: TaskId) {
        let Some(parent) = self.tasks[id].spec.parent else { return };
        let ending = self.standing(&self.tasks[id]);
        let is_new = self.tasks[id].settled_as != Some(ending);
        let unstarted = self.unstarted_turn(&self.tasks[id], ending, is_new);
        let task = self.tasks.edit(id);
        task.settled_as = Some(ending);
        let was_reopened = std::mem::take(&mut task.reopened);
        let unstarted = unstarted.filter(|_| is_new || was_reopened);
        let mut reports = std::mem::take(&mut task.reports);
        if std::mem::take(&mut task.silenced) {
            return;
        }
        let name = task.spec.name.clone();
        let news_of = |Ending { seq, state, cause }, reports| News {
            turn: id.turn(seq),
            name: name.clone(),
            state,
            cause,
            reports,
        };
        let news = &mut self.tasks.edit(parent).news;
        if is_new || !reports.is_empty() {
            // Only a child's latest outcome is news, but none of its reports is dropped.
            let earlier = news.extract_if(.., |news| news.turn.task == id);
            reports.splice(..0, earlier.flat_map(|news| news.reports));
            news.push(news_of(ending, reports));
        }
        if let Some(unstarted) = unstarted {
            news.retain(|news| news.turn != id.turn(unstarted.seq));
            news.push(news_of(unstarted, Vec::new()));
        }
    }

    /// An earlier turn's outcome must not stand in for a later turn that never ran.
    fn unstarted_turn(&self, task: &Task, ending: Ending, is_new: bool) -> Option<Ending> {
        if is_new && ending.state != State::Completed {
            return None;
        }
        let seq = task.turns;
        let unstarted = match self.turns.get(&task.id.turn(seq)).map(|turn| &turn.stage) {
            Some(Stage::Ended { outcome, .. }) if seq != ending.seq => {
                Ending { seq, state: outcome.state, cause: outcome.cause }
            }
            Some(Stage::Held { .. }) => {
                Ending { seq, state: State::Queued, cause: Cause::Unspecified }
            }
            _ => Ending { seq: task.expired?, state: State::Cancelled, cause: Cause::Expired },
        };
        Some(unstarted).filter(|unstarted| unstarted.seq != ending.seq)
    }

    /// A task is getting new work. While it was settled, what it was to run after may have settled
    /// too, or have come to wait for one of its ancestors.
    pub(crate) fn await_again(&mut self, id: TaskId) -> Result<(), Refusal> {
        let task = &self.tasks[id];
        let mut awaiting = Vec::from_iter(task.awaiting.iter().copied());
        awaiting.retain(|earlier| self.tasks.get(earlier).is_some_and(|task| !task.settled));
        if let Some(parent) = task.spec.parent.filter(|_| task.settled) {
            self.refuse_cycle(parent, &awaiting)?;
        }
        self.tasks.edit(id).awaiting = awaiting.into_iter().collect();
        Ok(())
    }

    /// `earlier` has settled: `later` no longer waits for it, and is held unless it completed.
    pub(crate) fn release(&mut self, later: TaskId, earlier: TaskId) {
        self.tasks.edit(later).awaiting.remove(&earlier);
        let earlier = &self.tasks[earlier];
        let Some(how) = self.lack(earlier) else { return };
        let reason = format!("it runs after {}, which {how}", earlier.name());
        for key in self.turn_keys(later, |turn| matches!(turn.stage, Stage::Gated(_))) {
            self.end_turn(key, Outcome::new(State::Cancelled, Cause::Expired, &reason));
        }
        self.hold(later, |_| true, &reason);
    }

    /// Why nothing should run after this settled task, as the rest of "it".
    pub(crate) fn lack(&self, task: &Task) -> Option<String> {
        Some(match self.task_state(task).state {
            _ if self.turns_of(task.id).any(Turn::is_held) => "has held turns".to_owned(),
            State::Completed if task.fails_check() => "did not pass its check".to_owned(),
            State::Completed if task.did_not_land() => "did not land".to_owned(),
            State::Completed => return None,
            state => format!("ended as {}", state.word()),
        })
    }
}
