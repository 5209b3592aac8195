//! `cargo xtask systemd`: the release archive on a small Debian under qemu, with a real systemd, real
//! logins, a real shortage of memory and real power cuts.

mod image;
mod machine;
mod memory;
mod power;
mod scopes;
mod service;
mod shell;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueEnum;
use console::style;

use self::image::Image;
use self::machine::Computer;
use crate::dist;

/// Test the release archive in a virtual machine: the service, memory and power cuts (Linux on x86-64)
#[derive(clap::Args)]
pub struct Systemd {
    /// Default: all of them
    parts: Vec<Part>,
    /// Pack the programs in this folder, with `scripted-agent`, and build nothing
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    #[command(flatten)]
    cuts: power::Cuts,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Install, log out, restart, stop, reinstall, reboot and uninstall; and another user
    Service,
    /// Each lane's scope, with a manager that works, hangs or refuses; idle sleep and wake-ups
    Scopes,
    /// An agent eats all memory beside two others
    Memory,
    /// The same with swap, where systemd-oomd steps in
    Oomd,
    /// Kill qemu under load
    Power,
}

impl Systemd {
    pub fn run(self) -> Result<()> {
        let image = Image::cached()?;
        let built = self.binaries.map_or_else(crate::release::build, Ok)?;
        let kit = tempfile::tempdir()?;
        dist::pack(&built, kit.path())?;
        std::fs::copy(built.join("scripted-agent"), kit.path().join("scripted-agent"))?;
        let accelerator = machine::accelerator(&image)?;
        println!("qemu runs with {accelerator}.");
        for &part in if self.parts.is_empty() { Part::value_variants() } else { &self.parts } {
            let name = format!("{part:?}").to_lowercase();
            println!("{}", style(&name).bold());
            let began = Instant::now();
            let computer = Computer::new(&image, kit.path(), accelerator)?;
            let outcome = match part {
                Part::Service => service::run(&computer),
                Part::Scopes => scopes::run(&computer),
                Part::Memory => memory::run(&computer, false),
                Part::Oomd => memory::run(&computer, true),
                Part::Power => power::run(&computer, &self.cuts),
            };
            outcome.with_context(|| {
                format!(
                    "`{name}` failed; its disks and console stay in {}",
                    computer.keep().display()
                )
            })?;
            say(format!("Passed in {} s.", began.elapsed().as_secs()));
        }
        Ok(())
    }
}

fn say(line: impl AsRef<str>) {
    println!("  {}", line.as_ref());
}
