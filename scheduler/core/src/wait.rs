//! What a queued turn waits for, and how that is put to a person.

use lanes_proto::v1::{LaneState, WaitingFor};

use super::watchdog::spoken;
use super::{ApprovalId, Stage, Task, TaskId, Turn, World};

/// How many of the tasks in the way are named.
const NAMED: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Lane(Occupants),
    Harness(Occupants),
    Checkout(Holder),
    /// Another lane is ending to make room.
    Vacating,
    /// Its own lane is ending, and the session will load in a new one.
    Reloading,
    /// Its agent is still at work after its last turn.
    Agent,
    /// The pause after a start that failed.
    Retry,
    After,
    Gate(ApprovalId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Occupants {
    pub tasks: Vec<TaskId>,
    /// The oldest approval that one of them waits for.
    pub approval: Option<ApprovalId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Task(TaskId),
    Guest(String),
}

impl World {
    pub fn wait(&self, task: TaskId) -> Option<&Wait> {
        self.waits.get(&task)
    }

    pub(super) fn occupants(&self, harness: Option<&str>) -> Occupants {
        let lanes = self
            .lanes
            .values()
            .filter(|lane| harness.is_none_or(|harness| lane.harness == harness));
        let asking = |lane| lanes.clone().any(|other| Some(other.id) == lane);
        let approval = self
            .approvals
            .values()
            .find(|approval| approval.is_pending() && asking(approval.lane()));
        Occupants {
            approval: approval.map(|approval| approval.id),
            tasks: lanes.take(NAMED + 1).map(|lane| lane.task).collect(),
        }
    }

    /// Who holds a checkout, if anyone does.
    pub fn checkout_holder(&self, root: &str) -> Option<String> {
        self.holds().get(root).map(|holder| self.name_holder(holder))
    }

    /// What a queued turn waits for, who is in the way, and what would free it.
    pub(super) fn explain(&self, task: &Task, turn: &Turn) -> (WaitingFor, String) {
        let (name, harness) = (task.name(), &task.spec.harness);
        if let Stage::Held { reason } = &turn.stage {
            return (
                WaitingFor::Held,
                format!(
                    "held because {reason}; `lanes resume {name}` runs it, `lanes cancel {name}` drops it"
                ),
            );
        }
        if let Some(ahead) =
            self.active_turn(task.id).or(self.next_turn(task)).filter(|ahead| ahead.key != turn.key)
        {
            let approval = self.pending(task.id).next().map(|approval| approval.id);
            return (
                WaitingFor::Session,
                format!("turn {} goes first{}", ahead.key.seq, self.name_approval(approval)),
            );
        }
        match self.waits.get(&task.id) {
            None if self.closing => (
                WaitingFor::Lane,
                "Lanes is shutting down; it runs after the next start".to_owned(),
            ),
            None => {
                (WaitingFor::Lane, "its start cannot be stored; `lanes status` says why".to_owned())
            }
            Some(Wait::Lane(occupants)) => {
                let lanes = match self.settings.cap {
                    1 => "the one lane is".to_owned(),
                    cap => format!("all {cap} lanes are"),
                };
                (
                    WaitingFor::Lane,
                    format!(
                        "{lanes} in use{}; `lanes` in the config sets how many there are",
                        self.name_occupants(occupants)
                    ),
                )
            }
            Some(Wait::Harness(occupants)) => {
                let (limit, who) = (self.harness_limit(harness), self.name_occupants(occupants));
                (
                    WaitingFor::Harness,
                    format!(
                        "{harness} runs {limit} at a time and is in use{who}; `lanes harness probe {harness}` or `max_concurrent` in the config can raise that"
                    ),
                )
            }
            Some(Wait::Checkout(holder)) => {
                let approval = match holder {
                    Holder::Task(holder) => {
                        self.pending(*holder).next().map(|approval| approval.id)
                    }
                    Holder::Guest(_) => None,
                };
                let (who, approval) = (self.name_holder(holder), self.name_approval(approval));
                (
                    WaitingFor::Checkout,
                    format!(
                        "{who} holds the checkout{approval}; `lanes share {name}` lets it run alongside, as --shared or --worktree does for a new task"
                    ),
                )
            }
            Some(Wait::Vacating) => {
                (WaitingFor::Lane, "an idle lane is ending to make room".to_owned())
            }
            Some(Wait::Reloading) => (WaitingFor::Session, "its last lane is ending".to_owned()),
            Some(Wait::Agent) => (
                WaitingFor::Session,
                format!(
                    "the agent is still at work after its last turn; `lanes interrupt {name}` stops that"
                ),
            ),
            Some(Wait::Retry) => (
                WaitingFor::Harness,
                format!("{harness} did not start, and is tried again in a moment"),
            ),
            Some(Wait::After) => {
                let earlier: Vec<_> =
                    task.awaiting.iter().map(|&earlier| self.name(earlier)).collect();
                (WaitingFor::After, format!("it runs once {} completed", earlier.join(" and ")))
            }
            Some(Wait::Gate(approval)) => (
                WaitingFor::After,
                format!(
                    "it would be freer than the task that sent it{}",
                    self.name_approval(Some(*approval))
                ),
            ),
        }
    }

    fn name(&self, task: TaskId) -> &str {
        self.tasks.get(&task).map_or("another task", Task::name)
    }

    fn name_holder(&self, holder: &Holder) -> String {
        match holder {
            Holder::Task(task) => self.name(*task).to_owned(),
            Holder::Guest(session) => {
                format!(
                    "{} (session {session})",
                    self.guests.get(session).map_or("an agent", |guest| &guest.agent)
                )
            }
        }
    }

    fn name_approval(&self, approval: Option<ApprovalId>) -> String {
        let Some(approval) = approval.and_then(|id| self.approvals.get(&id)) else {
            return String::new();
        };
        let (name, id) = (self.name(approval.turn.task), approval.id);
        format!("; {name} waits for approval {id} (`lanes approve {name} {id}`)")
    }

    fn name_occupants(&self, Occupants { tasks, approval }: &Occupants) -> String {
        let describe = |&task: &TaskId| {
            let name = self.name(task);
            let lane = self.tasks.get(&task).and_then(|task| self.lanes.get(&task.lane?));
            match lane.map(|lane| (lane, self.lane_state(lane))) {
                Some((lane, LaneState::Warm | LaneState::Background))
                    if lane.is_irreplaceable() =>
                {
                    format!(
                        "{name} (idle, but its session cannot be reloaded: `lanes close {name}`)"
                    )
                }
                Some((lane, LaneState::Background)) => {
                    format!(
                        "{name} (a background process, ended after {} of waiting)",
                        spoken(lane.limits.background)
                    )
                }
                _ => name.to_owned(),
            }
        };
        let who = match tasks.iter().take(NAMED).map(describe).collect::<Vec<_>>().join(", ") {
            _ if tasks.is_empty() => ", and other tasks are ahead in line".to_owned(),
            names if tasks.len() > NAMED => format!(" by {names} and others"),
            names => format!(" by {names}"),
        };
        who + &self.name_approval(*approval)
    }
}
