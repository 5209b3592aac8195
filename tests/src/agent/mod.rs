//! A scripted ACP v1 agent: the prompt says what it does, and a ledger says what it saw.
//!
//! It shares no code with the product, so that a mistake in one cannot hide in the other.

mod call;
mod children;
mod flags;
mod folder;
mod ledger;
mod mcp;
mod play;
mod provider;
mod script;
mod server;
mod session;
mod wire;

use clap::Parser;

pub use folder::Folder;
pub use ledger::{Entry, Event, Ledger, Overlap};
pub use provider::Refusal;

/// Runs the agent on this process's arguments and standard streams.
pub fn main() -> anyhow::Result<()> {
    let flags = flags::Flags::parse();
    let folder = Folder::create(&flags.dir)?;
    if let Some(child) = &flags.linger {
        return children::linger(&folder, serde_json::from_str(child)?);
    }
    let flags = match folder.flags()? {
        Some(more) => flags::Flags::parse_from(std::env::args().chain(more)),
        None => flags,
    };
    server::serve(flags, folder)
}
