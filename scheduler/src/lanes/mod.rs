//! The scheduler's side of each worker process.

mod link;
mod spawn;
mod sweep;

pub use link::{Directive, link};
pub use spawn::{spawn, worker_program};
pub use sweep::clear_strays;
