//! `cargo xtask simulate`

use std::cell::Cell;
use std::iter::repeat_with;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use std::{env, panic, thread};

use anyhow::{Context, Result};
use lanes_tests::sim::{Tally, simulate};

use crate::cargo;

thread_local!(static SEED: Cell<u64> = const { Cell::new(0) });

/// Run the scheduler's core and the workers' machines under seeded faults, and check the promises
#[derive(clap::Args)]
pub struct Simulate {
    /// How many seeds to run, counting from 0
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// Run this seed alone, and print all that happens
    #[arg(long, conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Do not build with optimisation first
    #[arg(long)]
    unoptimised: bool,
}

impl Simulate {
    pub fn run(self) -> Result<()> {
        if let Some(seed) = self.seed {
            return simulate(seed, true).map(drop);
        }
        if cfg!(debug_assertions) && !self.unoptimised {
            cargo::workspace("build", &["--release", "--bin", "xtask"])?;
            let optimised = env::current_exe()?.with_file_name("../release/xtask");
            let error = Command::new(&optimised).args(env::args_os().skip(1)).exec();
            return Err(error).with_context(|| format!("cannot run {}", optimised.display()));
        }
        // An optimised build cannot catch a panic.
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            eprintln!("{}", replay(SEED.get()));
        }));
        let start = Instant::now();
        let mut tally = Tally::default();
        let next = AtomicU64::new(0);
        let shares: Vec<_> = thread::scope(|scope| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let threads: Vec<_> = (0..cores).map(|_| scope.spawn(|| self.share(&next))).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        for share in shares {
            match share.unwrap_or_else(|panic| panic::resume_unwind(panic)) {
                Ok(share) => tally.add(share),
                Err(seed) => return simulate(seed, true).map(drop).with_context(|| replay(seed)),
            }
        }
        print!("{tally}");
        tally.check_coverage()?;
        println!("{} seeds kept every promise, in {:.0?}", self.seeds, start.elapsed());
        Ok(())
    }

    /// Takes seeds until none is left. One that fails is returned, and stops the other threads.
    fn share(&self, next: &AtomicU64) -> Result<Tally, u64> {
        let mut tally = Tally::default();
        for seed in repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < self.seeds)
        {
            SEED.set(seed);
            let Ok(seen) = simulate(seed, false) else {
                next.store(self.seeds, Relaxed);
                return Err(seed);
            };
            tally.add(seen);
        }
        Ok(tally)
    }
}

fn replay(seed: u64) -> String {
    format!("seed {seed} failed; `cargo xtask simulate --seed {seed}` replays it")
}
