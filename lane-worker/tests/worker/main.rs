//! The worker's library, and the real program driven over its socket.

mod dialects;
mod files;
mod lane;
mod machine;
mod process;
mod random_lanes;
mod session;
mod wire;
