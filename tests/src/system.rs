//! The system programs that a scratch `PATH` offers.

use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};

/// `PATH` links to these system programs instead of naming their folders, which may also hold
/// someone's own agents.
const SYSTEM_PROGRAMS: &str = "awk basename bash cat chmod cp cut date dd diff dirname echo env \
    false find flock getconf git grep head hostname id kill ln locale ls mkdir mkfifo mktemp mv \
    nohup pgrep printenv printf ps pwd readlink realpath rm rmdir sed seq setsid sh sleep sort stat \
    tail tee test timeout touch tr true uname uniq wc which whoami xargs yes";

pub fn link_programs(bin: &Path) -> Result<()> {
    for name in SYSTEM_PROGRAMS.split_whitespace() {
        if let Ok(program) = which::which_in(name, Some("/usr/bin:/bin"), "/") {
            symlink(program, bin.join(name)).with_context(|| format!("cannot link {name}"))?;
        }
    }
    Ok(())
}
