//! Builds the programs of the release archive.
//!
//! The kernel maps a program 64 KiB at a time, and the linker scatters the third of the code that
//! ordinary use needs over all of it. So each program is built twice: once to see what runs, and
//! once with that side by side.

mod usual;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lanes_tests::cargo::{self, PROGRAMS};

/// Where Rust links with lld, which takes an order of functions.
const IS_TUNED: bool = cfg!(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"));
/// Spares each start the loading of libc. Not for the scheduler, which looks host names up.
const STATIC: &str = "-Ctarget-feature=+crt-static";

/// Where they are once built, with the scripted agent.
pub fn folder() -> Result<PathBuf> {
    Ok(cargo::target_folder()?.join(if IS_TUNED { "dist/programs" } else { "release" }))
}

/// Gives their [`folder`].
pub fn build() -> Result<PathBuf> {
    if !IS_TUNED {
        return cargo::optimised();
    }
    let (target, folder) = (cargo::target_folder()?, folder()?);
    fs::create_dir_all(&folder)?;
    cargo::workspace("build", &["--locked", "--release", "--bin", "scripted-agent"])?;
    fs::copy(target.join("release/scripted-agent"), folder.join("scripted-agent"))?;
    for program in PROGRAMS {
        link(program, &[], &folder)?;
    }
    for (program, order) in PROGRAMS.into_iter().zip(usual::functions(&folder)?) {
        link(program, &order, &folder)?;
    }
    Ok(folder)
}

/// Builds a program into `folder`, with these functions first.
fn link(program: &str, order: &[String], folder: &Path) -> Result<()> {
    let target = cargo::target_folder()?;
    let order_file = target.join(format!("dist/{program}.order"));
    fs::write(&order_file, order.join("\n"))?;
    // Cargo watches no file of the linker's, but it does make again what is missing.
    let stem = format!("{}-", program.replace('-', "_"));
    for file in fs::read_dir(target.join("release/deps"))? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        if name.starts_with(&stem) && !name.contains('.') {
            fs::remove_file(file.path())?;
        }
    }
    let package = if program == "lane-worker" { program } else { "lanes" };
    let ordering = format!(
        "-Clink-arg=-Wl,-O2,--icf=all,--symbol-ordering-file={},--no-warn-symbol-ordering",
        order_file.display()
    );
    let mut args = vec!["--locked", "--release", "-p", package, "--bin", program, "--", &ordering];
    args.push("-Crelocation-model=static");
    args.extend((program != "lanes-scheduler").then_some(STATIC));
    cargo::run("rustc", &args)?;
    fs::copy(target.join("release").join(program), folder.join(program))?;
    Ok(())
}
