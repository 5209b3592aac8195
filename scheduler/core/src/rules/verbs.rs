//! Who may call each verb, and the rule that carries it out.

use crate::command::{Caller, NewTurn, Reply, Verb};
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::{ListingState, World};

impl Verb {
    /// The task that it acts on.
    fn subject(&self) -> Option<TaskId> {
        match *self {
            Self::Send(task, _)
            | Self::Steer(task, _)
            | Self::FillIn { task, .. }
            | Self::Interrupt { task, .. }
            | Self::Resume(task)
            | Self::Retry(task, _)
            | Self::Cancel { task, .. }
            | Self::Share(task)
            | Self::MarkSeen { task, .. }
            | Self::Close(task)
            | Self::EndLanes { task, .. }
            | Self::Remove { task, .. }
            | Self::Answer { task, .. }
            | Self::Check(task, _)
            | Self::SawFiles { task, .. }
            | Self::Undo { task, .. }
            | Self::Land(task, _)
            | Self::Read(TurnKey { task, .. }) => Some(task),
            _ => None,
        }
    }

    fn new_turn(&self) -> Option<&NewTurn> {
        match self {
            Self::Submit(task) => Some(&task.turn),
            Self::Send(_, turn) => Some(turn),
            _ => None,
        }
    }

    fn check_caller(&self, caller: Caller) -> Result<(), Refusal> {
        match self {
            Self::Answer { .. } => caller.must_be_person("answer an approval"),
            Self::FillIn { .. } => caller.must_be_person("answer a question"),
            Self::Send(_, turn) if turn.options.keys().any(|key| key != "model") => {
                caller.must_be_person("change a task's mode or options")
            }
            Self::EndLanes { force: true, .. } | Self::Remove { force: true, .. } => {
                caller.must_be_person("discard work by force")
            }
            Self::Check(..) => caller.must_be_person("run a check"),
            Self::Undo { .. } => caller.must_be_person("undo work"),
            Self::Land(..) => caller.must_be_person("land work"),
            Self::Trust(_) => caller.must_be_person("accept a project's commands"),
            Self::Retry(_, new) if new.budget != Default::default() => {
                caller.must_be_person("change a budget")
            }
            Self::PauseHarness(_) | Self::ResumeHarness(_) => {
                caller.must_be_person("pause or resume a harness")
            }
            Self::RecordProbe { .. } => caller.must_be_person("record a verdict"),
            Self::ListSessions(..) => caller.must_be_person("list sessions"),
            Self::ShutDown => caller.must_be_person("shut Lanes down"),
            Self::CheckIn(_) | Self::Heartbeat(_) | Self::CheckOut(_)
                if caller != Caller::Person =>
            {
                Err(Refusal::AgentChecksIn)
            }
            _ => Ok(()),
        }
    }
}

impl World {
    pub(crate) fn call(
        &mut self,
        history: &dyn History,
        caller: Caller,
        verb: Verb,
    ) -> Result<Reply, Refusal> {
        verb.check_caller(caller)?;
        let records = self.records(history);
        if let Some(first) =
            records.repeated(verb.new_turn().and_then(|new| new.request.as_ref()))?
        {
            return Ok(Reply { turns: vec![first], changed_nothing: true, steer: None });
        }
        if let Some(task) = verb.subject()
            && !records.can_reach(caller, task)?
        {
            return Err(Refusal::OutOfReach(records.name(task)?));
        }
        for task in verb.subject().into_iter().chain(caller.agent()) {
            self.load(history, task)?;
        }
        let mut reply = Reply::default();
        match verb {
            Verb::Submit(new) => reply.turns.push(self.submit(history, caller, *new)?),
            Verb::Send(task, new) => reply.turns.push(self.send(history, caller, task, *new)?),
            Verb::Steer(task, new) => reply.steer = Some(self.steer(history, caller, task, *new)?),
            Verb::Interrupt { task, turn } => {
                let waiting = self.queued_continuation(task).map(|turn| turn.key.seq);
                let seq = turn.or(waiting).or(self.current_seq(&self.tasks[task]));
                reply.turns.extend(seq.map(|seq| task.turn(seq)));
                reply.changed_nothing = !self.interrupt(task, turn)?;
                if caller == Caller::Person && !reply.changed_nothing {
                    self.expect_prompt(task);
                }
            }
            Verb::Resume(task) => {
                caller.agent().map_or(Ok(()), |agent| self.allow_release(agent, task))?;
                reply.turns = self.resume(history, task)?;
                let first = reply.turns.first().filter(|_| caller == Caller::Person);
                first.into_iter().for_each(|&key| self.try_login_again(key));
            }
            Verb::Retry(task, new) => {
                caller.agent().map_or(Ok(()), |agent| self.allow_release(agent, task))?;
                reply.turns.extend(self.retry(history, caller, task, *new)?);
            }
            Verb::Cancel { task, turn } => {
                reply.turns = self.cancel(task, turn)?;
                self.seen_by(caller, task, None);
            }
            Verb::Share(task) => {
                if self.tasks[task].hold().is_some() {
                    self.tasks.edit(task).spec.checkout = Checkout::Shared;
                }
                caller.agent().map_or(Ok(()), |agent| self.allow_release(agent, task))?;
            }
            Verb::MarkSeen { task, turn } => self.seen_by(caller, task, turn),
            Verb::Close(task) => {
                self.close(task)?;
                self.seen_by(caller, task, None);
            }
            Verb::EndLanes { task, force } => self.end_lanes(history, task, force)?,
            Verb::Remove { task, force, checked, environment } => {
                self.remove(history, task, force, &checked, environment)?;
            }
            Verb::Check(task, environment) => self.run_check(task, environment)?,
            Verb::SawFiles { task, files, as_of } => self.saw_files(task, files, as_of),
            Verb::Undo { task, to, environment } => self.undo(history, task, to, environment)?,
            Verb::Land(task, new) => reply.changed_nothing = !self.land(history, task, *new)?,
            Verb::Trust(trust) => self.trust = Some(trust),
            Verb::Answer { task, approval, decision, option } => {
                self.load_approval(history, task, approval)?;
                self.answer(approval, decision, &option)?;
            }
            Verb::FillIn { task, approval, filled } => {
                self.load_approval(history, task, approval)?;
                self.fill_in(approval, filled)?;
            }
            Verb::Report(text) => {
                self.report(caller.agent().ok_or(Refusal::ReportFromOutside)?, text)?;
            }
            Verb::Read(turn) => caller.agent().into_iter().for_each(|it| self.mark_read(it, turn)),
            Verb::CheckIn(guest) => self.check_in(*guest)?,
            Verb::Heartbeat(session) => self.heartbeat(session)?,
            Verb::CheckOut(session) => self.check_out(session),
            Verb::PauseHarness(harness) => self.pause_harness(harness),
            Verb::ResumeHarness(harness) => self.resume_harness(harness),
            Verb::RecordProbe { harness, probe } => self.probes.insert(harness, probe),
            Verb::ListSessions(id, listing) => {
                self.listings
                    .insert(id, ListingState { listing: *listing, ..ListingState::default() });
            }
            Verb::ShutDown => self.shut_down(history)?,
        }
        Ok(reply)
    }

    fn seen_by(&mut self, caller: Caller, task: TaskId, turn: Option<u32>) {
        if caller == Caller::Person {
            self.mark_seen(task, turn);
        }
    }

    fn load_approval(
        &mut self,
        history: &dyn History,
        task: TaskId,
        id: ApprovalId,
    ) -> Result<(), Refusal> {
        match history.approval(id)?.filter(|approval| approval.turn.task == task) {
            Some(approval) => {
                self.approvals.load(id, approval);
                Ok(())
            }
            None => {
                let task = self.tasks[task].spec.name.clone();
                Err(Refusal::NoSuchApproval { task, id: id.to_string() })
            }
        }
    }

    /// It needs no disk: the lanes stop whether or not the step is stored.
    fn shut_down(&mut self, history: &dyn History) -> Result<(), Refusal> {
        self.closing = true;
        self.line_changed = true;
        self.looks_changed.extend(self.lanes.values().filter_map(|lane| lane.task));
        // Their submitters are about to hear that nothing was queued.
        let unmade = self.chores.values().filter(|chore| chore.precedes_acknowledgement());
        let tasks: Vec<_> = unmade.map(|chore| chore.task).collect();
        tasks.into_iter().try_for_each(|task| self.withdraw(history, task, true))
    }
}
