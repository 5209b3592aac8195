//! `cargo xtask bench`

mod contender;
mod driver;
mod editor;
mod floor;
mod gauge;
mod queue;
mod race;
mod scale;
mod search;
mod stalls;

use std::path::PathBuf;

use anyhow::Result;
use lanes_tests::cargo;
use lanes_tests::home::BINARIES;
use lanes_tests::real::{Tools, namespace};

use self::contender::{Acpx, Lanes};
use self::race::Row;

/// Measure Lanes beside acpx and the floor, and then under load. Linux only; use a quiet machine
#[derive(clap::Args)]
pub struct Bench {
    /// Default: all of them
    parts: Vec<Part>,
    /// Leave acpx out, which takes most of the time
    #[arg(long)]
    alone: bool,
    /// Only try the parts out: on debug binaries, with a fiftieth of the queue, history and output
    #[arg(long)]
    brief: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Race,
    History,
    Endurance,
    Crowd,
    Watching,
    Queue,
    Stalls,
    Search,
    Editor,
}

/// What every part is given.
struct Plan {
    binaries: PathBuf,
    brief: bool,
}

impl Plan {
    fn size(&self, full: usize) -> usize {
        if self.brief { full / 50 } else { full }
    }
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let binaries = if self.brief { BINARIES.clone() } else { cargo::release()? };
        let plan = Plan { binaries, brief: self.brief };
        let wanted = |part| self.parts.is_empty() || self.parts.contains(&part);
        let acpx =
            (wanted(Part::Race) && !self.alone).then(|| Tools::locate().acpx()).transpose()?;
        namespace::enter()?;
        println!("{}\n", gauge::machine());
        if wanted(Part::Race) {
            race(&plan.binaries, acpx)?;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            if wanted(Part::History) {
                scale::history(&plan).await?;
            }
            if wanted(Part::Endurance) {
                scale::endurance(&plan).await?;
            }
            if wanted(Part::Crowd) {
                scale::crowd(&plan).await?;
            }
            if wanted(Part::Watching) {
                scale::watching(&plan).await?;
            }
            if wanted(Part::Queue) {
                queue::run(&plan).await?;
            }
            if wanted(Part::Stalls) {
                stalls::run(&plan).await?;
            }
            if wanted(Part::Search) {
                search::run(&plan).await?;
            }
            if wanted(Part::Editor) {
                editor::run(&plan)?;
            }
            Ok(())
        })
    }
}

fn race(binaries: &std::path::Path, acpx: Option<PathBuf>) -> Result<()> {
    let ours = race::run(|| Lanes::new(binaries))?;
    let theirs = acpx.map(|script| race::run(|| Acpx::new(binaries, &script))).transpose()?;
    let floor = floor::run(binaries)?;
    println!("| Work | Lanes | acpx | Ratio | Floor |\n| --- | --- | --- | --- | --- |");
    for (row, &ours) in &ours {
        let shown = |value: Option<&f64>| value.map(|&value| row.show(value)).unwrap_or_default();
        let theirs = theirs.as_ref().and_then(|theirs| theirs.get(row));
        let ratio = theirs.map(|theirs| format!("{:.0}×", theirs / ours)).unwrap_or_default();
        println!(
            "| {} | {} | {} | {ratio} | {} |",
            row.label(),
            row.show(ours),
            shown(theirs),
            shown(floor.get(row))
        );
    }
    let (worker, wakes) = contender::at_rest(binaries)?;
    println!(
        "\nEach of four live workers: {}. A scheduler with no lanes: {wakes} wake-ups in {:?}.\n",
        Row::Memory4.show(worker),
        race::IDLE
    );
    Ok(())
}
