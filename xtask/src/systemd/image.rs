//! The guest's system, which is made once and never written to.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lanes_tests::real::Tools;
use nix::unistd::geteuid;

use crate::dist::stdout;

const SUITE: &str = "bookworm";
const PACKAGES: [&str; 14] = [
    "linux-image-cloud-amd64",
    "systemd",
    "systemd-sysv",
    "systemd-oomd",
    "dbus",
    "dbus-user-session",
    "libpam-systemd",
    "polkitd",
    "udev",
    "procps",
    "git",
    "curl",
    "sqlite3",
    "libeatmydata1",
];

/// All else that the guest does comes from its second disk. Each write to that is synced, and being
/// another file system, it takes none of the first one's along.
const UNIT: &str = "[Unit]
After=systemd-user-sessions.service systemd-logind.service
[Service]
OOMPolicy=continue
ExecStart=/bin/sh -c 'mount -o sync /dev/vdb /kit && exec bash /kit/boot.sh'
StandardOutput=journal+console
";

pub struct Image(PathBuf);

impl Image {
    pub fn cached() -> Result<Self> {
        Tools::locate().once(&format!("debian-{SUITE}"), &PACKAGES, make).map(Self)
    }

    pub fn disk(&self) -> PathBuf {
        self.0.join("disk")
    }

    pub fn kernel(&self) -> PathBuf {
        self.0.join("vmlinuz")
    }

    pub fn initrd(&self) -> PathBuf {
        self.0.join("initrd.img")
    }
}

fn make(folder: &Path) -> Result<()> {
    ensure!(geteuid().is_root(), "debootstrap needs root; later runs need only read its result");
    let root = folder.join("root");
    fs::create_dir_all(&root)?;
    // What it mounts then goes with it, however it ends.
    let mut debootstrap = Command::new("unshare");
    debootstrap.args(["--mount", "debootstrap", "--variant=minbase"]);
    stdout(debootstrap.arg(format!("--include={}", PACKAGES.join(","))).arg(SUITE).arg(&root))?;

    fs::remove_dir_all(root.join("var/cache/apt"))?;
    fs::create_dir(root.join("kit"))?;
    fs::write(root.join("etc/hostname"), "guest\n")?;
    fs::write(root.join("etc/resolv.conf"), "")?;
    let units = root.join("etc/systemd/system");
    fs::write(units.join("kit.service"), UNIT)?;
    symlink("../kit.service", units.join("multi-user.target.wants/kit.service"))?;
    for name in ["vmlinuz", "initrd.img"] {
        fs::copy(root.join(name), folder.join(name)).with_context(|| format!("no {name}"))?;
    }
    file_system(&root, &folder.join("disk"), "3G")?;
    Ok(fs::remove_dir_all(root)?)
}

/// Makes an ext4 image of a folder, with no mount.
pub fn file_system(folder: &Path, image: &Path, size: &str) -> Result<()> {
    let mut mke2fs = Command::new("/sbin/mke2fs");
    mke2fs.args(["-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d"]);
    stdout(mke2fs.args([folder, image]).arg(size)).map(drop)
}
