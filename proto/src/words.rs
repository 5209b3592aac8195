//! The lower-case words that people and `--json` see for enum values.

use crate::v1;

/// An enum whose values have a word: `STATE_SESSION_LOST` is `session_lost`.
pub trait Word {
    /// Empty for the unspecified value.
    fn word(self) -> String;
}

/// Every enum's zero value is its prefix and `UNSPECIFIED`.
pub(crate) fn word(name: &str, zero: &str) -> String {
    let prefix = zero.trim_end_matches("UNSPECIFIED");
    if name == zero { String::new() } else { name[prefix.len()..].to_ascii_lowercase() }
}

macro_rules! words {
    ($($name:ident),*) => {$(
        impl Word for v1::$name {
            fn word(self) -> String {
                word(self.as_str_name(), Self::Unspecified.as_str_name())
            }
        }
    )*};
}

words!(State, Cause, Activity, WaitingFor, Policy, Checkout, LaneState, ToolStatus);
words!(ApprovalState, Verdict, PresenceStatus, Mode, Attention);
words!(TurnKind, CheckState, LandingState, OnLimit, PauseReason, FieldKind, Questions);
