//! `cargo xtask install`

use anyhow::Result;
use lanes_tests::real::{Harness, Tools};

/// Install real harnesses at their pinned versions into $LANES_TOOLS, or target/tools
#[derive(clap::Args)]
pub struct Install {
    #[arg(value_enum, default_values_t = Harness::ALL)]
    harnesses: Vec<Harness>,
}

impl Install {
    pub fn run(self) -> Result<()> {
        let tools = Tools::locate();
        self.harnesses.into_iter().try_for_each(|harness| tools.install(harness))
    }
}
