//! Finds a scratch home's processes without asking the product.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    /// The program's file name, such as `lane-worker`.
    pub name: String,
    pub command: String,
}

/// Those that have inherited a `HOME` or a variable of Lanes that points into `root`.
pub fn under(root: &Path) -> Vec<Process> {
    let wanted = ProcessRefreshKind::nothing().without_tasks();
    let wanted = wanted.with_environ(UpdateKind::Always).with_cmd(UpdateKind::Always);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let is_mark = |(name, value): (&str, &str)| {
        (name == "HOME" || name.starts_with("LANES_")) && Path::new(value).starts_with(root)
    };
    let ours = system.processes().values().filter(|process| {
        let mut pairs = process.environ().iter().filter_map(|pair| pair.to_str()?.split_once('='));
        process.status() != ProcessStatus::Zombie && pairs.any(is_mark)
    });
    let describe = |process: &sysinfo::Process| Process {
        pid: process.pid().as_u32(),
        name: process.name().to_string_lossy().into_owned(),
        command: process.cmd().join(" ".as_ref()).to_string_lossy().into_owned(),
    };
    ours.map(describe).collect()
}

pub fn signal(pid: u32, signal: Signal) -> bool {
    i32::try_from(pid).is_ok_and(|pid| kill(Pid::from_raw(pid), signal).is_ok())
}
