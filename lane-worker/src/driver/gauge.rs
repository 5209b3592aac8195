//! Measures the lane: through its own cgroup if it has one, and else process by process.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use lane_shared::cgroup::{Cgroup, field};
use lane_shared::supply;
use lane_shared::tree::{self, Process, Signal};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::machine::{Kill, Member, Reading};

/// While the figure stays near the last, counting pages takes at most one part in this many of the time.
const THRIFT: u32 = 200;
/// A change of less than this and an eighth is not worth counting them.
const SMALL_CHANGE: u64 = 4 << 20;

pub struct Gauge {
    /// As last seen.
    processes: Vec<Process>,
    scope: Option<Scope>,
    count: Count,
    kernel_kills: u64,
}

/// A cgroup that holds the adapter and its tools and nothing else, with its figures at the last reading.
struct Scope {
    cgroup: Cgroup,
    peak: u64,
    cached: u64,
    kills: u64,
    /// How often it had met its own limit, by the last kill.
    limits_met: u64,
}

/// The last time that pages were counted, each shared one in equal parts.
struct Count {
    /// Each process's resident size then, and what it held.
    sizes: HashMap<u32, (u64, u64)>,
    cpu_time: Duration,
    stale_at: Instant,
}

impl Gauge {
    pub fn new() -> Self {
        let count = Count::of(&[], Duration::ZERO);
        let kernel_kills = supply::kernel_kills();
        Self { processes: Vec::new(), scope: None, count, kernel_kills }
    }

    /// From now on it goes by the lane's own cgroup, if that counts memory.
    pub fn use_scope(&mut self, cgroup: Cgroup) {
        let scope = Scope { cgroup, peak: 0, cached: 0, kills: 0, limits_met: 0 };
        self.scope = scope.cgroup.number("memory.current").map(|_| scope);
    }

    /// A reading past `bound` is never an estimate.
    pub fn read(&mut self, bound: u64) -> Reading {
        // A victim must go missing in the very reading that tells of its kill.
        self.processes = tree::descendants();
        let kill = match &mut self.scope {
            Some(scope) => scope.kill(),
            None => self.kill_anywhere(),
        };
        if kill.is_some() {
            self.processes = tree::descendants();
        }
        let cpu_time = reaped_cpu_time() + self.processes.iter().map(|it| it.cpu_time).sum();
        self.processes.retain(|process| !process.is_dying);
        let whole = self.scope.as_mut().and_then(Scope::read);
        if whole.is_none() && self.count.is_outdated(&self.processes, cpu_time, bound) {
            self.count = Count::of(&self.processes, cpu_time);
        }
        let member = |process: &Process| Member {
            pid: process.pid,
            name: process.name.clone(),
            memory: self.count.estimate(process),
        };
        let mut members: Vec<_> = self.processes.iter().map(member).collect();
        members.sort_by_key(|member| Reverse(member.memory));
        let memory = members.iter().map(|member| member.memory).sum();
        let cpu_time = cpu_time.as_millis() as u64;
        let summed = Reading { memory, peak: memory, cpu_time, ..Reading::default() };
        Reading { members, kill, ..whole.unwrap_or(summed) }
    }

    pub fn processes(&self) -> &[Process] {
        &self.processes
    }

    pub fn kill(&self, pids: &[u32]) {
        let chosen = self.processes.iter().filter(|process| pids.contains(&process.pid));
        chosen.for_each(|process| process.signal(Signal::Kill));
    }

    fn kill_anywhere(&mut self) -> Option<Kill> {
        let before = std::mem::replace(&mut self.kernel_kills, supply::kernel_kills());
        (self.kernel_kills > before)
            .then(|| Kill::Anywhere { total: supply::memory().map_or(0, |memory| memory.total) })
    }
}

impl Scope {
    fn kill(&mut self) -> Option<Kill> {
        // The bound is on the level above, and only there is it counted when it is met.
        let events = self.cgroup.text("../memory.events");
        let [kills, limits_met] = ["oom_kill", "oom"].map(|key| field(&events, key).unwrap_or(0));
        (kills > std::mem::replace(&mut self.kills, kills)).then(|| {
            let is_own = limits_met > std::mem::replace(&mut self.limits_met, limits_met);
            if is_own { Kill::AtBound } else { Kill::InLane }
        })
    }

    fn read(&mut self) -> Option<Reading> {
        let (charged, cached) = self.cgroup.charge()?;
        let memory = charged - cached + self.cgroup.number("memory.swap.current").unwrap_or(0);
        // A new record was set between two readings. It includes the cache of that moment.
        let peak = self.cgroup.number("memory.peak").unwrap_or(0);
        let spike = if peak > self.peak { peak.saturating_sub(cached.max(self.cached)) } else { 0 };
        (self.peak, self.cached) = (peak, cached);
        let cpu_time = field(&self.cgroup.text("cpu.stat"), "usage_usec")? / 1000;
        Some(Reading { memory, peak: memory.max(spike), cpu_time, ..Reading::default() })
    }
}

impl Count {
    fn of(processes: &[Process], cpu_time: Duration) -> Self {
        let start = Instant::now();
        let among_forks = processes.iter().any(|process| process.is_fork);
        let size = |&Process { pid, resident, .. }: &Process| {
            // One that has ended meanwhile holds nothing, and one that refuses is taken at its size.
            let unread = || if tree::is_alive(pid) { resident } else { 0 };
            (pid, (resident, tree::held_memory(pid, among_forks).unwrap_or_else(unread)))
        };
        let sizes = processes.iter().map(size).collect();
        Self { sizes, cpu_time, stale_at: start + start.elapsed() * THRIFT }
    }

    fn estimate(&self, process: &Process) -> u64 {
        let (resident, held) = self.sizes.get(&process.pid).copied().unwrap_or_default();
        (held + process.resident).saturating_sub(resident)
    }

    fn is_outdated(&self, processes: &[Process], cpu_time: Duration, bound: u64) -> bool {
        let counted: u64 = self.sizes.values().map(|(_, held)| held).sum();
        let estimate: u64 = processes.iter().map(|process| self.estimate(process)).sum();
        self.sizes.is_empty()
            || (1..estimate).contains(&bound)
            || estimate.abs_diff(counted) > SMALL_CHANGE + counted / 8
            // A write to a shared page copies it, and changes no resident size.
            || (cpu_time != self.cpu_time && Instant::now() >= self.stale_at)
    }
}

/// Of the orphans that the worker has waited for.
fn reaped_cpu_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN);
    let millis = usage.map_or(0, |it| (it.user_time() + it.system_time()).num_milliseconds());
    Duration::from_millis(millis as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_tells_of_spikes_without_its_cache_and_of_each_kill_once() {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            std::fs::write(folder.path().join("agent").join(file), text).unwrap()
        };
        let cgroup = Cgroup(folder.path().join("agent"));
        std::fs::create_dir(&cgroup.0).unwrap();
        let mut scope = Scope { cgroup, peak: 0, cached: 0, kills: 0, limits_met: 0 };
        write("memory.current", "500\n");
        write("memory.peak", "900\n");
        write("memory.stat", "anon 200\ninactive_file 300\n");
        write("cpu.stat", "usage_usec 7000\n");
        let figures = |it: Reading| (it.memory, it.peak, it.cpu_time);
        assert_eq!(scope.read().map(figures), Some((200, 600, 7)));
        assert_eq!(scope.read().map(figures), Some((200, 200, 7)));

        write("../memory.events", "oom 0\noom_kill 1\noom_group_kill 0\n");
        assert_eq!([scope.kill(), scope.kill()], [Some(Kill::InLane), None]);
        write("../memory.events", "oom 1\noom_kill 2\n");
        assert_eq!([scope.kill(), scope.kill()], [Some(Kill::AtBound), None]);
    }
}
