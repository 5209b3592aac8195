//! The core's data in words, with the command that a person would run next.

mod landing;
mod outcome;
mod pause;
mod refusal;
mod wait;

pub use landing::landing;
pub use outcome::outcome;
pub use pause::pause;
pub use refusal::refusal;
pub use wait::wait;
