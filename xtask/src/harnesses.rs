//! `cargo xtask harnesses`

use anyhow::{Result, ensure};
use lanes_tests::real::{Fault, Harness, Tools, matrix, namespace};

use crate::e2e;

/// Install real harnesses at their pinned versions, and run the probe, the suite and the matrix
///
/// The probe writes the verdicts that ship, and prints what an adapter each and one shared adapter
/// cost. The matrix prints how each way in which a model fails ends a turn.
#[derive(clap::Args)]
pub struct Harnesses {
    #[arg(value_enum, value_name = "NAME", default_values_t = Harness::ALL)]
    harnesses: Vec<Harness>,
    /// Run only these parts
    #[arg(long, value_enum, value_delimiter = ',', default_value = "probe,suite,matrix")]
    only: Vec<Part>,
    /// Run only these cells of the matrix
    #[arg(long, value_enum, value_delimiter = ',')]
    faults: Vec<Fault>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Probe,
    Suite,
    Matrix,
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
        let mut failures = Vec::new();
        for part in &self.only {
            for &harness in &self.harnesses {
                let outcome = match part {
                    Part::Probe => crate::verdicts::run(harness),
                    Part::Suite => suite(harness),
                    Part::Matrix => print_matrix(harness, &self.faults),
                };
                failures.extend(outcome.err().map(|why| format!("{}: {why:#}", harness.name())));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    }
}

/// One test at a time, because a harness takes hundreds of megabytes and a core to start.
fn suite(harness: Harness) -> Result<()> {
    let filter = format!("harnesses::{}::", harness.name());
    let as_parent = format!("_{}_parent_delegates", harness.name());
    e2e::test(&["--include-ignored", "--test-threads=1", &filter, &as_parent])
}

fn print_matrix(harness: Harness, faults: &[Fault]) -> Result<()> {
    let cells = matrix::run(harness, faults);
    println!("{}", matrix::table(harness, &cells));
    let wrong = cells.iter().filter(|cell| cell.problem.is_some()).count();
    ensure!(wrong == 0, "{wrong} of {} cells of the matrix are wrong", cells.len());
    Ok(())
}
