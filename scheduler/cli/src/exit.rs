//! Exit codes.

use lanes_proto::v1::{Landing, LandingState, State, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    TimedOut = 3,
    NotFound = 4,
    Interrupted = 5,
    SessionLost = 6,
    Held = 7,
    CheckFailed = 8,
    NeedsYou = 9,
    Detached = 130,
    ClosedPipe = 141,
}

impl Exit {
    pub fn of_state(state: State) -> Self {
        match state {
            State::Failed => Self::Failed,
            State::Interrupted | State::Cancelled => Self::Interrupted,
            State::SessionLost => Self::SessionLost,
            _ => Self::Done,
        }
    }

    pub fn of_landing(landing: &Landing) -> Self {
        match landing.state() {
            LandingState::Landed => Self::Done,
            _ if landing.check_failed => Self::CheckFailed,
            _ => Self::Failed,
        }
    }

    /// What came of a settled task's work: its landing, or else its last turn and then its check.
    pub fn of_work(task: &Task) -> Self {
        let check_failed = task.check.as_ref().is_some_and(|check| check.failed);
        match (&task.landing, Self::of_state(task.state())) {
            (Some(landing), _) => Self::of_landing(landing),
            (None, Self::Done) if check_failed => Self::CheckFailed,
            (None, exit) => exit,
        }
    }

    pub fn of_settled(task: &Task) -> Self {
        match Self::of_work(task) {
            Self::Done if task.held > 0 => Self::Held,
            exit => exit,
        }
    }
}
