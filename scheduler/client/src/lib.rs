//! What the command line, the MCP server and the page's gateway share. It does no terminal I/O.

pub mod approval;
pub mod board;
pub mod commands;
mod connection;
pub mod form;
mod origin;
mod reach;
pub mod states;
pub mod stream;
pub mod text;
pub mod tool;
pub mod transcript;
pub mod wording;

pub use connection::{CallError, Connection, Rest, fresh_id, reason, status_of};
pub use reach::{Client, client, is_kept, reach, running};
