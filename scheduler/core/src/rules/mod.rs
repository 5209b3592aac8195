//! The rules, as methods of [`World`](crate::World). `verbs` and the step call the others, and all
//! build on `ending`.

mod admission;
mod ahead;
mod approvals;
mod attention;
mod budgets;
mod checks;
mod chores;
pub mod continuations;
mod directions;
pub mod draft;
mod ending;
mod family;
pub mod guests;
mod invariants;
mod jobs;
mod landing;
mod listings;
mod observe;
mod parking;
mod pauses;
mod plan;
mod presence;
mod pressure;
mod questions;
mod queue;
pub mod remove;
mod retry;
mod rights;
mod steering;
mod stop;
mod submit;
mod undo;
mod verbs;
mod watchdog;
pub mod workspace;
