//! What is stored. The names of these fields and variants are the stored format: to change one
//! takes a migration. No wire type is among them, so the API can change by itself.

mod approval;
mod check;
mod chore;
mod guest;
mod ids;
mod landing;
mod lane;
mod offer;
mod pause;
mod steer;
mod task;
mod turn;
mod usage;
mod words;
mod workspace;

pub use approval::*;
pub use check::*;
pub use chore::*;
pub use guest::*;
pub use ids::*;
pub use landing::*;
pub use lane::*;
pub use offer::*;
pub use pause::*;
pub use steer::*;
pub use task::*;
pub use turn::*;
pub use usage::*;
pub use words::*;
pub use workspace::*;
