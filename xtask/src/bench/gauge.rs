//! Readings from the kernel.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lane_shared::tree;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub fn machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let cpus = read("/proc/cpuinfo");
    let load = read("/proc/loadavg");
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.unwrap_or_default().1;
    let kernel = read("/proc/sys/kernel/osrelease");
    format!(
        "{cores} cores, {model}, Linux {}, load {}",
        kernel.trim(),
        load.split(' ').next().unwrap_or_default()
    )
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median of `count` samples.
pub fn sample(count: usize, one: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    Ok(median((0..count).map(one).collect::<Result<_>>()?))
}

/// The median of each measurement. They take turns, so that a busy moment slows all alike.
pub fn in_turns<const N: usize>(
    count: usize,
    mut measurements: [&mut dyn FnMut() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..count {
        for (samples, measure) in samples.iter_mut().zip(&mut measurements) {
            samples.push(measure()?);
        }
    }
    Ok(samples.map(median))
}

/// Milliseconds that some work takes.
pub fn lasting(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| millis(start.elapsed()))
}

/// Milliseconds to append to a file in this folder and sync it.
pub fn sync(folder: &Path) -> Result<f64> {
    let mut file = tempfile::tempfile_in(folder)?;
    sample(99, |_| lasting(|| Ok(file.write_all(b"record").and_then(|()| file.sync_data())?)))
}

/// Milliseconds from start to exit of a command that must succeed.
pub fn time(mut command: Command) -> Result<f64> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status()?;
    let taken = millis(start.elapsed());
    ensure!(status.success(), "{:?} ended with {status}", command.get_args().collect::<Vec<_>>());
    Ok(taken)
}

/// Proportional set size in MB.
pub fn memory(pids: &[u32]) -> f64 {
    pids.iter().map(|&pid| tree::memory(pid)).sum::<u64>() as f64 / 1e6
}

/// The part of [`memory`] that the kernel cannot drop and read again from a file.
pub fn anonymous(pids: &[u32]) -> f64 {
    pids.iter().map(|pid| megabytes(format!("/proc/{pid}/smaps_rollup"), "Pss_Anon:")).sum()
}

/// The most that a process has ever had resident, in MB.
pub fn peak(pid: u32) -> f64 {
    megabytes(format!("/proc/{pid}/status"), "VmHWM:")
}

fn megabytes(file: String, name: &str) -> f64 {
    field(file, name) as f64 * 1024.0 / 1e6
}

/// Milliseconds of CPU that these processes have used.
pub fn cpu(pids: &[u32]) -> f64 {
    millis(pids.iter().map(|&pid| tree::cpu_time(pid)).sum())
}

/// The same for one process, from its own clock, which is finer than the kernel's ticks.
#[cfg(target_os = "linux")]
pub fn exact_cpu(pid: u32) -> Result<f64> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid.cast_signed()))?;
    Ok(millis(clock.now()?.into()))
}

#[cfg(not(target_os = "linux"))]
pub fn exact_cpu(pid: u32) -> Result<f64> {
    Ok(cpu(&[pid]))
}

/// Milliseconds of CPU of this process, or of the commands that it has waited for.
pub fn usage(who: UsageWho) -> Result<f64> {
    let usage = getrusage(who)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0)
}

/// How often the threads of these processes have gone to sleep.
pub fn wakes(pids: &[u32]) -> u64 {
    let threads =
        pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task"))).flatten().flatten();
    threads.map(|thread| field(thread.path().join("status"), "voluntary_ctxt_switches:")).sum()
}

/// Bytes that a process has sent towards the disk.
pub fn written(pid: u32) -> u64 {
    field(format!("/proc/{pid}/io"), "write_bytes:")
}

pub fn descriptors(pids: &[u32]) -> usize {
    pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd"))).flatten().count()
}

fn field(file: impl AsRef<Path>, name: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap_or(0)
}
