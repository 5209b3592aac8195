//! The one list of the limits on waiting.

use prost_types::Duration;
use serde::{Deserialize, Serialize};

use crate::v1::Timeouts;
use crate::worker::Limits;

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;

/// Each line gives a timeout, its key in the config and on the wire, and its default.
macro_rules! timeouts {
    (
        per_task { $($task:ident $task_key:ident = $task_default:expr,)* }
        per_harness { $($lane:ident $lane_key:ident = $lane_default:expr,)* }
        global { $($global:ident $global_key:ident = $global_default:expr,)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Timeout { $($task,)* $($lane,)* $($global,)* }

        impl Timeout {
            pub const ALL: &[Self] = &[$(Self::$task,)* $(Self::$lane,)* $(Self::$global,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$task => stringify!($task_key),)*
                    $(Self::$lane => stringify!($lane_key),)*
                    $(Self::$global => stringify!($global_key),)*
                }
            }

            pub fn default_millis(self) -> u64 {
                match self {
                    $(Self::$task => $task_default,)*
                    $(Self::$lane => $lane_default,)*
                    $(Self::$global => $global_default,)*
                }
            }

            /// Whether one task may have its own.
            pub fn is_per_task(self) -> bool {
                matches!(self, $(Self::$task)|*)
            }

            /// Whether not even a harness may.
            pub fn is_global(self) -> bool {
                matches!(self, $(Self::$global)|*)
            }
        }

        impl Timeouts {
            pub fn get(&self, timeout: Timeout) -> Option<Duration> {
                match timeout {
                    $(Timeout::$task => self.$task_key,)*
                    _ => None,
                }
            }

            /// Does nothing for a timeout that is not per task.
            pub fn set(&mut self, timeout: Timeout, limit: Duration) {
                match timeout {
                    $(Timeout::$task => self.$task_key = Some(limit),)*
                    _ => {}
                }
            }
        }

        impl Limits {
            /// `millis` is asked for each timeout that a lane has.
            pub fn from_fn(mut millis: impl FnMut(Timeout) -> u64) -> Self {
                Self {
                    $($task_key: millis(Timeout::$task),)*
                    $($lane_key: millis(Timeout::$lane),)*
                    ..Self::default()
                }
            }

            pub fn get(&self, timeout: Timeout) -> Option<u64> {
                match timeout {
                    $(Timeout::$task => Some(self.$task_key),)*
                    $(Timeout::$lane => Some(self.$lane_key),)*
                    _ => None,
                }
            }
        }
    };
}

timeouts! {
    per_task {
        Startup startup = 2 * MINUTE,
        Idle idle = 30 * MINUTE,
        Tool tool = 120 * MINUTE,
        Hard hard = 0,
        Cancel cancel = 10 * SECOND,
        Warm warm = 10 * MINUTE,
        Background background = 5 * MINUTE,
        Park park = 10 * MINUTE,
    }
    per_harness {
        Pulse pulse = MINUTE,
    }
    global {
        Stale stale = 5 * MINUTE,
        Backoff backoff = 30 * SECOND,
    }
}
