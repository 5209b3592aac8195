//! Tasks, turns and approvals as clients see them. The rows need not be in memory.

use lanes_proto::v1::{self, Cause, State};
use lanes_proto::worker::Health;

use super::{Approval, Outcome, Stage, Task, TaskId, Turn, World};

impl World {
    /// The turn that speaks for a task, and the task's state and cause.
    pub fn task_state(&self, task: &Task) -> (u32, State, Cause) {
        let last = task.last.filter(|last| {
            last.state != State::Cancelled || self.turns_of(task.id).next().is_none()
        });
        match (self.active_turn(task.id).or(self.next_turn(task)), last) {
            (Some(turn), _) => (turn.key.seq, self.turn_state(turn), Cause::Unspecified),
            (None, Some(last)) if !task.settled => {
                (last.seq, State::WaitingForChildren, Cause::Unspecified)
            }
            (None, Some(last)) => (last.seq, last.state, last.cause),
            // No turn has started, and all are held.
            (None, None) => (
                self.turns_of(task.id).next().map_or(0, |turn| turn.key.seq),
                State::Queued,
                Cause::Unspecified,
            ),
        }
    }

    pub fn turn_state(&self, turn: &Turn) -> State {
        let asks = |approval: &Approval| approval.lane().is_some() && approval.lane() == turn.lane;
        match &turn.stage {
            Stage::Queued { .. } | Stage::Gated(_) | Stage::Held { .. } => State::Queued,
            Stage::Active { .. } if self.halting(turn).is_some() => State::Interrupting,
            Stage::Active { delivered: false, .. } => State::Starting,
            Stage::Active { .. } if self.pending(turn.key.task).any(asks) => {
                State::WaitingForApproval
            }
            Stage::Active { .. } => State::Running,
            Stage::Ended { outcome, .. } => outcome.state,
        }
    }

    /// The health of a task's lane, while its agent is at work.
    fn activity(&self, task: &Task) -> Option<&Health> {
        let lane = task.lane?;
        let running = self.active_turn(task.id).is_some_and(Turn::is_delivered);
        self.health(lane).filter(|_| running || self.works_after_turn(lane))
    }

    /// Without `turns`, `children` and `notes`.
    pub fn view_task(&self, task: &Task) -> v1::Task {
        let (spec, health) = (&task.spec, self.activity(task));
        let (turn, state, cause) = self.task_state(task);
        let waiting = self.turns.get(&task.id.turn(turn)).filter(|turn| turn.is_queued());
        let (waiting_for, waiting_detail) =
            waiting.map(|turn| self.explain(task, turn)).unwrap_or_default();
        let lane = task.lane.and_then(|lane| self.lanes.get(&lane));
        let count = |which: fn(&Turn) -> bool| {
            self.turns_of(task.id).filter(|turn| which(turn)).count() as u32
        };
        let ids = |tasks: &[TaskId]| tasks.iter().map(TaskId::to_string).collect();
        v1::Task {
            id: task.id.to_string(),
            name: spec.name.clone(),
            state: state.into(),
            cause: cause.into(),
            turn,
            settled: task.settled,
            activity: health.map_or(0, |health| health.activity),
            last_activity_time: health.and_then(|health| health.last_activity_time),
            waiting_for: waiting_for.into(),
            waiting_detail,
            queued: count(Turn::is_due),
            held: count(Turn::is_held),
            approvals: self.pending(task.id).count() as u32,
            title: spec.title.clone(),
            harness: spec.harness.clone(),
            directory: spec.directory.clone(),
            session_id: task.session.clone().unwrap_or_default(),
            lane: lane.map_or(0, |lane| lane.id.0),
            lane_state: lane.map(|lane| self.lane_state(lane)).unwrap_or_default().into(),
            approve: spec.policy.into(),
            never_asks: spec.never_asks,
            options: spec.options.clone().into_iter().chain(task.changed_options.clone()).collect(),
            checkout: spec.checkout.into(),
            worktree: spec.worktree.clone(),
            closed: task.closed,
            delegate: spec.delegate,
            parent: spec.parent.map(|id| id.to_string()).unwrap_or_default(),
            after: ids(&spec.after),
            handoff_from: spec.handoff_from.map(|id| id.to_string()).unwrap_or_default(),
            handoff_to: ids(&task.handoff_to),
            create_time: Some(task.created.into()),
            update_time: Some(task.updated.into()),
            attention: task.attention.into(),
            turns: Vec::new(),
            children: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn view_turn(&self, task: &Task, turn: &Turn) -> v1::Turn {
        let approvals = self.pending(task.id).filter(|approval| approval.turn == turn.key);
        let mut view = v1::Turn {
            seq: turn.key.seq,
            state: self.turn_state(turn).into(),
            title: turn.title.clone(),
            digest: !turn.digest.is_empty(),
            approvals: approvals.map(|approval| approval.view(task)).collect(),
            lane: turn.lane.map_or(0, |lane| lane.0),
            create_time: Some(turn.created.into()),
            start_time: turn.started.map(Into::into),
            expire_time: turn.expires.filter(|_| turn.is_queued()).map(Into::into),
            ..v1::Turn::default()
        };
        if let Some(health) = self.activity(task).filter(|health| health.turn == turn.key.seq) {
            (view.activity, view.last_activity_time) = (health.activity, health.last_activity_time);
            view.open_tools = health.open_tools.clone();
        }
        if turn.is_queued() {
            let (waiting_for, detail) = self.explain(task, turn);
            (view.waiting_for, view.waiting_detail) = (waiting_for.into(), detail);
        }
        if let Stage::Ended { outcome, at } = &turn.stage {
            (view.cause, view.end_time) = (outcome.cause.into(), Some((*at).into()));
            (view.message, view.stderr_tail) = (outcome.message(task), outcome.stderr_tail.clone());
            view.exit_status = outcome.exit_status;
        }
        view
    }
}

impl Approval {
    pub fn view(&self, task: &Task) -> v1::Approval {
        v1::Approval {
            id: self.id.to_string(),
            task: task.name().to_owned(),
            task_id: task.id.to_string(),
            turn: self.turn.seq,
            state: self.state.into(),
            tool: Some(self.tool.clone()),
            options: self.options.clone(),
            choices: self.choices.clone(),
            chosen: self.chosen.as_ref().map(|choice| choice.name.clone()).unwrap_or_default(),
            directory: task.spec.directory.clone(),
            create_time: Some(self.created.into()),
        }
    }
}

impl Outcome {
    /// What happened, and the next command.
    pub fn message(&self, task: &Task) -> String {
        let (name, harness) = (task.name(), &task.spec.harness);
        let send = format!("`lanes send {name} PROMPT`");
        let next = match self.cause {
            _ if self.state == State::Completed => return String::new(),
            _ if self.state == State::Cancelled => format!("Send it again with {send}"),
            Cause::LoadRefused | Cause::HistoryMissing => {
                format!(
                    "{send} tries to load it again; `lanes handoff {name} -a {harness}` starts afresh from its result"
                )
            }
            Cause::AuthRequired => format!("Once {harness} is logged in, try again with {send}"),
            Cause::StartupTimeout => format!(
                "If {harness} waits for a login, run it by itself and log in; then try again with {send}"
            ),
            Cause::StartupFailed => {
                format!("`lanes doctor` checks the set-up; then try again with {send}")
            }
            Cause::Unsupported => "Start again without it, with `lanes run`".to_owned(),
            _ => format!("Continue with {send}"),
        };
        format!("{}. {next}.", self.detail.trim_end().trim_end_matches('.'))
    }
}
