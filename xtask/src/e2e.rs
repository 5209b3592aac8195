//! `cargo xtask e2e`

use anyhow::Result;
use lanes_tests::real::{Harness, Tools, namespace};

use crate::cargo;

/// The harnesses that `tests/tests/e2e` uses.
const HARNESSES: [Harness; 3] = [Harness::Pi, Harness::Claude, Harness::Codex];

/// Install the outside programs, then run the tests that need them with no network but loopback
#[derive(clap::Args)]
pub struct E2e {
    /// For the test binary, such as part of a test's name
    #[arg(allow_hyphen_values = true)]
    args: Vec<String>,
}

impl E2e {
    pub fn run(self) -> Result<()> {
        if !namespace::is_entered() {
            let tools = Tools::locate();
            HARNESSES.into_iter().try_for_each(|harness| tools.install(harness))?;
            tools.grpcurl()?;
            tools.tsc()?;
            tools.chromium()?;
            tools.firefox()?;
            tools.playwright()?;
            tools.acpx()?;
            tools.acp_sdk()?;
            tools.python_client()?;
            build()?;
        }
        namespace::enter()?;
        test(&self.args.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// Call it before entering the namespace, where cargo can download nothing.
pub fn build() -> Result<()> {
    cargo::workspace("build", &["--exclude", "xtask"])?;
    cargo::workspace("test", &["--test", "e2e", "--no-run"])
}

/// Runs the test binary with these arguments.
pub fn test(args: &[&str]) -> Result<()> {
    cargo::workspace("test", &[&["--test", "e2e", "--offline", "--"], args].concat())
}
