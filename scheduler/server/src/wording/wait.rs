//! What a queued turn waits for, who is in the way, and what would free it.

use lanes_core::{
    ApprovalId, Cause, Ending, Holder, Occupants, Shortage, Task, TaskId, Wait, World, spoken,
};
use lanes_proto::v1::{LaneState, WaitingFor};
use lanes_proto::{FIRST_JOB, Timeout, size};

/// How many of the tasks in the way are named.
const NAMED: usize = 4;

/// For work on `harness`, which is a task's unless it is a listing of sessions.
pub fn wait(
    world: &World,
    wait: &Wait,
    harness: &str,
    task: Option<&Task>,
) -> (WaitingFor, String) {
    let name = task.map_or("", Task::name);
    let asks = |approval: &Option<ApprovalId>| name_approval(world, *approval);
    match wait {
        Wait::Held(reason) => {
            let how = match task.and_then(Task::shortfall).filter(|it| it.cause != Cause::SetupFailed) {
                Some(Ending { seq, cause: Cause::OverBudget, .. }) => {
                    format!("`lanes retry {name}` with a higher bound continues turn {seq} and then runs it")
                }
                Some(Ending { seq, .. }) if !task.is_some_and(|it| it.needs_setup) => format!(
                    "`lanes retry {name}` continues turn {seq} and then runs it, `lanes resume {name}` skips turn {seq}"
                ),
                _ => format!("`lanes resume {name}` runs it"),
            };
            (WaitingFor::Held, format!("held because {reason}; {how}, `lanes cancel {name}` drops it"))
        }
        Wait::Paused(pause) => (WaitingFor::Limit, super::pause(pause)),
        Wait::Tomorrow(_) => (
            WaitingFor::Budget,
            "the day's budget is spent until midnight; raise `max_daily_cost` or `max_daily_tokens` in the config, and `lanes retry --failed` goes on".to_owned(),
        ),
        Wait::Turn { seq: FIRST_JOB.., .. } => {
            let job = if task.is_some_and(|task| task.needs_setup) { "set-up" } else { "check" };
            (WaitingFor::Session, format!("its {job} goes first"))
        }
        Wait::Git => (WaitingFor::Checkout, "git is at work on its files".to_owned()),
        Wait::Landing => (WaitingFor::Session, "its landing goes first".to_owned()),
        Wait::Turn { seq, approval } => {
            (WaitingFor::Session, format!("turn {seq} goes first{}", asks(approval)))
        }
        Wait::Gate(approval) => (
            WaitingFor::After,
            format!("it would be freer than the task that sent it{}", asks(&Some(*approval))),
        ),
        Wait::Answer(approval) => (
            WaitingFor::Answer,
            format!("it is parked, and has no lane{}", asks(&Some(*approval))),
        ),
        Wait::After => {
            let awaited = task.iter().flat_map(|task| &task.awaiting);
            let earlier: Vec<_> = awaited.map(|&task| name_task(world, task)).collect();
            (WaitingFor::After, format!("it runs once {} completed", earlier.join(" and ")))
        }
        Wait::Worktree => (WaitingFor::Checkout, "its worktree is being made".to_owned()),
        Wait::Restart => (
            WaitingFor::Harness,
            format!("{harness} did not start, and is tried again in a moment"),
        ),
        Wait::Checkout { holder, approval } => (
            WaitingFor::Checkout,
            format!(
                "{} holds the checkout{}; `lanes share {name}` lets it run alongside, as --shared or --worktree does for a new task",
                world.name_of(holder),
                asks(approval)
            ),
        ),
        Wait::Lane(occupants) => {
            let lanes = match world.settings.cap {
                1 => "the one lane is".to_owned(),
                cap => format!("all {cap} lanes are"),
            };
            let who = name_occupants(world, occupants);
            (
                WaitingFor::Lane,
                format!("{lanes} in use{who}; `lanes` in the config sets how many there are"),
            )
        }
        Wait::Harness(occupants) => (
            WaitingFor::Harness,
            format!(
                "{harness} runs {} at a time and is in use{}; `lanes harness probe {harness}` or `max_concurrent` in the config can raise that",
                world.harness_limit(harness),
                name_occupants(world, occupants)
            ),
        ),
        Wait::Memory => (WaitingFor::Memory, shortage(world, harness)),
        Wait::Disk => (WaitingFor::Disk, shortage(world, harness)),
        Wait::Vacating => (WaitingFor::Lane, "an idle lane is ending to make room".to_owned()),
        Wait::Reloading => (WaitingFor::Session, "its last lane is ending".to_owned()),
        Wait::Agent => (
            WaitingFor::Session,
            format!(
                "the agent is still at work after its last turn; `lanes interrupt {name}` stops that"
            ),
        ),
        Wait::Obstacle(why) => (
            WaitingFor::Lane,
            format!("no lane can start, and it is tried again when one may: {why}"),
        ),
        Wait::Shutdown => {
            (WaitingFor::Lane, "Lanes is shutting down; it runs after the next start".to_owned())
        }
        Wait::Storage => {
            (WaitingFor::Lane, "its start cannot be stored; `lanes status` says why".to_owned())
        }
    }
}

fn shortage(world: &World, harness: &str) -> String {
    let (figures, key) = match world.shortage(harness) {
        Some(Shortage::Disk { free, reserve }) => {
            let (free, reserve) = (size(free), size(reserve));
            let figures = format!(
                "the state folder's disk has {free} free, and a new lane needs {reserve} (`lanes doctor` says what would free more)"
            );
            (figures, "min_free_disk")
        }
        Some(Shortage::Memory { free, reserve, expected, promised }) => {
            let others = match promised {
                0 => String::new(),
                _ => format!(", lanes that have just started {} more", size(promised)),
            };
            let (free, reserve, expected) = (size(free), size(reserve), size(expected));
            let figures = format!(
                "{free} of memory is free; {harness} is expected to take {expected}{others}, and {reserve} is kept in reserve"
            );
            (figures, "min_free_memory")
        }
        None => return "the machine is short of room".to_owned(),
    };
    format!(
        "{figures}; it starts when there is room or nothing else runs, and `{key}` in the config sets the reserve"
    )
}

fn name_task(world: &World, task: TaskId) -> String {
    world.name_of(&Holder::Task(task))
}

fn name_approval(world: &World, approval: Option<ApprovalId>) -> String {
    let Some(approval) = approval.and_then(|id| world.approvals.get(&id)) else {
        return String::new();
    };
    let name = name_task(world, approval.turn.task);
    let id = approval.id;
    match approval.question {
        Some(_) => {
            format!("; {name} waits for the answer to question {id} (`lanes answer {name} {id}`)")
        }
        None => format!("; {name} waits for approval {id} (`lanes approve {name} {id}`)"),
    }
}

fn name_occupants(world: &World, Occupants { tasks, approval }: &Occupants) -> String {
    let names: Vec<_> = tasks.iter().take(NAMED).map(|&task| occupant(world, task)).collect();
    let who = match names.join(", ") {
        _ if tasks.is_empty() => ", and other tasks are ahead in line".to_owned(),
        names if tasks.len() > NAMED => format!(" by {names} and others"),
        names => format!(" by {names}"),
    };
    who + &name_approval(world, *approval)
}

fn occupant(world: &World, task: TaskId) -> String {
    let name = name_task(world, task);
    let lane = world.tasks.get(&task).and_then(|task| world.lanes.get(&task.lane?));
    match lane.map(|lane| (lane, world.lane_state(lane))) {
        Some((lane, LaneState::Warm | LaneState::Background)) if lane.is_irreplaceable() => {
            format!("{name} (idle, but its session cannot be reloaded: `lanes close {name}`)")
        }
        Some((lane, LaneState::Background)) => {
            let patience = spoken(lane.limits.of(Timeout::Background));
            format!("{name} (a background process, ended after {patience} of waiting)")
        }
        _ => name,
    }
}
