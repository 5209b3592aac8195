//! The stored enums that have a twin on the wire.

use lanes_proto::{Word, v1, worker};
use serde::{Deserialize, Serialize};

/// Both conversions name every variant, so a change to either side does not compile until the
/// other has been thought about.
macro_rules! twins {
    ($($wire:ident::$name:ident { $($variant:ident),* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            #[default]
            Unspecified,
            $($variant),*
        }

        impl From<$wire::$name> for $name {
            fn from(wire: $wire::$name) -> Self {
                match wire {
                    $wire::$name::Unspecified => Self::Unspecified,
                    $($wire::$name::$variant => Self::$variant),*
                }
            }
        }

        impl $name {
            pub fn wire(self) -> $wire::$name {
                match self {
                    Self::Unspecified => $wire::$name::Unspecified,
                    $(Self::$variant => $wire::$name::$variant),*
                }
            }
        }

        impl From<$name> for i32 {
            fn from(own: $name) -> Self {
                own.wire().into()
            }
        }
    )*};
}

twins! {
    v1::State {
        Queued, Starting, Running, WaitingForApproval, Interrupting, Completed, Failed,
        Interrupted, SessionLost, Cancelled, WaitingForChildren, SettingUp, Checking, Landing,
        Undoing
    }
    v1::Cause {
        AgentError, AgentCrashed, AuthRequired, NoOutput, Refusal, MaxTokens, MaxTurnRequests,
        StartupFailed, StartupTimeout, IdleTimeout, ToolTimeout, HardTimeout, Unsupported, User,
        LaneLost, SchedulerStopped, Denied, Expired, LoadRefused, HistoryMissing, Looping,
        SetupFailed, RateLimited, ProviderUnavailable, OverBudget, Parked, OutOfMemory
    }
    v1::Attention { Approval, Held, Failed, CheckFailed, NotLanded }
    v1::OnLimit { Wait, Fail }
    v1::PauseReason { ProviderUnavailable, RateLimited, AuthRequired, ByHand }
    v1::Policy { Ask, Reads, All, None }
    v1::Checkout { Exclusive, Shared, Worktree }
    v1::ApprovalState { Pending, Allowed, Denied, Expired, Answered, Skipped, Parked }
    v1::Questions { Ask, Skip }
    v1::FieldKind { Text, Number, Integer, Boolean, Choice, Choices }
    v1::Decision { Allow, AllowAlways, Deny }
    v1::ToolStatus { Running, Completed, Failed, Unfinished }
    v1::Verdict { Unverified, Unsupported, VerifiedSerial, VerifiedCrossSession }
    worker::Ability { Choices, Environment, Conversation }
}

macro_rules! words {
    ($($name:ident),*) => {$(
        impl Word for $name {
            fn word(self) -> String {
                self.wire().word()
            }
        }
    )*};
}

words!(State, Cause, Policy, ApprovalState);
