//! Why a command was not carried out. The server puts each into words.

use crate::rows::{ApprovalId, ApprovalState, Excess, Policy, TaskId};

/// A task's name.
type Name = String;

/// A refused command has changed nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The stored rows that it needs cannot be read.
    Unreadable(String),
    ShuttingDown,

    Unnamed,
    NoSuchTask(String),
    AmbiguousPrefix(String),
    Removed(TaskId),
    NoSuchTurn {
        task: Name,
        seq: u32,
    },
    NameTaken(Name),
    IdTaken(TaskId),
    RequestIdTaken {
        id: String,
        task: Name,
        seq: u32,
    },
    SessionTaken {
        session: String,
        owner: Name,
    },
    SessionGivenAway {
        task: Name,
        owner: Name,
    },

    NoDirectory,
    /// It runs after a task that works in a worktree, and no place was named.
    AmbiguousPlace {
        after: Name,
    },
    WorktreeNotMade(Name),
    WorktreeGoing(String),
    CheckoutHeld(String),
    HandoffUnsettled(Name),
    HandoffToCommands {
        harness: String,
    },
    ForkUnsettled(Name),
    NothingToFork(Name),
    CannotFork {
        task: Name,
        harness: String,
    },
    TaskQueueFull(Name),
    QueueFull,
    /// Its adapter has another environment, and cannot be replaced.
    EnvironmentFixed(Name),

    TurnNotStarted {
        task: Name,
        seq: u32,
    },
    TurnStarted {
        task: Name,
        seq: u32,
    },
    NothingRunning(Name),
    NothingToRetry(Name),
    /// This task, which may be an ancestor, has reached a bound.
    OverBudget(Name, Excess),
    CannotClose(Name),
    CannotRemove(Name),
    HasHeldTurns(Name),
    ChangedMeanwhile(Name),
    GuestInWorktree {
        agent: String,
        task: Name,
    },

    /// It gave up its worktree when it landed on this branch.
    WorktreeReleased {
        task: Name,
        target: String,
    },
    /// It cannot be landed, or be another task's base.
    NoWorktree(Name),
    NoCheck(Name),
    NotStarted(Name),
    NoSnapshots(Name),
    TurnUnrecorded(Name),
    StillAtWork(Name),
    LandsElsewhere {
        task: Name,
        into: String,
    },

    NoSuchApproval {
        task: Name,
        id: String,
    },
    NoDecision,
    NoSuchChoice {
        id: ApprovalId,
        asked: String,
        choices: Vec<String>,
    },
    MustChooseByName {
        id: ApprovalId,
        choices: Vec<String>,
    },
    CannotAllowOnce {
        id: ApprovalId,
        offers_always: bool,
    },
    AlreadyAnswered(ApprovalId, ApprovalState),
    IsQuestion(Name, ApprovalId),
    NoQuestion(ApprovalId),
    /// The answer to this question, and why.
    DoesNotFit(ApprovalId, String),

    /// What only a person may do, as the rest of "only a person can".
    OnlyAPerson(&'static str),
    OutOfReach(String),
    AgentMustNotWait(Name),
    AgentChecksIn,
    NotDelegating(Name),
    TooDeep(Name),
    TooManyChildren(Name),
    TooManyWakes(Name),
    TooManyReports,
    WiderPolicy(Policy),
    Cycle(Name),
    /// An ancestor keeps the last place, under the harness's limit or else under the cap.
    NoPlaceForChild {
        ancestor: Name,
        by_harness: bool,
    },
    PolicyDeniesChild {
        harness: String,
        freedoms: String,
        parent: Name,
    },
    FreerChild {
        task: Name,
        freedoms: String,
    },
    BeingStopped(Name),
    NoParent(Name),
    ReportFromOutside,

    GuestTaken {
        session: String,
        agent: String,
        project: String,
    },
    LeaseHeld {
        holder: String,
        project: String,
    },
    CheckedOut(String),
    TooManyGuests,
    NoSuchGuest,
    /// Each with its agent.
    SeveralGuests(Vec<(String, String)>),
}

/// How many turns one task may have queued, and how many all tasks together.
pub const QUEUE_LIMIT: usize = 20;
pub const TOTAL_QUEUE_LIMIT: usize = 10_000;
/// How many generations may descend from a task that a person started.
pub const DEPTH_LIMIT: usize = 3;
pub const CHILD_LIMIT: usize = 32;
/// How many digests a task may get before a person sends it a turn again.
pub const WAKE_LIMIT: u32 = 20;
pub const REPORT_LIMIT: usize = 20;
pub const GUEST_LIMIT: usize = 1000;
