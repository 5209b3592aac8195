//! What the scheduler can be asked or told, as data, so that the trace and the judge see it too.

use lanes_core::*;
use lanes_proto::v1::{Checkout, Decision, Policy};
use lanes_proto::worker::{Health, Limits};

use super::disk::Disk;

#[derive(Clone, Copy, Debug)]
pub struct NewTask {
    pub id: TaskId,
    pub harness: &'static str,
    pub checkout: Option<&'static str>,
    pub policy: Policy,
    pub delegate: bool,
    pub parent: Option<TaskId>,
    pub after: Option<TaskId>,
    pub ttl: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Job {
    Submit(NewTask),
    Send { task: TaskId, now: bool, ttl: Option<u64>, environment: u64, caller: Option<TaskId> },
    Interrupt { task: TaskId, turn: Option<u32> },
    Resume(TaskId),
    Cancel { task: TaskId, turn: Option<u32> },
    Share(TaskId),
    Close(TaskId),
    Remove(TaskId),
    Answer(ApprovalId, Decision),
    Report(TaskId),
    Read { parent: TaskId, child: TaskId },
    Lease(&'static str),
    Shutdown,
    Tick,
    Heard(LaneId, Box<Health>, Excerpt),
    Gone(LaneId, Excerpt),
}

impl NewTask {
    pub fn plain(id: TaskId) -> Self {
        let (checkout, parent, after, ttl) = (None, None, None, None);
        let policy = Policy::Ask;
        Self { id, harness: "solo", checkout, policy, delegate: false, parent, after, ttl }
    }

    fn spec(&self) -> Spec {
        Spec {
            name: format!("task-{}", self.id.0),
            harness: self.harness.to_owned(),
            directory: self.checkout.unwrap_or("/").to_owned(),
            root: self.checkout.map(str::to_owned),
            checkout: self.checkout.map_or(Checkout::Unspecified, |_| Checkout::Exclusive),
            policy: self.policy,
            never_asks: self.harness == super::setup::SHELL,
            unrestrained: self.harness == super::setup::SHELL,
            delegate: self.delegate,
            parent: self.parent,
            after: self.after.into_iter().collect(),
            ..Spec::default()
        }
    }
}

impl Job {
    /// Loads what the job names and calls the model, as the API does. Returns false for an
    /// interrupt that found nothing to stop.
    pub(super) fn apply(
        &self,
        world: &mut World,
        disk: &Disk,
        limits: Limits,
        time: Millis,
    ) -> Result<bool, Refusal> {
        self.named(disk).into_iter().try_for_each(|task| disk.load_task(world, task))?;
        let turn = NewTurn { limits, ..NewTurn::default() };
        match *self {
            Self::Submit(new) => {
                let turn = NewTurn { ttl: new.ttl, caller: new.parent, ..turn };
                world.submit(new.id, new.spec(), turn, time)?;
            }
            Self::Send { task, now, ttl, environment, caller } => {
                world.send(task, NewTurn { now, ttl, environment, caller, ..turn }, time)?;
            }
            Self::Interrupt { task, turn } => return world.interrupt(task, turn, time),
            Self::Resume(task) => drop(world.resume(task, time)?),
            Self::Cancel { task, turn } => drop(world.cancel(task, turn, time)?),
            Self::Share(task) => world.share(task),
            Self::Close(task) => world.close(task)?,
            Self::Remove(task) => disk.tree(task).iter().try_for_each(|&id| world.remove(id))?,
            Self::Answer(id, decision) => {
                world.approvals.load(id, disk.approvals[&id].clone());
                world.answer(id, decision, "", time)?;
            }
            Self::Report(task) => world.report(task, format!("at {}", time.0), time)?,
            Self::Read { parent, child } => {
                for news in world.tasks[parent].news.clone() {
                    if news.turn.task == child {
                        world.mark_read(parent, news.turn);
                    }
                }
            }
            Self::Lease(root) => {
                let (session, project) = (root.to_owned(), root.to_owned());
                world
                    .check_in(Guest { session, project, lease: true, ..Guest::default() }, time)?;
            }
            Self::Shutdown => world.closing = true,
            Self::Tick => {}
            Self::Heard(lane, ref health, ref journal) => {
                world.heard(lane, *health.clone(), journal.clone(), time);
            }
            Self::Gone(lane, ref journal) => world.gone(lane, journal.clone(), time),
        }
        Ok(true)
    }

    fn named(&self, disk: &Disk) -> Vec<TaskId> {
        match *self {
            Self::Submit(new) => new.parent.into_iter().chain(new.after).collect(),
            Self::Send { task, .. }
            | Self::Interrupt { task, .. }
            | Self::Cancel { task, .. }
            | Self::Read { child: task, .. }
            | Self::Resume(task)
            | Self::Share(task)
            | Self::Close(task)
            | Self::Report(task) => vec![task],
            Self::Remove(task) => disk.tree(task),
            Self::Answer(id, _) => vec![disk.approvals[&id].turn.task],
            Self::Lease(_) | Self::Shutdown | Self::Tick | Self::Heard(..) | Self::Gone(..) => {
                Vec::new()
            }
        }
    }

    /// Its name in the tally, if a person or an agent asks for it.
    pub(super) fn verb(&self) -> Option<&'static str> {
        Some(match self {
            Self::Submit(NewTask { after: Some(_), .. }) => "verb.after",
            Self::Submit(NewTask { parent: Some(_), .. }) => "verb.spawn",
            Self::Submit(_) => "verb.submit",
            Self::Send { now: true, .. } => "verb.send_now",
            Self::Send { .. } => "verb.send",
            Self::Interrupt { turn: Some(_), .. } => "verb.interrupt_turn",
            Self::Interrupt { .. } => "verb.interrupt",
            Self::Resume(_) => "verb.resume",
            Self::Cancel { .. } => "verb.cancel",
            Self::Share(_) => "verb.share",
            Self::Close(_) => "verb.close",
            Self::Remove(_) => "verb.remove",
            Self::Answer(..) => "verb.answer",
            Self::Report(_) => "verb.report",
            Self::Read { .. } => "verb.read",
            Self::Lease(_) => "verb.lease",
            Self::Shutdown => "verb.shutdown",
            Self::Tick | Self::Heard(..) | Self::Gone(..) => return None,
        })
    }
}
