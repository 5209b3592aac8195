//! What the scheduler can be asked or told, as data, so that the trace and the judge see it too.

use lanes_core::*;
use lanes_proto::v1::Prompt;
use lanes_proto::worker::Limits;

use super::setup::SHELL;

#[derive(Clone, Copy, Debug)]
pub struct NewTask {
    pub id: TaskId,
    pub harness: &'static str,
    pub checkout: Option<&'static str>,
    /// It gets a worktree of its own instead.
    pub worktree: bool,
    /// It works in this task's worktree instead, if that has one.
    pub shares: Option<TaskId>,
    pub setup: bool,
    pub check: bool,
    pub policy: Policy,
    pub delegate: bool,
    pub parent: Option<TaskId>,
    pub after: Option<TaskId>,
    pub ttl: Option<u64>,
    pub on_limit: OnLimit,
    pub max_tokens: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Request {
    Submit(NewTask),
    Send {
        task: TaskId,
        now: bool,
        ttl: Option<u64>,
        environment: u64,
        caller: Option<TaskId>,
    },
    Interrupt {
        task: TaskId,
        turn: Option<u32>,
    },
    Steer {
        task: TaskId,
        words: u64,
    },
    Resume(TaskId),
    Retry {
        task: TaskId,
        max_tokens: Option<u64>,
        environment: u64,
    },
    PauseHarness(&'static str),
    ResumeHarness(&'static str),
    Cancel {
        task: TaskId,
        turn: Option<u32>,
    },
    Share(TaskId),
    Close(TaskId),
    Remove(TaskId),
    Check(TaskId),
    Undo(TaskId),
    Land {
        task: TaskId,
        force: bool,
    },
    Answer(ApprovalId, Decision),
    Report(TaskId),
    Read {
        parent: TaskId,
        child: TaskId,
    },
    Lease(&'static str),
    Shutdown,
    /// What nobody asks for: the time, a worker's report or a chore's.
    Own(Box<Command>),
}

/// Whether its worktree, if it has one, is made after it is acknowledged.
pub(super) fn is_large(task: TaskId) -> bool {
    task.0 % 2 == 1
}

impl NewTask {
    pub fn plain(id: TaskId) -> Self {
        Self {
            id,
            harness: "solo",
            checkout: None,
            worktree: false,
            shares: None,
            setup: false,
            check: false,
            policy: Policy::Ask,
            delegate: false,
            parent: None,
            after: None,
            ttl: None,
            on_limit: OnLimit::Wait,
            max_tokens: None,
        }
    }

    fn spec(&self, records: Records) -> Spec {
        let path = format!("/worktrees/{}", self.id.0);
        let host = self.shares.and_then(|host| records.task(host).ok());
        let shared = host
            .filter(|host| !host.workspace.is_released())
            .and_then(|host| host.spec.worktree.clone());
        let elsewhere = shared.map(|tree| tree.path).or(self.checkout.map(str::to_owned));
        let root = if self.worktree { Some(path.clone()) } else { elsewhere };
        let command = |has: bool| has.then(String::new);
        Spec {
            name: format!("task-{}", self.id.0),
            harness: self.harness.to_owned(),
            runs_commands: self.harness == SHELL,
            directory: root.clone().unwrap_or("/".to_owned()),
            checkout: root.as_ref().map_or(Checkout::Unspecified, |_| Checkout::Exclusive),
            root,
            worktree: self.worktree.then(|| Worktree { path, ..Worktree::default() }),
            policy: self.policy,
            never_asks: self.harness == SHELL,
            unrestrained: self.harness == SHELL,
            delegate: self.delegate,
            after: self.after.into_iter().collect(),
            commands: Commands {
                copy: Vec::from_iter(command(self.setup)),
                setup: command(self.setup),
                check: command(self.check),
            },
            sets_up: self.setup,
            repairs: 2,
            on_limit: self.on_limit,
            budget: Budget { cost: None, tokens: self.max_tokens },
            ..Spec::default()
        }
    }
}

/// The simulated people's environments go by number, and each has its own login.
pub fn environment(number: u64) -> EnvironmentRef {
    EnvironmentRef { file: Some(EnvironmentId(number)), fingerprint: number, login: number }
}

impl Request {
    /// The command that the API would make of it.
    pub(super) fn command(&self, records: Records, limits: Limits) -> Result<Command, Refusal> {
        let caller = match *self {
            Self::Submit(NewTask { parent: Some(agent), .. })
            | Self::Send { caller: Some(agent), .. }
            | Self::Read { parent: agent, .. }
            | Self::Report(agent) => Caller::Agent(agent),
            _ => Caller::Person,
        };
        let inherited =
            caller.agent().map(|agent| records.inherited_environment(agent)).transpose()?;
        let turn = |ttl, number| NewTurn {
            ttl,
            limits: limits.into(),
            environment: inherited.unwrap_or(environment(number)),
            ..NewTurn::default()
        };
        let verb = match *self {
            Self::Submit(new) => Verb::Submit(Box::new(lanes_core::NewTask {
                id: new.id,
                spec: new.spec(records),
                turn: turn(new.ttl, 0),
                names: Vec::new(),
                worktree_start: new.worktree.then(String::new),
                worktree_is_large: is_large(new.id),
                base: Base::AsItIs,
                place_is_default: false,
                must_not_queue: false,
            })),
            Self::Send { task, now, ttl, environment, .. } => {
                Verb::Send(task, Box::new(NewTurn { now, ..turn(ttl, environment) }))
            }
            Self::Interrupt { task, turn } => Verb::Interrupt { task, turn },
            Self::Steer { task, words } => {
                let prompt = Prompt { text: words.to_string(), files: Vec::new() };
                // As with `--keep-env`.
                let lane = records.world.live_lane(&*records.task(task)?);
                let new = turn(None, lane.map_or(0, |lane| lane.environment.fingerprint));
                Verb::Steer(task, Box::new(NewTurn { prompt, ..new }))
            }
            Self::Resume(task) => Verb::Resume(task),
            Self::Retry { task, max_tokens, environment: number } => {
                let budget = lanes_proto::v1::Budget { max_cost: None, max_tokens };
                let new = NewTry {
                    environment: environment(number),
                    limits: limits.into(),
                    budget,
                    memory: None,
                };
                Verb::Retry(task, Box::new(new))
            }
            Self::PauseHarness(harness) => Verb::PauseHarness(harness.to_owned()),
            Self::ResumeHarness(harness) => Verb::ResumeHarness(harness.to_owned()),
            Self::Cancel { task, turn } => Verb::Cancel { task, turn },
            Self::Share(task) => Verb::Share(task),
            Self::Close(task) => Verb::Close(task),
            Self::Remove(task) => {
                Verb::Remove { task, force: true, checked: Vec::new(), environment: None }
            }
            Self::Check(task) => Verb::Check(task, environment(0)),
            Self::Undo(task) => Verb::Undo { task, to: None, environment: environment(0) },
            Self::Land { task, force } => {
                let landing =
                    NewLanding { force, environment: environment(0), ..NewLanding::default() };
                Verb::Land(task, Box::new(landing))
            }
            Self::Answer(approval, decision) => {
                let asked = records.history.approval(approval)?.ok_or(Refusal::NoDecision)?;
                let task = asked.turn.task;
                match asked.question.filter(|_| decision != Decision::Deny) {
                    Some(Question { message, .. }) => {
                        let filled = Filled { field: String::new(), values: vec![message] };
                        Verb::FillIn { task, approval, filled: Some(vec![filled.into()]) }
                    }
                    None => Verb::Answer { task, approval, decision, option: String::new() },
                }
            }
            Self::Report(task) => Verb::Report(format!("after {}", records.task(task)?.updated.0)),
            Self::Read { parent, child } => {
                let parent = records.task(parent)?;
                let mut news = parent.news.iter().map(|news| news.turn);
                Verb::Read(news.find(|turn| turn.task == child).unwrap_or(child.turn(1)))
            }
            Self::Lease(root) => Verb::CheckIn(Box::new(Guest {
                session: root.to_owned(),
                project: root.to_owned(),
                lease: true,
                ..Guest::default()
            })),
            Self::Shutdown => Verb::ShutDown,
            Self::Own(ref command) => return Ok(*command.clone()),
        };
        Ok(Command::Call(caller, verb))
    }

    /// The environment that a person's request brings along.
    pub(super) fn environment(&self, world: &World) -> Option<EnvironmentId> {
        match *self {
            Self::Steer { task, .. } => {
                let steer =
                    world.turns.changes().filter_map(|(_, was, is)| is.filter(|_| was.is_none()));
                steer.filter(|it| it.key.task == task).find_map(|it| it.environment.file)
            }
            Self::Submit(NewTask { parent: None, .. })
            | Self::Check(_)
            | Self::Undo(_)
            | Self::Land { .. } => environment(0).file,
            Self::Send { caller: None, environment: number, .. }
            | Self::Retry { environment: number, .. } => environment(number).file,
            _ => None,
        }
    }

    /// Its name in the tally, if a person or an agent asks for it.
    pub(super) fn verb(&self) -> Option<&'static str> {
        Some(match self {
            Self::Submit(NewTask { worktree: true, .. }) => "verb.worktree",
            Self::Submit(NewTask { after: Some(_), .. }) => "verb.after",
            Self::Submit(NewTask { parent: Some(_), .. }) => "verb.spawn",
            Self::Submit(_) => "verb.submit",
            Self::Send { now: true, .. } => "verb.send_now",
            Self::Send { .. } => "verb.send",
            Self::Interrupt { turn: Some(_), .. } => "verb.interrupt_turn",
            Self::Interrupt { .. } => "verb.interrupt",
            Self::Steer { .. } => "verb.steer",
            Self::Resume(_) => "verb.resume",
            Self::Retry { .. } => "verb.retry",
            Self::PauseHarness(_) => "verb.pause_harness",
            Self::ResumeHarness(_) => "verb.resume_harness",
            Self::Cancel { .. } => "verb.cancel",
            Self::Share(_) => "verb.share",
            Self::Close(_) => "verb.close",
            Self::Remove(_) => "verb.remove",
            Self::Check(_) => "verb.check",
            Self::Undo(_) => "verb.undo",
            Self::Land { .. } => "verb.land",
            Self::Answer(..) => "verb.answer",
            Self::Report(_) => "verb.report",
            Self::Read { .. } => "verb.read",
            Self::Lease(_) => "verb.lease",
            Self::Shutdown => "verb.shutdown",
            Self::Own(_) => return None,
        })
    }
}
