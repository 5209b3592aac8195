//! What the worker makes of any agent: choices, modes, loops and attachments.

mod attachments;
mod choices;
mod loops;
mod modes;
mod words;
