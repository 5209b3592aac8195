//! The `lane-worker` program. The scheduler starts it; people do not.

use std::path::PathBuf;
use std::pin::Pin;
use std::process::ExitCode;

use anyhow::Result;
use lane_shared::folder::LaneFolder;
use lane_worker::{driver, shell};
use tokio::runtime::Builder;

const USAGE: &str = "\
lane-worker is started by `lanes`; see `lanes --help`.

Usage: lane-worker hold LANE_FOLDER    hold one ACP adapter
       lane-worker shell TASK_FOLDER   be an ACP agent that runs shell commands
       lane-worker --version";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [verb, folder] if verb == "hold" => run(|| driver::hold(LaneFolder(folder.into()))),
        [verb, folder] if verb == "shell" => run(|| shell::serve(PathBuf::from(folder))),
        [flag] if flag == "--version" => {
            println!("lane-worker {}", env!("CARGO_PKG_VERSION"));
            Ok(())
        }
        [flag] if flag == "--help" || flag == "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    tracing::error!("{error:#}");
    eprintln!("lane-worker: {error:#}");
    ExitCode::FAILURE
}

fn run<F: Future<Output = Result<()>>>(work: impl FnOnce() -> F) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().max_io_events_per_tick(16).build()?;
    // On the stack, each copy of the future would keep its pages for good.
    let result = runtime.block_on(boxed(work));
    // A command that cannot be killed has a thread that waits for it.
    runtime.shutdown_background();
    result
}

#[inline(never)]
fn boxed<F>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}
