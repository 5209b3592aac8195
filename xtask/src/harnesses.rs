//! `cargo xtask harnesses`

use anyhow::Result;
use lanes_tests::real::{Harness, Tools, namespace};

use crate::e2e;

/// Install real harnesses at their pinned versions, probe each, and run the behaviour suite
///
/// It writes the verdicts that ship, and prints what an adapter each and one shared adapter cost.
#[derive(clap::Args)]
pub struct Harnesses {
    #[arg(value_enum, value_name = "NAME", default_values_t = Harness::ALL)]
    harnesses: Vec<Harness>,
    /// Skip the suite
    #[arg(long)]
    probe_only: bool,
}

impl Harnesses {
    pub fn run(self) -> Result<()> {
        if !namespace::is_entered() {
            let tools = Tools::locate();
            // Each delegates to Pi and Codex.
            let mut needed = self.harnesses.iter().chain(&[Harness::Pi, Harness::Codex]);
            needed.try_for_each(|&harness| tools.install(harness))?;
            e2e::build()?;
        }
        namespace::enter()?;
        self.harnesses.iter().copied().try_for_each(crate::verdicts::run)?;
        self.harnesses.into_iter().filter(|_| !self.probe_only).try_for_each(suite)
    }
}

/// One test at a time, because a harness takes hundreds of megabytes and a core to start.
fn suite(harness: Harness) -> Result<()> {
    let filter = format!("harnesses::{}::", harness.name());
    let as_parent = format!("_{}_parent_delegates", harness.name());
    e2e::test(&["--include-ignored", "--test-threads=1", &filter, &as_parent])
}
