//! Why the core refused, and what to do instead.

use lanes_core::Refusal::{self, *};
use lanes_core::{
    ApprovalState, CHILD_LIMIT, DEPTH_LIMIT, GUEST_LIMIT, QUEUE_LIMIT, REPORT_LIMIT,
    TOTAL_QUEUE_LIMIT, WAKE_LIMIT,
};
use lanes_proto::Word;
use tonic::Code;

macro_rules! say {
    ($code:ident, $($message:tt)+) => { (Code::$code, format!($($message)+)) };
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

#[rustfmt::skip]
pub fn refusal(refusal: &Refusal) -> (Code, String) {
    match refusal {
        Unreadable(why) => say!(Internal, "{why}"),
        ShuttingDown => say!(Unavailable, "Lanes is shutting down"),

        Unnamed => say!(InvalidArgument, "name a task"),
        NoSuchTask(name) => say!(NotFound, "there is no task `{name}`; `lanes ls` lists them"),
        AmbiguousPrefix(prefix) => say!(InvalidArgument,
            "`{prefix}` is the start of several task ids; give more of it"),
        Removed(id) => say!(NotFound, "task {id} has been removed"),
        NoSuchTurn { task, seq } => say!(NotFound, "{task} has no turn {seq}"),
        NameTaken(name) => say!(AlreadyExists,
            "there is already a task `{name}`; continue it with `lanes send {name}`, or choose another name"),
        RequestIdTaken { id, task, seq } => say!(AlreadyExists,
            "request id `{id}` was used with other content, for turn {seq} of {task}"),
        SessionTaken { session, owner } => say!(AlreadyExists,
            "session {session} belongs to {owner}; continue it with `lanes send {owner}`, or free it with `lanes close {owner}`"),
        SessionGivenAway { task, owner } => say!(AlreadyExists,
            "the session of {task} now belongs to {owner}; send to {owner}, or `lanes close {owner}` first"),

        NoDirectory => say!(InvalidArgument, "a task needs a directory"),
        AmbiguousPlace { after } => say!(InvalidArgument,
            "{after} works in a worktree, so where this should run is ambiguous: add `--in {after}` for that worktree, or `-C .` for this checkout"),
        WorktreeNotMade(task) => say!(FailedPrecondition,
            "the worktree of {task} is still being made; try again in a moment"),
        WorktreeGoing(path) => say!(FailedPrecondition, "the worktree {path} is being removed"),
        CheckoutHeld(holder) => say!(FailedPrecondition, "{holder} is working in this checkout"),
        HandoffUnsettled(task) => say!(FailedPrecondition,
            "{task} has not settled, so it has no result to hand off; `lanes wait {task}` first"),
        HandoffToCommands { harness } => say!(InvalidArgument,
            "a handoff is prose, and {harness} would run it; name an agent with -a, or use `lanes run -a {harness} --after`"),
        TaskQueueFull(task) => say!(ResourceExhausted,
            "{task} already has {QUEUE_LIMIT} queued turns, the most a task may have; wait, or drop some with `lanes cancel {task}`"),
        QueueFull => say!(ResourceExhausted,
            "{TOTAL_QUEUE_LIMIT} turns are queued, the most there may be; wait, or drop some with `lanes cancel`"),
        EnvironmentFixed(task) => say!(FailedPrecondition,
            "the agent of {task} cannot reload its session, so it cannot be given another environment; `lanes send --keep-env {task}` runs with the one that it has"),

        TurnNotStarted { task, seq } => say!(FailedPrecondition,
            "turn {seq} of {task} has not started; drop it with `lanes cancel {task} --turn {seq}`"),
        TurnStarted { task, seq } => say!(FailedPrecondition,
            "turn {seq} of {task} has started; stop it with `lanes interrupt {task}`"),
        NothingRunning(task) => say!(FailedPrecondition,
            "{task} has no running turn; drop its queued turns with `lanes cancel {task}`"),
        NothingToRetry(task) => say!(FailedPrecondition,
            "{task} has no turn that did not complete; `lanes send {task}` gives it more work"),
        OverBudget(task, excess) => say!(FailedPrecondition,
            "{task} has {excess}; {} sets a higher bound", super::outcome::higher_bound(task, *excess)),
        CannotClose(task) => say!(FailedPrecondition,
            "{task} still has work to do; `lanes wait {task}`, or end it with `lanes interrupt {task}` and `lanes cancel {task}`"),
        CannotRemove(task) => say!(FailedPrecondition,
            "{task} has not settled; `lanes wait {task}`, or end it with `lanes interrupt {task}` or `lanes cancel {task}`"),
        HasHeldTurns(task) => say!(FailedPrecondition,
            "{task} has held turns; `lanes resume {task}` runs them, and --force discards them"),
        ChangedMeanwhile(task) => say!(FailedPrecondition,
            "{task} was given new work while it was being removed"),
        GuestInWorktree { agent, task } => say!(FailedPrecondition,
            "{agent} is checked in to the worktree of {task}; --force removes it all the same"),

        WorktreeReleased { task, target } => say!(FailedPrecondition,
            "{task} has landed on {target}, and its worktree is gone; `lanes send {task}` goes on in a new one"),
        NoWorktree(task) => say!(FailedPrecondition,
            "{task} has no worktree of its own, so its work cannot be told from yours; commit it yourself"),
        NoCheck(task) => say!(FailedPrecondition,
            "{task} has no check; a task gets one when it starts, from `check` in .lanes.toml or from --check"),
        NotStarted(task) => say!(FailedPrecondition, "no turn of {task} has run yet"),
        NoSnapshots(task) => say!(FailedPrecondition,
            "{task} has no snapshots to go back to; `lanes diff {task}` says why"),
        TurnUnrecorded(task) => say!(FailedPrecondition,
            "the last turn of {task} could not be recorded, so it cannot be undone; `lanes show {task}` says why"),
        StillAtWork(task) => say!(FailedPrecondition,
            "{task} is still at work; `lanes wait {task}`, or stop it with `lanes interrupt {task}`"),
        LandsElsewhere { task, into } => say!(FailedPrecondition,
            "{task} is already to land on {into}; `lanes cancel {task}` calls that off"),

        NoSuchApproval { task, id } => say!(NotFound,
            "{task} has no approval `{id}`; `lanes approvals` lists them"),
        NoDecision => say!(InvalidArgument, "an answer needs a decision"),
        NoSuchChoice { id, asked, choices } => say!(InvalidArgument,
            "approval {id} has no one option `{asked}`; it has {}", quoted(choices)),
        MustChooseByName { id, choices } => say!(FailedPrecondition,
            "approval {id} is a choice; name one with --option: {}", quoted(choices)),
        CannotAllowOnce { id, offers_always: true } => say!(FailedPrecondition,
            "the agent offers no way to allow approval {id} just once; add --always to grant it for good, or deny it"),
        CannotAllowOnce { id, offers_always: false } => say!(FailedPrecondition,
            "the agent offers no way to allow approval {id} just once; deny it"),
        AlreadyAnswered(id, ApprovalState::Expired) => say!(FailedPrecondition,
            "approval {id} has expired: the agent no longer waits for it"),
        AlreadyAnswered(id, state) => say!(FailedPrecondition,
            "approval {id} was already {}", state.word()),

        OnlyAPerson(action) => say!(PermissionDenied,
            "only a person can {action}, and this call comes from inside a lane"),
        OutOfReach(task) => say!(PermissionDenied,
            "from inside a lane only that task's descendants can be reached, and `{task}` is not one"),
        AgentMustNotWait(task) => say!(FailedPrecondition,
            "{task} has not settled: end your turn; you will be woken"),
        AgentChecksIn => say!(PermissionDenied,
            "this call comes from inside a lane, and a task is present without checking in"),
        NotDelegating(task) => say!(PermissionDenied,
            "{task} was not started with --delegate, so it cannot start tasks"),
        TooDeep(task) => say!(ResourceExhausted,
            "{task} is {DEPTH_LIMIT} levels below its root, the most there may be; do this work yourself"),
        TooManyChildren(task) => say!(ResourceExhausted,
            "{task} has {CHILD_LIMIT} children, the most a task may have; send to one of them instead"),
        TooManyWakes(task) => say!(ResourceExhausted,
            "{task} has been woken {WAKE_LIMIT} times with no word from a person, the most it may be; sum up and end your turn"),
        TooManyReports => say!(ResourceExhausted,
            "{REPORT_LIMIT} reports are waiting, the most there may be; say the rest in your final message"),
        WiderPolicy(policy) => say!(PermissionDenied,
            "a child's approval policy cannot be wider than its parent's, and `{}` is", policy.word()),
        Cycle(task) => say!(InvalidArgument,
            "--after would make a cycle: {task} cannot settle before this task has"),
        NoPlaceForChild { ancestor, by_harness } => say!(ResourceExhausted,
            "{ancestor} cannot reload its session, so it keeps its lane, and a child would never get one; `{}` in the config makes room",
            if *by_harness { "max_concurrent" } else { "lanes" }),
        PolicyDeniesChild { harness, freedoms, parent } => say!(PermissionDenied,
            "a child on {harness} that {freedoms} needs an approval, which {parent}'s policy `none` denies"),
        FreerChild { task, freedoms } => say!(PermissionDenied,
            "only a person can let {task} run so that it {freedoms}"),
        BeingStopped(task) => say!(FailedPrecondition, "{task} is being stopped, and starts nothing new"),
        NoParent(task) => say!(FailedPrecondition, "{task} has no parent to report to"),
        ReportFromOutside => say!(FailedPrecondition, "only a child task can report, from inside its lane"),

        GuestTaken { session, agent, project } => say!(AlreadyExists,
            "session {session} is that of {agent} in {project}; choose another id, or `lanes checkout --session {session}` first"),
        LeaseHeld { holder, project } => say!(FailedPrecondition,
            "{holder} holds {project}; try again when it is done, or work in a worktree of your own"),
        CheckedOut(session) => say!(FailedPrecondition,
            "session {session} has checked out; `lanes checkin` starts anew"),
        TooManyGuests => say!(ResourceExhausted,
            "{GUEST_LIMIT} sessions are checked in, the most there may be; `lanes checkout` ends one"),
        NoSuchGuest => say!(NotFound,
            "no such session is checked in; `lanes presence` lists them, and `lanes checkin` starts one"),
        SeveralGuests(guests) => {
            let named: Vec<_> = guests.iter().map(|(session, agent)| format!("{session} ({agent})")).collect();
            say!(InvalidArgument, "several sessions are checked in here; choose with --session: {}", named.join(", "))
        }
    }
}
