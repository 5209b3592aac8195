//! The lane worker: it holds one ACP adapter for one task.

pub mod acp;
pub mod driver;
mod exit;
pub mod machine;
mod secrets;
pub mod shell;
mod spans;
