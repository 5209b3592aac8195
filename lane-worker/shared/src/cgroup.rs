//! Reads Linux's control groups, and changes none. Elsewhere there are none to find.

use std::fs;
use std::path::{Path, PathBuf};

const MOUNT: &str = "/sys/fs/cgroup";

/// Its folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    /// Those that may limit this process's memory: its own, and then each above it.
    pub fn around() -> Vec<Self> {
        Self::listed(&fs::read_to_string("/proc/self/cgroup").unwrap_or_default(), Path::new(MOUNT))
    }

    /// Where the first version has the memory controller, the second does not.
    pub(crate) fn listed(list: &str, mount: &Path) -> Vec<Self> {
        let first = list.lines().find_map(|line| line.split_once(":memory:/"));
        let first = first.map(|(_, path)| (mount.join("memory"), path));
        let second = || Some((mount.into(), list.lines().find_map(|it| it.strip_prefix("0::/"))?));
        let Some((top, path)) = first.or_else(second) else { return Vec::new() };
        Path::new(path).ancestors().map(|level| Self(top.join(level))).collect()
    }

    /// The most that it may hold before it is throttled or something in it is killed.
    pub fn limit(&self) -> Option<u64> {
        let files = ["memory.max", "memory.high", "memory.limit_in_bytes"];
        files.into_iter().filter_map(|file| self.number(file)).min()
    }

    /// What it is charged with, and how much of that the kernel could drop.
    pub fn charge(&self) -> Option<(u64, u64)> {
        let (charged, caches) = match self.number("memory.current") {
            Some(charged) => (charged, &["active_file", "inactive_file", "slab_reclaimable"][..]),
            None => {
                let caches = &["total_active_file", "total_inactive_file"][..];
                (self.number("memory.usage_in_bytes")?, caches)
            }
        };
        let stat = self.text("memory.stat");
        Some((charged, caches.iter().filter_map(|key| field(&stat, key)).sum::<u64>().min(charged)))
    }

    /// Nothing for a file that is missing, or says `max`.
    pub fn number(&self, file: &str) -> Option<u64> {
        self.text(file).trim().parse().ok()
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap_or_default()
    }
}

/// The number after a key, in the kernel's tables of one a line.
pub fn field(table: &str, key: &str) -> Option<u64> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut words| (words.next()? == key).then(|| words.next()?.parse().ok())?)
}
