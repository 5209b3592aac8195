//! The scheduler's rules, with no I/O and no clock.
//!
//! A step is one verb or observation, then [`World::advance`]. The caller stores what the tables
//! say has changed and calls [`World::commit`], or [`World::roll_back`] if it could not. Only then
//! does it tell the lanes what [`World::wanted`] says.

mod approval;
mod attention;
mod family;
mod guest;
mod ids;
mod invariants;
mod lane;
mod observe;
mod plan;
mod presence;
mod refusal;
mod rights;
mod stop;
mod submit;
mod table;
mod task;
mod turn;
mod view;
mod wait;
mod watchdog;
mod world;

pub use approval::{Approval, Subject};
pub use family::News;
pub use guest::{Guest, REMEMBERED};
pub use ids::{ApprovalId, LaneId, Millis, TaskId, TurnKey};
pub use lane::{Lane, Wanted};
pub use observe::Excerpt;
pub use refusal::{Refusal, Refused};
pub use rights::{CHILD_LIMIT, DEPTH_LIMIT, WAKE_LIMIT};
pub use submit::{NewTurn, QUEUE_LIMIT, TOTAL_QUEUE_LIMIT};
pub use table::Table;
pub use task::{Baseline, Note, Spec, Task};
pub use turn::{Command, Origin, Outcome, Request, Stage, Turn};
pub use wait::Wait;
pub use world::{Changed, Counters, Settings, World};
