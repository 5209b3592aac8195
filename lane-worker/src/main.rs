//! The `lane-worker` program. The scheduler starts it; people do not.

use std::path::PathBuf;
use std::process::ExitCode;

use lane_shared::folder::LaneFolder;
use lane_worker::{driver, shell};

const USAGE: &str = "\
lane-worker is started by `lanes`; see `lanes --help`.

Usage: lane-worker hold LANE_FOLDER    hold one ACP adapter
       lane-worker shell TASK_FOLDER   be an ACP agent that runs shell commands
       lane-worker --version";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    // On the stack, each copy of these futures would keep its pages for good.
    let result = match &arguments[..] {
        [verb, folder] if verb == "hold" => Box::pin(driver::hold(LaneFolder(folder.into()))).await,
        [verb, folder] if verb == "shell" => Box::pin(shell::serve(PathBuf::from(folder))).await,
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
