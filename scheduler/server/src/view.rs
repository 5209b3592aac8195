//! Tasks, turns and approvals as clients see them. The rows need not be in memory.

use std::time::Duration;

use lanes_core::{
    Approval, AskKind, ChoreKind, Files, Landing, LandingStage, LaneId, Pause, Questions, Stage,
    Task, TaskId, Turn, TurnKind, Worktree, World,
};
use lanes_proto::v1::{self, LandingState, WaitingFor};
use lanes_proto::worker::Health;
use prost_types::Timestamp;

use crate::wording;

/// ACP's kinds of answer, in the order in which `Approval.options` gives them.
const OPTION_KINDS: [&str; 4] = ["allow_once", "allow_always", "reject_once", "reject_always"];

/// Without `turns`, `children` and `notes`.
pub fn task(world: &World, task: &Task) -> v1::Task {
    let spec = &task.spec;
    let health = activity(world, task);
    let standing = world.task_state(task);
    let speaking = world.job_of(task.id).or(world.turns.get(&task.id.turn(standing.seq)));
    let (waiting_for, waiting_detail, wait_end_time) =
        speaking.map(|turn| waiting(world, task, turn)).unwrap_or_default();
    let lane = task.lane.or(task.job_lane).and_then(|lane| world.lanes.get(&lane));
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
        open_questions: world.pending(task.id).filter(|it| it.question.is_some()).count() as u32,
        questions: if spec.questions == Questions::Skip { Questions::Skip } else { Questions::Ask }
            .into(),
        fork_of: spec.fork.as_ref().map(|fork| fork.task.to_string()).unwrap_or_default(),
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
        worktree: worktree(world, task),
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
        check: check(world, task),
        landing: task.landing.as_ref().map(|it| landing(world, task, it)),
        changes: task.files.as_ref().map(|&Files { changed, added, removed, .. }| v1::Changes {
            files: changed,
            added,
            removed,
        }),
        port: task.port.map_or(0, Into::into),
        setup: spec
            .commands
            .setup
            .clone()
            .filter(|_| spec.sets_up || task.needs_setup)
            .unwrap_or_default(),
        job: task.last_job().unwrap_or(0),
        wait_end_time,
        on_limit: if spec.waits_out_limits() { v1::OnLimit::Wait } else { v1::OnLimit::Fail }
            .into(),
        budget: Some(spec.budget.into()),
        footprint: task.job_lane.or(task.lane).and_then(|lane| footprint(world, lane)),
        max_memory_bytes: task.limits.memory,
        usage: Some(task.usage.into()),
        tree_usage: Some(task.tree_usage.into()),
        actions: world.actions(task, standing.state, waiting_for).map(Into::into).collect(),
        ticket: if count(Turn::is_due) > 0 { task.ticket } else { 0 },
        ..v1::Task::default()
    }
}

pub fn footprint(world: &World, lane: LaneId) -> Option<v1::Footprint> {
    world.health(lane)?.footprint
}

pub fn pauses(world: &World) -> impl Iterator<Item = v1::Pause> {
    world.pauses.values().map(pause)
}

pub fn pause(pause: &Pause) -> v1::Pause {
    v1::Pause {
        harness: pause.scope.harness.clone(),
        reason: pause.reason.into(),
        models: pause.scope.models.clone(),
        start_time: Some(pause.began.into()),
        reset_time: pause.reset.map(Into::into),
        end_time: pause.end().map(Into::into),
        message: wording::pause(pause),
    }
}

pub fn quotas(world: &World) -> impl Iterator<Item = v1::Quota> {
    world.quotas.iter().map(|(harness, quota)| v1::Quota {
        harness: harness.clone(),
        meters: quota.meters.iter().cloned().map(Into::into).collect(),
        update_time: Some(quota.time.into()),
    })
}

pub fn check(world: &World, task: &Task) -> Option<v1::Check> {
    let last = task.check.last.as_ref();
    Some(v1::Check {
        command: task.spec.commands.check.clone()?,
        state: world.check_state(task).into(),
        failed: task.fails_check(),
        message: last.and_then(|last| last.failure.clone()).unwrap_or_default(),
        job: last.and_then(|last| last.job).unwrap_or(0),
        repairs: if task.spec.runs_commands { 0 } else { task.spec.repairs },
        repairs_used: task.check.repairs_used,
    })
}

fn landing(world: &World, task: &Task, landing: &Landing) -> v1::Landing {
    let (state, landed) = match &landing.stage {
        LandingStage::Waiting => (LandingState::Waiting, None),
        LandingStage::Landed(landed) => (LandingState::Landed, Some(landed)),
        LandingStage::Failed { .. } => (LandingState::Failed, None),
        _ => (LandingState::UnderWay, None),
    };
    v1::Landing {
        state: state.into(),
        into: landing.into.clone(),
        commit: landed.map(|landed| landed.commit.clone()).unwrap_or_default(),
        by_hand: landed.is_some_and(|landed| landed.by_hand),
        message: wording::landing(world, task, landing),
        check_failed: matches!(landing.stage, LandingStage::Failed { by_check: true, .. }),
    }
}

pub fn turn(world: &World, task: &Task, turn: &Turn) -> v1::Turn {
    let is_its = |approval: &&Approval| match approval.kind {
        AskKind::Parked if turn.is_queued() => turn.continues.is_some(),
        AskKind::Parked => turn.is_active(),
        _ => approval.turn == turn.key,
    };
    let approvals = world.pending(task.id).filter(is_its);
    let (waiting_for, waiting_detail, wait_end_time) = waiting(world, task, turn);
    let mut view = v1::Turn {
        seq: turn.key.seq,
        state: world.turn_state(turn).into(),
        title: turn.title.clone(),
        digest: turn.is_digest() && turn.continues.is_none(),
        kind: kind(turn).into(),
        waiting_for: waiting_for.into(),
        waiting_detail,
        wait_end_time,
        continues: turn.continues.map_or(0, |continuation| continuation.previous),
        continued_by: turn.continued_by.unwrap_or(0),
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
        view.message = wording::outcome(outcome, task, turn);
        view.stderr_tail.clone_from(&outcome.stderr_tail);
        view.exit_status = outcome.exit_status;
        view.reset_time = outcome.reset.map(Into::into);
        view.usage = Some(turn.usage.into());
        if let Some(took) = turn.took {
            view.peak_memory_bytes = took.peak_memory;
            view.cpu_time = Duration::from_millis(took.cpu_time).try_into().ok();
        }
    }
    view
}

pub fn kind(turn: &Turn) -> v1::TurnKind {
    match turn.kind {
        _ if turn.continues.is_some() => v1::TurnKind::Continuation,
        TurnKind::Instruction => v1::TurnKind::Instruction,
        TurnKind::Digest(_) => v1::TurnKind::Digest,
        TurnKind::Repair => v1::TurnKind::Repair,
        TurnKind::Setup => v1::TurnKind::Setup,
        TurnKind::Check => v1::TurnKind::Check,
    }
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
        chosen: approval.said(),
        question: approval.question.clone().map(Into::into),
        parked: approval.kind == AskKind::Parked,
        create_time: Some(approval.created.into()),
    }
}

fn worktree(world: &World, task: &Task) -> Option<v1::Worktree> {
    let Worktree { path, branch, base, origin } = task.spec.worktree.clone()?;
    let (released, being_made) =
        (task.workspace.is_released(), world.has_chore(task.id, ChoreKind::MakeWorktree));
    Some(v1::Worktree { path, branch, base, origin, released, being_made })
}

/// Nothing, unless the turn is queued.
fn waiting(world: &World, task: &Task, turn: &Turn) -> (WaitingFor, String, Option<Timestamp>) {
    match turn.is_queued() {
        true => {
            let harness = task.harness_for(world.next_turn(task).unwrap_or(turn));
            let wait = world.wait(task, turn);
            let (what, detail) = wording::wait(world, &wait, harness, Some(task));
            (what, detail, wait.end().map(Into::into))
        }
        false => Default::default(),
    }
}

/// The health of a task's lane, while its agent or its job is at work.
fn activity<'a>(world: &'a World, task: &Task) -> Option<&'a Health> {
    let running = world.active_turn(task.id).filter(|turn| turn.is_delivered());
    let after_turn = task.lane.filter(|&lane| world.works_after_turn(lane));
    world.health(running.and_then(|turn| turn.lane).or(after_turn)?)
}
