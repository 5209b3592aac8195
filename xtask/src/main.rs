//! Development commands, run as `cargo xtask COMMAND`.

mod cargo;
mod e2e;
mod install;

use clap::Parser;

/// Development commands for Lanes
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    E2e(e2e::E2e),
    Install(install::Install),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::E2e(task) => task.run(),
        Task::Install(task) => task.run(),
    }
}
