//! The suite on Qwen, and what only it does.

suite!(Qwen, ignore);
