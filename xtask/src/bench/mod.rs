//! `cargo xtask bench`

mod contender;
mod driver;
mod editor;
mod floor;
mod gauge;
mod page;
mod peer;
mod queue;
mod race;
mod scale;
mod search;
mod stalls;
mod starts;
mod tap;
mod targets;
mod waits;
mod wide;

use std::path::PathBuf;

use anyhow::Result;
use lanes_tests::home::BINARIES;
use lanes_tests::real::{Harness, Tools, namespace};

use self::contender::{Acpx, Lanes};
use self::race::Row;

/// Measure Lanes beside its peers and the floor, and under load. Linux only; use a quiet machine
#[derive(clap::Args)]
pub struct Bench {
    #[arg(default_values = ["peer", "waits", "starts"])]
    parts: Vec<Part>,
    /// Every part, which takes half an hour
    #[arg(long, conflicts_with = "parts")]
    all: bool,
    /// Those that `starts` runs. The first is also run in large checkouts
    #[arg(long, value_delimiter = ',', default_values_t = Harness::ALL, value_enum)]
    harnesses: Vec<Harness>,
    /// Measure the programs in this folder, and build none
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
    /// Be the tap of `starts`, which runs the adapter that follows `--`
    #[arg(long, hide = true, requires = "adapter")]
    tap: Option<PathBuf>,
    #[arg(last = true, hide = true)]
    adapter: Vec<String>,
    /// Leave acpx out of `race`, where it takes most of the time
    #[arg(long)]
    alone: bool,
    /// Only try the parts out: on debug binaries, with a fiftieth of the queue, history and output
    #[arg(long)]
    brief: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Peer,
    Waits,
    Starts,
    Wide,
    Race,
    History,
    Endurance,
    Crowd,
    Watching,
    Queue,
    Stalls,
    Search,
    Editor,
    Page,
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
        if let Some(log) = &self.tap {
            return tap::run(log, &self.adapter);
        }
        let binaries = match self.binaries {
            Some(folder) => folder,
            None if self.brief => BINARIES.clone(),
            None if namespace::is_entered() => crate::release::folder()?,
            None => crate::release::build()?,
        };
        let plan = Plan { binaries, brief: self.brief };
        let wanted = |part| self.all || self.parts.contains(&part);
        let acpx =
            (wanted(Part::Race) && !self.alone).then(|| Tools::locate().acpx()).transpose()?;
        let acp_cli = wanted(Part::Peer).then(|| Tools::locate().acp_cli()).transpose()?;
        let harnesses = if wanted(Part::Starts) { &self.harnesses[..] } else { &[] };
        harnesses.iter().try_for_each(|&harness| Tools::locate().install(harness))?;
        wanted(Part::Page).then(|| Tools::locate().playwright()).transpose()?;
        namespace::enter()?;
        println!("{}\n", gauge::machine());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        if let Some(program) = acp_cli {
            peer::run(&plan.binaries, &program)?;
        }
        if wanted(Part::Waits) {
            runtime.block_on(waits::run(&plan))?;
        }
        if wanted(Part::Starts) {
            starts::run(&plan, harnesses)?;
        }
        if wanted(Part::Race) {
            race(&plan.binaries, acpx)?;
        }
        runtime.block_on(async {
            if wanted(Part::Wide) {
                wide::run(&plan).await?;
            }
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
            if wanted(Part::Page) {
                page::run(&plan).await?;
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
