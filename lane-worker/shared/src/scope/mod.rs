//! Scopes under systemd's user manager: one for each lane, and one for a scheduler that a command
//! started. Where there is no manager, or it fails, processes stay where they are.
//!
//! ```text
//! lanes-lane-N-PID.scope/          the bound and the weights
//! lanes-lane-N-PID.scope/worker/   which systemd-oomd is told to spare, so that it can give an account
//! lanes-lane-N-PID.scope/agent/    the adapter and its tools, which systemd-oomd can take as one
//! ```

mod manager;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, process};

use anyhow::{Context, Result, ensure};
use lanes_proto::worker::Limits;
use nix::libc::SIGINT;

use self::manager::{Manager, Property, Refusal, Value};
use crate::cgroup::Cgroup;

/// Says where the user's manager listens. With none, none is looked for.
pub const RUNTIME_VARIABLE: &str = "XDG_RUNTIME_DIR";
const LANE_PREFIX: &str = "lanes-lane-";
const SERVICE: &str = "lanes.service";
const PATIENCE: Duration = Duration::from_secs(3);
/// Other programs have 100.
const LOW_WEIGHT: u64 = 10;

/// This process's place, from which it can move to a scope.
pub struct Origin {
    socket: PathBuf,
    /// Its cgroup's name.
    unit: String,
}

impl Origin {
    /// `None` within a lane, whose bound must hold, and outside a login, whose manager may not last.
    pub fn find() -> Option<Self> {
        let socket = PathBuf::from(env::var_os(RUNTIME_VARIABLE)?).join("systemd/private");
        let list = fs::read_to_string("/proc/self/cgroup").ok()?;
        let path = list.lines().find_map(|line| line.strip_prefix("0::/user.slice/"))?;
        let unit = path.rsplit('/').next()?.to_owned();
        (!path.contains(LANE_PREFIX) && socket.exists()).then_some(Self { socket, unit })
    }

    /// While one of these has a process, logind keeps the user's manager.
    pub fn is_login_session(&self) -> bool {
        self.unit.starts_with("session-")
    }

    /// Moves this process, a scheduler, to a scope that stops it as the service's unit would.
    pub fn move_scheduler(&self) -> Result<()> {
        let name = format!("lanes-scheduler-{}.scope", process::id());
        if self.unit == name {
            return Ok(());
        }
        let properties = [
            ("Description", Value::Text("Lanes' scheduler")),
            ("KillSignal", Value::Signal(SIGINT)),
            ("ManagedOOMPreference", Value::Text("omit")),
        ];
        self.enter(&name, &properties)
    }

    /// Moves this process, the worker of lane `number`.
    pub fn move_worker(self, number: &str, limits: Limits) -> Result<LaneScope> {
        let name = format!("{LANE_PREFIX}{number}-{}.scope", process::id());
        let description = format!("Lane {number} of Lanes");
        // At a logout or a reboot the scheduler is stopped first, and ends its lanes in order.
        let schedulers =
            [SERVICE, if self.unit.starts_with("lanes-") { &self.unit } else { SERVICE }];
        let mut properties = vec![
            ("Description", Value::Text(&description)),
            ("Before", Value::Units(&schedulers)),
            ("Delegate", Value::Flag(true)),
        ];
        properties.extend(bounded_to(limits.memory));
        if !limits.keeps_priority {
            properties
                .extend(["CPUWeight", "IOWeight"].map(|key| (key, Value::Number(LOW_WEIGHT))));
        }
        self.enter(&name, &properties)?;
        let cgroup = Cgroup::around().into_iter().next().context("it has no cgroup")?;
        let (agent, door) = divide(&cgroup).with_context(|| format!("cannot divide {name}"))?;
        Ok(LaneScope { socket: self.socket, name, agent, door, bound: limits.memory })
    }

    fn enter(&self, name: &str, properties: &[Property]) -> Result<()> {
        let always = [
            ("PIDs", Value::Caller),
            ("CollectMode", Value::Text("inactive-or-failed")),
            // Otherwise the kernel's killing one process would stop them all.
            ("OOMPolicy", Value::Text("continue")),
        ];
        let mut properties = [&always, properties].concat();
        let mut manager = Manager::connect(&self.socket, PATIENCE)?;
        // An older systemd lacks these, with the danger that each averts.
        let mut recent = ["OOMPolicy", "ManagedOOMPreference"].into_iter();
        while let Err(error) = manager.start(name, &properties) {
            let Some(unknown) = recent.next().filter(|_| error.is::<Refusal>()) else {
                return Err(error);
            };
            properties.retain(|(key, _)| *key != unknown);
        }
        let has_moved = Cgroup::around().first().is_some_and(|own| own.0.ends_with(name));
        ensure!(has_moved, "systemd did not move it to {name}");
        Ok(())
    }
}

/// Swap would let a lane pass its bound.
fn bounded_to(bytes: u64) -> [Property<'static>; 2] {
    let (memory, swap) = if bytes == 0 { (u64::MAX, u64::MAX) } else { (bytes, 0) };
    [("MemoryMax", Value::Number(memory)), ("MemorySwapMax", Value::Number(swap))]
}

/// Gives the agent's part, and the file through which a process joins it.
fn divide(Cgroup(scope): &Cgroup) -> std::io::Result<(Cgroup, File)> {
    for part in ["worker", "agent"] {
        fs::create_dir(scope.join(part))?;
    }
    fs::write(scope.join("worker/cgroup.procs"), "0")?;
    attributes::set(&scope.join("worker"), "user.oomd_omit");
    // systemd-oomd passes over a group whose memory is not counted. It fails if none is.
    let _ = fs::write(scope.join("cgroup.subtree_control"), "+memory");
    let door = File::options().write(true).open(scope.join("agent/cgroup.procs"))?;
    Ok((Cgroup(scope.join("agent")), door))
}

/// It goes by itself with its last process.
pub struct LaneScope {
    socket: PathBuf,
    name: String,
    pub agent: Cgroup,
    door: File,
    bound: u64,
}

impl LaneScope {
    /// Makes the command start in the agent's part.
    #[allow(unsafe_code)]
    pub fn admit(&self, command: &mut Command) -> std::io::Result<()> {
        let mut door = self.door.try_clone()?;
        // Beside the worker it would still be within the bound.
        let join = move || door.write(b"0").map(drop).or(Ok(()));
        // SAFETY: the closure makes one plain system call and allocates nothing.
        unsafe { command.pre_exec(join) };
        Ok(())
    }

    pub fn set_bound(&mut self, bytes: u64) -> Result<()> {
        if bytes != self.bound {
            Manager::connect(&self.socket, PATIENCE)?.change(&self.name, &bounded_to(bytes))?;
            self.bound = bytes;
        }
        Ok(())
    }

    /// It leaves the first of these marks before it kills, and in older releases only the second.
    pub fn was_killed_by_oomd(&self) -> bool {
        ["user.oomd_ooms", "user.oomd_kill"]
            .into_iter()
            .any(|name| attributes::has(&self.agent.0, name))
    }
}

#[cfg(target_os = "linux")]
mod attributes {
    use std::path::Path;

    use rustix::fs::{XattrFlags, getxattr, setxattr};

    pub fn set(path: &Path, name: &str) {
        let _ = setxattr(path, name, b"1", XattrFlags::empty());
    }

    pub fn has(path: &Path, name: &str) -> bool {
        getxattr(path, name, &mut [0; 32]).is_ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod attributes {
    use std::path::Path;

    pub fn set(_: &Path, _: &str) {}

    pub fn has(_: &Path, _: &str) -> bool {
        false
    }
}
