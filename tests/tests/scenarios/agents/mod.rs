//! What the worker makes of any agent: choices, modes, loops and attachments.
