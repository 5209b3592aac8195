//! The worker's library, and the real program driven over its socket.

mod changes;
mod continuations;
mod dialects;
mod files;
mod lane;
mod limits;
mod loops;
mod machine;
mod process;
mod random_lanes;
mod session;
mod spending;
mod surroundings;
mod wire;
