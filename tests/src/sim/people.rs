//! The workload: what people, and agents inside their lanes, ask of the scheduler.

use lanes_core::{Decision, LaneId, OnLimit, PauseStage, Policy, TaskId};

use super::request::is_large;
use super::run::{Event, Run};
use super::setup::{CHECKOUTS, FORGETFUL, HARNESSES, SHELL};
use super::{Act, MINUTE, NewTask, Request, SECOND, Sim};

impl Run {
    /// The API refuses a directory that is not there, as that of a large worktree that git refused.
    fn may_share(&self, host: TaskId) -> bool {
        let is_made = self.repository.checkouts.contains_key(&format!("/worktrees/{}", host.0));
        is_made || !is_large(host)
    }

    pub(super) fn new_task(&mut self) -> NewTask {
        let harness = self.pick(&["solo", "solo", "pair", "pair", "pair", SHELL, SHELL, FORGETFUL]);
        let earlier = self.ledger.turns.keys().map(|turn| turn.task).collect::<Vec<_>>();
        NewTask {
            id: self.task_id(),
            harness,
            checkout: (harness != SHELL && self.chance(40)).then(|| self.pick(&CHECKOUTS)),
            worktree: self.chance(self.setup.worktrees),
            shares: (self.dice.choice(&earlier).copied())
                .filter(|&host| self.chance(10) && self.may_share(host)),
            setup: self.chance(self.setup.checks / 2),
            check: self.chance(self.setup.checks),
            policy: self.pick(&[Policy::Ask, Policy::Ask, Policy::Ask, Policy::All, Policy::None]),
            delegate: self.chance(30),
            parent: None,
            after: self.dice.choice(earlier).filter(|_| self.chance(20)),
            ttl: self.ttl(),
            on_limit: if self.chance(15) { OnLimit::Fail } else { OnLimit::Wait },
            max_tokens: self.bound(),
        }
    }

    fn bound(&mut self) -> Option<u64> {
        self.chance(self.setup.budgets).then(|| self.dice.u64(1..1500))
    }

    fn retry(&mut self, task: TaskId) -> Request {
        Request::Retry { task, max_tokens: self.bound(), environment: self.chance(10).into() }
    }

    fn ttl(&mut self) -> Option<u64> {
        self.chance(12).then(|| self.span(MINUTE))
    }

    fn send(&mut self, task: TaskId, caller: Option<TaskId>) -> Request {
        let (now, environment) = (self.chance(20), self.chance(10).into());
        Request::Send { task, now, ttl: self.ttl(), environment, caller }
    }
}

impl Sim {
    pub(super) fn use_lanes(&mut self) {
        if self.run.calm {
            return;
        }
        let pause = self.run.span(self.run.setup.storm / 7);
        self.run.after(pause, Event::Person);
        let request = self.choose_request().unwrap_or_else(|| Request::Submit(self.run.new_task()));
        self.ask(request);
    }

    fn choose_request(&mut self) -> Option<Request> {
        let Self { run, disk, .. } = self;
        let late = run.chance(15);
        let approvals = disk.approvals.values().filter(|approval| late || approval.is_pending());
        if let Some(approval) = run.pick_from(approvals).filter(|_| run.chance(45)) {
            let decision = run.pick(&[Decision::Allow, Decision::AllowAlways, Decision::Deny]);
            return Some(Request::Answer(approval.id, decision));
        }
        if let Some(request) = self.review() {
            return Some(request);
        }
        let Self { run, disk, .. } = self;
        let running = disk.turns.values().filter(|turn| turn.is_delivered());
        if let Some(turn) = run.pick_from(running).filter(|_| run.chance(10)) {
            return Some(Request::Steer { task: turn.key.task, words: run.serial() });
        }
        let short = disk.tasks.values().filter(|task| task.shortfall().is_some());
        if let Some(task) = run.pick_from(short).filter(|_| run.chance(20)) {
            return Some(run.retry(task.id));
        }
        let busy = run.chance(40);
        let known =
            run.pick_from(disk.tasks.values().filter(|task| !busy || task.lane.is_some()))?;
        let (task, turn) = (known.id, run.chance(60).then(|| run.dice.u32(1..=known.turns)));
        Some(match run.dice.u8(..100) {
            0..22 => return None,
            22..43 => run.send(task, None),
            43..53 => Request::Steer { task, words: run.serial() },
            53..55 => run.retry(task),
            55 => Request::PauseHarness(run.pick(&HARNESSES).0),
            56..58 => Request::ResumeHarness(run.pick(&HARNESSES).0),
            58..72 => Request::Interrupt { task, turn },
            72..79 => Request::Resume(task),
            79..86 => Request::Cancel { task, turn },
            86..91 => Request::Close(task),
            91..93 => Request::Share(task),
            93..96 => Request::Remove(task),
            96..99 => Request::Lease(run.pick(&CHECKOUTS)),
            _ => Request::Shutdown,
        })
    }

    /// What a person does with finished work, and their own edits beside it.
    fn review(&mut self) -> Option<Request> {
        let Self { run, disk, .. } = self;
        let settled = run.chance(60);
        let in_git = disk
            .tasks
            .values()
            .filter(|task| task.spec.root.is_some() && (task.settled || !settled));
        let task = run.pick_from(in_git).filter(|_| run.chance(run.setup.worktrees / 2))?;
        let edit = run.serial();
        match run.dice.u8(..12) {
            0..6 => return Some(Request::Land { task: task.id, force: run.chance(30) }),
            6 | 7 => return Some(Request::Undo(task.id)),
            8 => return Some(Request::Check(task.id)),
            9 => run.repository.commit(edit),
            _ => run.repository.edit(task.spec.place(), edit),
        }
        None
    }

    pub(super) fn let_agent_act(&mut self, lane: LaneId) {
        let Some(worker) = self.workers.get_mut(&lane) else { return };
        let (task, act) = (worker.agent.task, worker.agent.act(&mut self.run));
        worker.wake(&mut self.run);
        match act {
            // A request id makes the call safe to repeat.
            Some(act @ Act::Spawn(child)) => {
                let answered =
                    self.disk.tasks.contains_key(&child.id) || self.ask(Request::Submit(child));
                if !answered {
                    self.at_lane(lane, |worker, run| worker.agent.repeat(act, run));
                }
            }
            Some(Act::CallLanes) => self.call_lanes(task),
            _ => {}
        }
    }

    fn call_lanes(&mut self, caller: TaskId) {
        let Self { run, disk, .. } = self;
        let Some(task) = disk.tasks.get(&caller) else { return };
        let request = match (run.dice.choice(&task.children), run.dice.u8(..4)) {
            (Some(&child), 0) => run.send(child, Some(caller)),
            (Some(&child), 1) => Request::Interrupt { task: child, turn: None },
            (Some(&child), 2) => Request::Read { parent: caller, child },
            _ if task.spec.parent.is_some() => Request::Report(caller),
            _ => return,
        };
        self.ask(request);
    }

    /// Does what waits for a person: approvals, held turns, pauses and lanes that only `close` ends.
    pub(super) fn tidy_up(&mut self) {
        let Self { run, disk, .. } = self;
        let pending = disk.approvals.values().filter(|approval| approval.is_pending());
        let mut requests: Vec<_> =
            pending.map(|ask| Request::Answer(ask.id, Decision::Allow)).collect();
        for pause in disk.pauses.values().filter(|it| matches!(it.stage, PauseStage::ForAPerson(_)))
        {
            let harness = HARNESSES.iter().find(|(name, _)| *name == pause.scope.harness);
            requests.extend(harness.map(|(name, _)| Request::ResumeHarness(name)));
        }
        for turn in disk.turns.values().filter(|turn| turn.is_held()) {
            let (task, turn) = (turn.key.task, Some(turn.key.seq));
            requests.push(if run.chance(30) {
                Request::Resume(task)
            } else {
                Request::Cancel { task, turn }
            });
        }
        for lane in disk.lanes.values().filter(|lane| lane.is_irreplaceable() && !lane.stopping) {
            let Some(task) = lane.task else { continue };
            if disk.tasks[&task].settled {
                requests.push(Request::Close(task));
            } else if disk.active_turn(task).is_none() && run.now % MINUTE < 20 * SECOND {
                // It keeps a place that its children, or those of another like it, may need.
                requests.push(Request::Interrupt { task, turn: None });
            }
        }
        for request in requests {
            self.ask(request);
        }
    }
}
