//! The worker's library, and the real program driven over its socket.

mod lane;
mod process;
