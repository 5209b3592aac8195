//! The worker's library, and the real program driven over its socket.

mod changes;
mod continuations;
mod dialects;
mod files;
mod lane;
mod limits;
mod loops;
mod machine;
mod memory;
mod offers;
mod parking;
mod process;
mod questions;
mod random_lanes;
mod session;
mod spending;
mod steering;
mod surroundings;
mod wire;
