//! Exit codes.

use lanes_proto::v1::{State, Task};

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

    pub fn of_settled(task: &Task) -> Self {
        match Self::of_state(task.state()) {
            Self::Done if task.held > 0 => Self::Held,
            exit => exit,
        }
    }
}
