//! A network namespace with loopback and nothing else. Linux only.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Loopback, and the inert devices that a loaded tunnel module adds to every namespace.
const HARMLESS: &str = "lo tunl0 sit0 gre0 gretap0 erspan0 ip_vti0 ip6_vti0 ip6tnl0 ip6gre0";

/// Set by [`command`]. A machine with only loopback may still have a proxy listening there.
const MARK: &str = "LANES_TEST_NAMESPACE";

/// A command that runs `program` in a new namespace.
pub fn command(program: impl AsRef<OsStr>) -> Result<Command> {
    let unshare = which::which("unshare").context("`unshare` is missing: install util-linux")?;
    let ip = which::which("ip").or_else(|_| which::which_in("ip", Some("/usr/sbin:/sbin"), "/"));
    let mut command = Command::new(unshare);
    command.arg(if nix::unistd::geteuid().is_root() { "-n" } else { "-rn" });
    command.args(["/bin/sh", "-c", r#""$0" link set lo up && exec "$@""#]);
    command.arg(ip.context("`ip` is missing: install iproute2")?).arg(program).env(MARK, "1");
    Ok(command)
}

/// Starts this program or test binary again, with the same arguments, inside a new namespace.
/// Returns only once inside, so call it before anything that must not happen twice.
pub fn enter() -> Result<()> {
    if is_entered() {
        return require();
    }
    let error = command(env::current_exe()?)?.args(env::args_os().skip(1)).exec();
    Err(error).context("cannot run unshare")
}

pub fn is_entered() -> bool {
    env::var_os(MARK).is_some()
}

/// Fails unless this process is in a namespace that [`command`] made.
pub fn require() -> Result<()> {
    let devices = fs::read_to_string("/proc/self/net/dev").context("cannot list the networks")?;
    let mut names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    ensure!(
        is_entered() && names.all(|name| HARMLESS.split(' ').any(|harmless| harmless == name)),
        "real harnesses call home, so they run only in a loopback-only network namespace: \
         use `cargo xtask e2e`"
    );
    Ok(())
}
