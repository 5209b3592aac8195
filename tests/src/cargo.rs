//! Runs cargo from a test or an xtask.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// What an installation of Lanes consists of.
pub const PROGRAMS: [&str; 3] = ["lanes", "lanes-scheduler", "lane-worker"];

/// Runs `cargo SUBCOMMAND --workspace ARGS`. A single package would get other features, and so
/// build the dependencies a second time.
pub fn workspace(subcommand: &str, args: &[&str]) -> Result<()> {
    run(subcommand, &[&["--workspace"], args].concat())
}

pub fn run(subcommand: &str, args: &[&str]) -> Result<()> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""));
    // Cargo describes the running program in these, and build scripts that watch one would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let status = cargo.arg(subcommand).args(args).status();
    ensure!(status.context("cannot run cargo")?.success(), "`cargo {subcommand}` failed");
    Ok(())
}

/// Builds the product and the scripted agent as `cargo install` would, and gives their folder.
pub fn optimised() -> Result<PathBuf> {
    let programs = PROGRAMS.map(|name| ["--bin", name]);
    let others = ["--bin", "scripted-agent", "--release"];
    workspace("build", &[programs.as_flattened(), &others].concat())?;
    Ok(target_folder()?.join("release"))
}

/// The folder that the running xtask was built in, such as `target`.
pub fn target_folder() -> Result<PathBuf> {
    let program = env::current_exe()?;
    Ok(program.ancestors().nth(2).context("xtask is not in a target folder")?.to_owned())
}
