//! A guest's disks, and the qemu that runs on them. It has no network.

use std::fs::{self, File};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::image::{self, Image};
use super::shell::{PATIENCE, Shell, poll};
use crate::dist::stdout;

const PORTS: usize = 5;
const MEMORY: &str = "1G";
/// A kernel that runs at all has by then found that it has no disk.
const TRIAL: Duration = Duration::from_secs(5);

/// KVM can open and still run no kernel, as within some virtual machines, so it is tried.
pub fn accelerator(image: &Image) -> Result<&'static str> {
    let mut trial = qemu(image, "kvm");
    let mut trial = Qemu::start(trial.args(["-append", "panic=-1"]).stderr(Stdio::null()))?;
    let exit = poll(TRIAL, || Ok(trial.0.try_wait()?))?;
    Ok(if exit.is_some_and(|status| status.success()) { "kvm" } else { "tcg" })
}

fn qemu(image: &Image, accelerator: &str) -> Command {
    let mut qemu = Command::new("qemu-system-x86_64");
    qemu.args(["-nodefaults", "-no-reboot", "-nic", "none", "-display", "none", "-m", MEMORY]);
    qemu.args(["-accel", accelerator, "-kernel"]).arg(image.kernel()).stdin(Stdio::null());
    qemu
}

/// Dropping it kills qemu.
struct Qemu(Child);

impl Qemu {
    fn start(command: &mut Command) -> Result<Self> {
        lane_shared::tree::bind_to_parent(command);
        command.spawn().map(Self).context("cannot run qemu-system-x86_64")
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What lasts from one boot to the next.
pub struct Computer<'a> {
    image: &'a Image,
    accelerator: &'a str,
    folder: TempDir,
}

impl<'a> Computer<'a> {
    /// The guest finds the files of `kit` in `/kit`.
    pub fn new(image: &'a Image, kit: &Path, accelerator: &'a str) -> Result<Self> {
        // `TMPDIR` may be too deep for a socket's path.
        let folder = tempfile::Builder::new().prefix("lanes-guest-").tempdir_in("/tmp")?;
        fs::write(kit.join("boot.sh"), include_str!("boot.sh"))?;
        fs::write(kit.join("config.toml"), include_str!("config.toml"))?;
        image::file_system(kit, &folder.path().join("kit"), "512M")?;
        let mut copy = Command::new("cp");
        stdout(
            copy.args(["--sparse=always", "--reflink=auto"]).arg(image.disk()).arg(folder.path()),
        )?;
        Ok(Self { image, accelerator, folder })
    }

    pub fn boot(&self) -> Result<Machine> {
        let mut qemu = qemu(self.image, self.accelerator);
        qemu.current_dir(&self.folder).arg("-initrd").arg(self.image.initrd());
        // On one emulated processor, those who wait for evicted code starve a hog short of its end.
        qemu.args(["-smp", "2"]);
        qemu.args(["-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off"]);
        qemu.args(["-chardev", "file,id=console,path=console,append=on"]);
        qemu.args(["-serial", "chardev:console", "-device", "virtio-serial"]);
        // What the guest has flushed has left qemu. The host's own disk need not have it.
        qemu.args(["-drive", "file=disk,format=raw,if=virtio,cache=unsafe"]);
        qemu.args(["-drive", "file=kit,format=raw,if=virtio,cache=unsafe"]);
        for port in 0..PORTS {
            qemu.args(["-chardev", &format!("socket,id=port{port},path=ports")]);
            qemu.args(["-device", &format!("virtserialport,chardev=port{port},name=port{port}")]);
        }
        let socket = self.folder.path().join("ports");
        let _ = fs::remove_file(&socket);
        let listener = UnixListener::bind(socket)?;
        listener.set_nonblocking(true)?;
        let qemu = Qemu::start(qemu.stderr(File::create(self.folder.path().join("qemu.log"))?))?;
        let accept = |_| {
            let port = poll(PATIENCE, || Ok(listener.accept().ok()))?;
            Ok(port.context("qemu did not start; see qemu.log")?.0)
        };
        Ok(Machine { qemu, ports: (0..PORTS).map(accept).collect::<Result<_>>()? })
    }

    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}

/// One boot. Dropping it cuts the power, and what the guest has not synced is lost.
pub struct Machine {
    qemu: Qemu,
    ports: Vec<UnixStream>,
}

impl Machine {
    /// A shell of root's, in no login session. The first one waits for the boot.
    pub fn shell(&mut self) -> Result<Shell> {
        Shell::on(self.ports.pop().context("the guest has no port left")?)
    }

    pub fn login(&mut self, user: &str) -> Result<Shell> {
        let mut shell = self.shell()?;
        shell.log_in(user)?;
        Ok(shell)
    }

    /// Shuts down in order, as for a reboot.
    pub fn shut_down(mut self, root: &mut Shell) -> Result<()> {
        // The shell may not live to answer.
        let _ = root.run("systemctl reboot");
        let exit = poll(PATIENCE, || Ok(self.qemu.0.try_wait()?))?;
        exit.map(drop).context("the guest did not shut down")
    }
}
