//! Development commands, run as `cargo xtask COMMAND`.

mod bench;
mod chaos;
mod demo;
mod dist;
mod e2e;
mod harnesses;
mod install;
mod one_adapter;
mod release;
mod simulate;
mod soak;
mod systemd;
mod upgrade;
mod verdicts;

use clap::Parser;
use lanes_tests::cargo;

/// Development commands for Lanes
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Bench),
    Chaos(chaos::Chaos),
    Demo(demo::Demo),
    Dist(dist::Dist),
    E2e(e2e::E2e),
    Harnesses(harnesses::Harnesses),
    Install(install::Install),
    Soak(soak::Soak),
    Simulate(simulate::Simulate),
    Systemd(systemd::Systemd),
    Upgrade(upgrade::Upgrade),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(task) => task.run(),
        Task::Chaos(task) => task.run(),
        Task::Demo(task) => task.run(),
        Task::Dist(task) => task.run(),
        Task::E2e(task) => task.run(),
        Task::Harnesses(task) => task.run(),
        Task::Install(task) => task.run(),
        Task::Soak(task) => task.run(),
        Task::Simulate(task) => task.run(),
        Task::Systemd(task) => task.run(),
        Task::Upgrade(task) => task.run(),
    }
}
