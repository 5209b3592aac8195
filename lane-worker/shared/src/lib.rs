//! What the scheduler and a worker share: a lane's files, its processes, and how both serve and log.

pub mod cgroup;
pub mod durable;
pub mod folder;
pub mod inherited;
pub mod journal;
pub mod log;
pub mod rpc;
pub mod scope;
pub mod spans;
pub mod supply;
pub mod transcript;
pub mod tree;
pub mod unused;
