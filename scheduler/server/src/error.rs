//! Why a call failed, and the gRPC status that says so.

use std::collections::HashMap;

use anyhow::Context;
use lanes_core::Refusal;
use lanes_setup::harness::Unusable;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::wording;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// By a rule of the core.
    #[error("{}", wording::refusal(.0).1)]
    Refused(Refusal),
    /// For what the request, the config or the disk says, before any rule was asked.
    #[error("{1}")]
    Rejected(Code, String),
    #[error("{} has commands that you have not accepted; `lanes trust` shows and accepts them", .0.display())]
    Untrusted(std::path::PathBuf),
    #[error(transparent)]
    Leaving(#[from] Leaving),
    /// The disk, or a program that Lanes runs, let it down.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// How the scheduler is going away.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Leaving {
    #[error("the scheduler is restarting; try again")]
    Restart,
    #[error("Lanes is shutting down")]
    Shutdown,
}

/// Returns an [`Error::Rejected`] with this status code and a formatted message.
macro_rules! reject {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::error::Error::Rejected(tonic::Code::$code, format!($($message)+)))
    };
}
pub(crate) use reject;

/// Runs what may block, as any path of the person's can, where it holds up nothing else.
pub async fn off_loop<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("the work was cut off")?
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::ShuttingDown => Leaving::Shutdown.into(),
            refusal => Self::Refused(refusal),
        }
    }
}

impl From<Unusable> for Error {
    fn from(unusable: Unusable) -> Self {
        let status = Status::from(unusable);
        Self::Rejected(status.code(), status.message().to_owned())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = match &error {
            Error::Refused(Refusal::CheckoutHeld(_) | Refusal::LeaseHeld { .. }) => {
                (Code::FailedPrecondition, Some("CHECKOUT_HELD"))
            }
            Error::Refused(refusal) => (wording::refusal(refusal).0, None),
            Error::Untrusted(_) => (Code::FailedPrecondition, Some("UNTRUSTED")),
            Error::Rejected(code, _) => (*code, None),
            Error::Leaving(Leaving::Restart) => (Code::Unavailable, Some("RESTARTING")),
            Error::Leaving(Leaving::Shutdown) => (Code::Unavailable, Some("SHUTDOWN")),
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
