//! Tasks, turns and approvals as clients see them. The rows need not be in memory.

use lanes_core::{Approval, Stage, Task, TaskId, Turn, Worktree, World};
use lanes_proto::v1::{self, WaitingFor};
use lanes_proto::worker::Health;

use crate::wording;

/// ACP's kinds of answer, in the order in which `Approval.options` gives them.
const OPTION_KINDS: [&str; 4] = ["allow_once", "allow_always", "reject_once", "reject_always"];

/// Without `turns`, `children` and `notes`.
pub fn task(world: &World, task: &Task) -> v1::Task {
    let spec = &task.spec;
    let health = activity(world, task);
    let standing = world.task_state(task);
    let speaking = world.turns.get(&task.id.turn(standing.seq));
    let (waiting_for, waiting_detail) =
        speaking.map(|turn| waiting(world, task, turn)).unwrap_or_default();
    let lane = task.lane.and_then(|lane| world.lanes.get(&lane));
    let count = |which: fn(&Turn) -> bool| {
        world.turns_of(task.id).filter(|turn| which(turn)).count() as u32
    };
    let ids = |tasks: &[TaskId]| tasks.iter().map(TaskId::to_string).collect();
    v1::Task {
        id: task.id.to_string(),
        name: spec.name.clone(),
        state: standing.state.into(),
        cause: standing.cause.into(),
        turn: standing.seq,
        settled: task.settled,
        attention: task.attention.into(),
        activity: health.map_or(0, |health| health.activity),
        last_activity_time: health.and_then(|health| health.last_activity_time),
        waiting_for: waiting_for.into(),
        waiting_detail,
        queued: count(Turn::is_due),
        held: count(Turn::is_held),
        approvals: world.pending(task.id).count() as u32,
        title: spec.title.clone(),
        harness: spec.harness.clone(),
        directory: spec.directory.clone(),
        session_id: task.session.clone().unwrap_or_default(),
        lane: lane.map_or(0, |lane| lane.id.0),
        lane_state: lane.map(|lane| world.lane_state(lane)).unwrap_or_default().into(),
        approve: spec.policy.into(),
        never_asks: spec.never_asks,
        options: spec.options.clone().into_iter().chain(task.changed_options.clone()).collect(),
        checkout: spec.checkout.into(),
        worktree: spec.worktree.clone().map(worktree),
        closed: task.closed,
        delegate: spec.delegate,
        parent: spec.parent.map(|id| id.to_string()).unwrap_or_default(),
        after: ids(&spec.after),
        handoff_from: spec.handoff_from.map(|id| id.to_string()).unwrap_or_default(),
        handoff_to: ids(&task.handoff_to),
        create_time: Some(task.created.into()),
        update_time: Some(task.updated.into()),
        turns: Vec::new(),
        children: Vec::new(),
        notes: Vec::new(),
        ..v1::Task::default()
    }
}

pub fn turn(world: &World, task: &Task, turn: &Turn) -> v1::Turn {
    let approvals = world.pending(task.id).filter(|approval| approval.turn == turn.key);
    let (waiting_for, waiting_detail) = waiting(world, task, turn);
    let mut view = v1::Turn {
        seq: turn.key.seq,
        state: world.turn_state(turn).into(),
        title: turn.title.clone(),
        digest: turn.is_digest(),
        waiting_for: waiting_for.into(),
        waiting_detail,
        approvals: approvals.map(|asked| approval(task, asked)).collect(),
        lane: turn.lane.map_or(0, |lane| lane.0),
        create_time: Some(turn.created.into()),
        start_time: turn.started.map(Into::into),
        expire_time: turn.expires.filter(|_| turn.is_queued()).map(Into::into),
        ..v1::Turn::default()
    };
    if let Some(health) = activity(world, task).filter(|health| health.turn == turn.key.seq) {
        view.activity = health.activity;
        view.last_activity_time = health.last_activity_time;
        view.open_tools.clone_from(&health.open_tools);
    }
    if let Stage::Ended { outcome, at } = &turn.stage {
        view.cause = outcome.cause.into();
        view.end_time = Some((*at).into());
        view.message = wording::outcome(outcome, task);
        view.stderr_tail.clone_from(&outcome.stderr_tail);
        view.exit_status = outcome.exit_status;
    }
    view
}

pub fn approval(task: &Task, approval: &Approval) -> v1::Approval {
    let is_offered = |kind: &&str| approval.choices.iter().any(|choice| choice.kind == *kind);
    v1::Approval {
        id: approval.id.to_string(),
        task: task.name().to_owned(),
        task_id: task.id.to_string(),
        directory: task.spec.directory.clone(),
        turn: approval.turn.seq,
        state: approval.state.into(),
        tool: Some(approval.tool.clone().into()),
        options: OPTION_KINDS.into_iter().filter(is_offered).map(str::to_owned).collect(),
        choices: approval.choices.iter().cloned().map(Into::into).collect(),
        chosen: approval.chosen.as_ref().map(|choice| choice.name.clone()).unwrap_or_default(),
        create_time: Some(approval.created.into()),
    }
}

fn worktree(Worktree { path, branch, base, origin }: Worktree) -> v1::Worktree {
    v1::Worktree { path, branch, base, origin, released: false }
}

/// Nothing, unless the turn is queued.
fn waiting(world: &World, task: &Task, turn: &Turn) -> (WaitingFor, String) {
    match turn.is_queued() {
        true => wording::wait(world, &world.wait(task, turn), &task.spec.harness, Some(task)),
        false => Default::default(),
    }
}

/// The health of a task's lane, while its agent is at work.
fn activity<'a>(world: &'a World, task: &Task) -> Option<&'a Health> {
    let lane = task.lane?;
    let is_running = world.active_turn(task.id).is_some_and(Turn::is_delivered);
    world.health(lane).filter(|_| is_running || world.works_after_turn(lane))
}
