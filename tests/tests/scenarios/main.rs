//! Scenarios that drive the real binaries in a scratch home. One test binary, so that it links once.

mod after_turn;
mod api;
mod approvals;
mod built_in;
mod checkouts;
mod child_rights;
mod children;
mod cli_following;
mod cli_input;
mod cli_outcomes;
mod cli_terminal;
mod continuations;
mod doctor;
mod notify;
mod outcomes;
mod presence;
mod probe;
mod recovery;
mod scheduling;
mod service;
mod sessions;
mod stopping;
mod storage;
mod watchdog;
mod wire;
mod worktrees;
