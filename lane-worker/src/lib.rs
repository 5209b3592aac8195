//! The lane worker: it holds one ACP adapter for one task.

pub mod acp;
pub mod driver;
mod exit;
pub mod machine;
pub mod shell;
mod secrets;
mod spans;
