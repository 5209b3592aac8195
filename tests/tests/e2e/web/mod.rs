//! `lanes web` in real Chromium, with the scripted agent.

mod browser;
mod connection;
mod gateway;
mod guards;
mod page;
mod types;
