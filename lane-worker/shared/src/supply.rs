//! How much memory and disk the machine has left.

use std::fs;
use std::path::Path;

use crate::cgroup::{Cgroup, field};

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Supply {
    pub free: u64,
    pub total: u64,
}

/// What can be had without swapping, within the limits of this process's cgroups.
pub fn memory() -> Option<Supply> {
    Some(within(machine_memory()?, &Cgroup::around()))
}

fn within(machine: Supply, groups: &[Cgroup]) -> Supply {
    let limited = groups.iter().filter_map(|group| {
        let total = group.limit().filter(|&limit| limit < machine.total)?;
        let (charged, cached) = group.charge()?;
        Some(Supply { free: total.saturating_sub(charged - cached), total })
    });
    limited.fold(machine, |least, next| Supply {
        free: least.free.min(next.free),
        total: least.total.min(next.total),
    })
}

#[cfg(target_os = "linux")]
fn machine_memory() -> Option<Supply> {
    let table = fs::read_to_string("/proc/meminfo").ok()?;
    let bytes = |key| Some(field(&table, key)? << 10);
    Some(Supply { free: bytes("MemAvailable:")?, total: bytes("MemTotal:")? })
}

#[cfg(target_os = "macos")]
fn machine_memory() -> Option<Supply> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.total_memory();
    (total > 0).then(|| Supply { free: total.saturating_sub(system.used_memory()), total })
}

/// Of the file system that holds this path. Some, such as those over a network, tell no size.
// The counts are narrower on macOS.
#[allow(clippy::useless_conversion)]
pub fn disk(path: &Path) -> Option<Supply> {
    let disk = nix::sys::statvfs::statvfs(path).ok()?;
    let bytes = |blocks| u64::from(blocks).saturating_mul(disk.fragment_size());
    (disk.blocks() > 0)
        .then(|| Supply { free: bytes(disk.blocks_available()), total: bytes(disk.blocks()) })
}

/// How many processes Linux has killed for lack of memory since it started.
pub fn kernel_kills() -> u64 {
    field(&fs::read_to_string("/proc/vmstat").unwrap_or_default(), "oom_kill").unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: Supply = Supply { free: 9000, total: 10_000 };

    fn supply(list: &str, files: &[(&str, &str)]) -> Supply {
        let mount = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = mount.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        within(MACHINE, &Cgroup::listed(list, mount.path()))
    }

    #[test]
    fn the_tightest_cgroup_counts_and_its_cache_is_free() {
        let files = [
            ("user/app/memory.max", "max\n"),
            ("user/app/memory.current", "100\n"),
            ("user/memory.max", "4000\n"),
            ("user/memory.high", "3000\n"),
            ("user/memory.current", "2900\n"),
            ("user/memory.stat", "anon 900\nfile 2000\ninactive_file 1500\nactive_file 400\n"),
        ];
        assert_eq!(supply("0::/user/app\n", &files), Supply { free: 2000, total: 3000 });
        assert_eq!(supply("0::/other\n", &files), MACHINE);
        assert_eq!(supply("", &files), MACHINE);
    }

    #[test]
    fn a_container_of_the_first_version_has_its_limit_at_the_top() {
        let files = [
            ("memory/memory.limit_in_bytes", "2000\n"),
            ("memory/memory.usage_in_bytes", "1500\n"),
            ("memory/memory.stat", "inactive_file 7\ntotal_inactive_file 500\n"),
        ];
        let list = "4:memory:/docker/1f\n0::/\n";
        assert_eq!(supply(list, &files), Supply { free: 1000, total: 2000 });
    }
}
