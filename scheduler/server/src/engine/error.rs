//! Why a call failed, and the gRPC status that says so.

use std::collections::HashMap;

use lanes_setup::harness::Unusable;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use lanes_core::{Refusal, Refused};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Ending(#[from] Ending),
    /// The disk, or a program that Lanes runs, let it down.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// How the scheduler is going away.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Ending {
    #[error("the scheduler is restarting; try again")]
    Restart,
    #[error("Lanes is shutting down")]
    Shutdown,
}

impl From<Unusable> for Error {
    fn from(unusable: Unusable) -> Self {
        Self::Refused(match unusable {
            Unusable::Unknown(message) => Refused::NotFound.because(message),
            Unusable::NotInstalled(message) => Refused::WrongState.because(message),
            Unusable::BadChoice(message) => Refused::Invalid.because(message),
        })
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = match &error {
            Error::Refused(refusal) => match refusal.kind {
                Refused::Invalid => (Code::InvalidArgument, None),
                Refused::NotFound => (Code::NotFound, None),
                Refused::Taken => (Code::AlreadyExists, None),
                Refused::WrongState => (Code::FailedPrecondition, None),
                Refused::CheckoutHeld => (Code::FailedPrecondition, Some("CHECKOUT_HELD")),
                Refused::Limit => (Code::ResourceExhausted, None),
                Refused::Forbidden => (Code::PermissionDenied, None),
            },
            Error::Ending(Ending::Restart) => (Code::Unavailable, Some("RESTARTING")),
            Error::Ending(Ending::Shutdown) => (Code::Unavailable, Some("SHUTDOWN")),
            Error::Failed(_) => (Code::Internal, None),
        };
        // A status travels in a header, and a message may quote a whole request.
        let message: String = error.to_string().chars().take(1000).collect();
        match reason {
            Some(reason) => Self::with_error_details(
                code,
                message,
                ErrorDetails::with_error_info(reason, "lanes", HashMap::new()),
            ),
            None => Self::new(code, message),
        }
    }
}
