//! `cargo xtask dist`

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lanes_tests::cargo::{self, PROGRAMS};
use lanes_tests::home::{BINARIES, Home, Setup};

/// Files under `share`, each with the `lanes` command that prints it.
const GENERATED: [(&str, &[&str]); 4] = [
    ("man/man1/lanes.1", &["man"]),
    ("bash-completion/completions/lanes", &["completions", "bash"]),
    ("zsh/site-functions/_lanes", &["completions", "zsh"]),
    ("fish/vendor_completions.d/lanes.fish", &["completions", "fish"]),
];

/// Build a release archive in target/dist, and run a task with what it holds
#[derive(clap::Args)]
pub struct Dist {
    /// Pack the debug build, which is quicker
    #[arg(long)]
    debug: bool,
}

impl Dist {
    pub fn run(self) -> Result<()> {
        let built = if self.debug { BINARIES.clone() } else { crate::release::build()? };
        let archive = pack(&built, &cargo::target_folder()?.join("dist"))?;
        try_out(&archive)?;
        println!("{}", archive.display());
        Ok(())
    }
}

/// Writes the archive of the programs in `built` into `folder`, and gives its path.
pub fn pack(built: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("lanes-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let stage = tempfile::tempdir()?;
    lay_out(built, &stage.path().join(&name))?;
    fs::create_dir_all(folder)?;
    let archive = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--numeric-owner", "-czf"]).arg(&archive);
    stdout(tar.arg("-C").arg(stage.path()).arg(&name))?;
    Ok(archive)
}

/// As under a prefix such as `~/.local`.
fn lay_out(built: &Path, prefix: &Path) -> Result<()> {
    let place = |name: &str| {
        let path = prefix.join(name);
        fs::create_dir_all(path.with_file_name("")).map(|()| path)
    };
    for program in PROGRAMS {
        fs::copy(built.join(program), place(&format!("bin/{program}"))?)?;
    }
    for (name, args) in GENERATED {
        let text = stdout(Command::new(built.join("lanes")).args(args))?;
        fs::write(place(&format!("share/{name}"))?, text)?;
    }
    Ok(fs::write(place("share/doc/lanes/LICENSE")?, include_str!("../../LICENSE"))?)
}

fn try_out(archive: &Path) -> Result<()> {
    let prefix = tempfile::tempdir()?;
    let mut tar = Command::new("tar");
    stdout(tar.args(["--strip-components=1", "-xzf"]).arg(archive).arg("-C").arg(prefix.path()))?;
    let home = Home::with(Setup { binaries: Some(prefix.path().join("bin")), ..Setup::default() });
    let said = home.ok(&["run", "-q", "-a", "shell", "echo $((6 * 7))"]);
    ensure!(said.contains("42"), "the archive's `lanes` ran a task that said {said:?}");
    Ok(())
}

pub fn stdout(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(output.stdout)
}
