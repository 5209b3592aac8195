//! All that can change the world.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::v1::{self, Prompt, Session};
use lanes_proto::worker::{Health, Record};

use crate::product::Product;
use crate::rows::*;
use crate::time::Millis;
use crate::world::Reserves;

#[derive(Clone, Debug)]
pub enum Command {
    /// What a person, or an agent from its lane, asks for.
    Call(Caller, Verb),
    /// A scheduler has loaded the world, and takes it up.
    Start,
    /// [`World::deadline`](crate::World::deadline) or [`World::alarm`](crate::World::alarm) has come.
    Tick,
    Configure(Settings),
    /// A worker's health, with what its journal held by then.
    Heard {
        lane: LaneId,
        health: Box<Health>,
        journal: Excerpt,
    },
    /// The worker and all that it started are dead. This is the rest of its journal, and the
    /// sessions that it found if it was to list them.
    Gone {
        lane: LaneId,
        journal: Excerpt,
        sessions: Vec<Session>,
    },
    /// The lane never had a worker. With an `obstacle`, no other can have one until `CanStart`.
    NeverStarted {
        lane: LaneId,
        obstacle: Option<String>,
    },
    CanStart,
    /// A chore has ended, or failed for this reason.
    ChoreDone {
        key: ChoreKey,
        result: Result<Product, String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    Person,
    /// A process in this task's lane.
    Agent(TaskId),
}

#[derive(Clone, Debug)]
pub enum Verb {
    Submit(Box<NewTask>),
    Send(TaskId, Box<NewTurn>),
    /// Puts the prompt's text into the running turn, or else queues it as the next.
    Steer(TaskId, Box<NewTurn>),
    /// Stops the named turn, or else the task's current work, and all its descendants'.
    Interrupt {
        task: TaskId,
        turn: Option<u32>,
    },
    Resume(TaskId),
    /// Continues the last turn if it did not complete, and releases what was held.
    Retry(TaskId, Box<NewTry>),
    /// Drops one queued turn, or all.
    Cancel {
        task: TaskId,
        turn: Option<u32>,
    },
    Share(TaskId),
    /// A person has opened the task, when it spoke of this turn.
    MarkSeen {
        task: TaskId,
        turn: Option<u32>,
    },
    Close(TaskId),
    /// Ends the lanes of a task and its descendants, if they could be removed.
    EndLanes {
        task: TaskId,
        force: bool,
    },
    /// Removes a task and its descendants, none with a lane. `checked` are the worktrees that may go too.
    Remove {
        task: TaskId,
        force: bool,
        checked: Vec<Worktree>,
        environment: Option<EnvironmentId>,
    },
    /// Runs the task's check, with no repair.
    Check(TaskId, EnvironmentRef),
    /// Git found these files, at a time when the task was last updated at `as_of`.
    SawFiles {
        task: TaskId,
        files: Option<Files>,
        as_of: Millis,
    },
    /// To after this turn, or else to before the last turn or undo.
    Undo {
        task: TaskId,
        to: Option<u32>,
        environment: EnvironmentRef,
    },
    Land(TaskId, Box<NewLanding>),
    Trust(Trust),
    /// By `option` if that is not empty, and otherwise by `decision`.
    Answer {
        task: TaskId,
        approval: ApprovalId,
        decision: Decision,
        option: String,
    },
    /// Answers a question, or with nothing `filled` skips it.
    FillIn {
        task: TaskId,
        approval: ApprovalId,
        filled: Option<Vec<v1::Filled>>,
    },
    /// Leaves a message for the caller's parent.
    Report(String),
    /// The caller has read this turn's result, and needs no digest of it.
    Read(TurnKey),
    CheckIn(Box<Guest>),
    Heartbeat(String),
    CheckOut(String),
    PauseHarness(String),
    ResumeHarness(String),
    RecordProbe {
        harness: String,
        probe: Probe,
    },
    ListSessions(ListingId, Box<Listing>),
    /// Stops every lane, and starts no turn again.
    ShutDown,
}

#[derive(Clone, Debug)]
pub struct NewTask {
    pub id: TaskId,
    pub spec: Spec,
    pub turn: NewTurn,
    /// For a `spec` with no name: those to try, the best first.
    pub names: Vec<String>,
    /// The commit from which `spec.worktree` is still to be made.
    pub worktree_start: Option<String>,
    /// That takes a while, so the task is acknowledged first.
    pub worktree_is_large: bool,
    /// What that worktree is moved to when the task starts.
    pub base: Base,
    /// Nobody chose its directory: it is only where the client stood.
    pub place_is_default: bool,
    /// Refuse it rather than queue for the checkout.
    pub must_not_queue: bool,
}

#[derive(Clone, Debug, Default)]
pub struct NewTurn {
    pub prompt: Prompt,
    /// The start of the prompt.
    pub title: String,
    pub request: Option<RequestId>,
    pub ttl: Option<u64>,
    /// Interrupt the running turn and run next.
    pub now: bool,
    pub environment: EnvironmentRef,
    pub limits: Limits,
    pub origin: Origin,
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct NewTry {
    pub environment: EnvironmentRef,
    pub limits: Limits,
    /// The bounds that change.
    pub budget: v1::Budget,
    pub memory: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct NewLanding {
    pub into: String,
    pub message: Option<String>,
    pub force: bool,
    pub environment: EnvironmentRef,
}

/// A person has accepted these commands for a repository, or outside git for a folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    pub place: String,
    pub commands: Commands,
}

/// What a verb came to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// Those that it made, released, dropped or was to stop.
    pub turns: Vec<TurnKey>,
    /// It was a repeated request, or an interrupt that found nothing to stop.
    pub changed_nothing: bool,
    pub steer: Option<u32>,
}

/// A stretch of a lane's journal.
#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub from: u64,
    pub to: u64,
    pub records: Vec<Record>,
    /// What follows it could not be read.
    pub torn: bool,
}

/// What the config says about scheduling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub cap: usize,
    /// A harness that is not here may have one adapter.
    pub harness_limits: BTreeMap<String, HarnessLimit>,
    /// The harnesses whose adapters may start while their directory is not theirs yet.
    pub early_starters: BTreeSet<String>,
    /// How long a guest may go without a heartbeat; 0 for ever.
    pub stale: u64,
    /// The first pause after a limit or an outage whose end is not known.
    pub backoff: u64,
    pub daily: Budget,
    pub reserves: Reserves,
}

/// How many adapters of one harness may live at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HarnessLimit {
    Fixed(usize),
    /// Until the person's own probe says otherwise.
    Presumed(usize),
}

/// Chosen by whoever asks for a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListingId(pub u64);

/// A request for a harness's own sessions. It borrows a lane, and lasts no longer than the scheduler.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub harness: String,
    pub directory: String,
    pub environment: EnvironmentRef,
    pub limits: Limits,
}

impl Caller {
    pub fn agent(self) -> Option<TaskId> {
        match self {
            Self::Person => None,
            Self::Agent(task) => Some(task),
        }
    }
}
