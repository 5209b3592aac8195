//! Why a request was not carried out.

/// A refused request has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: Refused,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refused {
    Invalid,
    NotFound,
    Taken,
    WrongState,
    CheckoutHeld,
    Limit,
    /// An agent may not ask for this from its lane.
    Forbidden,
}

impl Refused {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, message: message.into() }
    }
}

/// Returns a [`Refusal`] of the given kind, with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Refused::$kind.because(format!($($message)+)).into())
    };
}
