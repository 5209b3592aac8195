//! The scheduler's side of each worker process.

mod briefing;
mod launch;
mod link;
mod spawn;
mod sweep;

pub use briefing::briefing;
pub use launch::launch;
pub use link::{Directive, link};
pub use spawn::spawn;
pub use sweep::clear_strays;
