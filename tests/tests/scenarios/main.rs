//! Scenarios that drive the real binaries in a scratch home. One test binary, so that it links once.

mod cli_input;
