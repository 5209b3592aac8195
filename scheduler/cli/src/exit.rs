//! Exit codes, and how an error is told.

use std::error::Error;
use std::fmt;

use lanes_proto::v1::{State, Task};
use serde_json::json;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{output, text};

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

/// A status as an error that reads as its message alone.
#[derive(Debug)]
pub struct Refusal(pub Status);

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.message())
    }
}

impl Error for Refusal {}

/// The `ErrorInfo` reason, such as `RESTARTING`.
pub fn reason(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

pub fn status_of(error: &anyhow::Error) -> Option<&Status> {
    error.downcast_ref().map(|Refusal(status)| status)
}

pub fn report(error: &anyhow::Error, json: bool) -> Exit {
    let exit = match status_of(error).map(Status::code) {
        Some(Code::NotFound) => Exit::NotFound,
        _ => Exit::Failed,
    };
    let message = format!("{error:#}");
    // The cause may be a character that cannot be seen, such as the CR of a script saved with CRLF.
    output::remark(format!("lanes: {}", text::visible(&message)));
    if json {
        print_json(exit, &message);
    }
    exit
}

/// Also prints help and the version, which clap hands over as errors.
pub fn report_usage(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::Done;
    }
    let message = text::clean(&error.to_string());
    let message = message.trim_start_matches("error: ").trim_end();
    output::remark(format!("lanes: {message}"));
    if std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
        print_json(Exit::Usage, message);
    }
    Exit::Usage
}

fn print_json(exit: Exit, message: &str) {
    output::json(&json!({ "error": { "code": exit as u8, "message": message } }));
}
