//! Every rule of the scheduler, with no I/O and no clock.
//!
//! [`step`] applies one [`Command`] to the [`World`]. Its caller stores the rows that changed, and
//! only then is given the [`Effect`]s to carry out. The scheduler and the simulator both run so.

mod command;
mod effect;
mod product;
mod records;
mod refusal;
mod rows;
mod rules;
mod step;
mod time;
mod world;

pub use command::*;
pub use effect::*;
pub use product::*;
pub use records::*;
pub use refusal::*;
pub use rows::*;
pub use rules::continuations::{CONTINUATION_LIMIT, OUTAGE_LIMIT};
pub use rules::draft::{Draft, Intent};
pub use rules::guests::GuestQuery;
pub use rules::remove::Removal;
pub use step::{Step, step};
pub use time::*;
pub use world::*;
