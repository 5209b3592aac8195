//! `lanes web`, and a browser to look at it.

mod browser;
mod gateway;

pub use self::browser::{Browser, DRIVER, Device};
pub use self::gateway::Gateway;
