//! The worker's library, and the real program driven over its socket.

mod changes;
mod dialects;
mod files;
mod lane;
mod loops;
mod machine;
mod process;
mod random_lanes;
mod session;
mod surroundings;
mod wire;
