//! `lanes web` in real Chromium, with the scripted agent.

mod approvals;
mod browser;
mod connection;
mod gateway;
mod guards;
mod page;
mod token;
pub mod types;
