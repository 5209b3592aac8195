//! Installs outside programs into one cache folder.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io, iter};

use anyhow::{Context, Result, ensure};

use super::{Harness, Recipe, Registry};

/// A program that is taken from `PATH` if its version will do, else from conda-forge.
struct Program {
    name: &'static str,
    version_flag: &'static str,
    versions: Range<(u32, u32)>,
    conda: &'static str,
    advice: &'static str,
}

const NODE: Program = Program {
    name: "node",
    version_flag: "--version",
    versions: (22, 19)..(u32::MAX, 0),
    conda: "nodejs>=22.19,<23",
    advice: "Node.js 22.19 or later, with npm",
};

const PYTHON: Program = Program {
    name: "python3",
    version_flag: "--version",
    versions: (3, 12)..(3, 14),
    conda: "python=3.12",
    advice: "Python 3.12 or 3.13, with venv",
};

const GRPCURL: Program = Program {
    name: "grpcurl",
    version_flag: "-version",
    versions: (1, 9)..(u32::MAX, 0),
    conda: "grpcurl>=1.9",
    advice: "grpcurl 1.9 or later",
};

/// The cache: `$LANES_TOOLS`, or `target/tools`. Asking for what is there already costs no network.
pub struct Tools(PathBuf);

impl Tools {
    pub fn locate() -> Self {
        // From the workspace, because xtask and the tests have different working directories.
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
        Self(workspace.join(env::var_os("LANES_TOOLS").unwrap_or("target/tools".into())))
    }

    /// Node.js itself, and not a version manager's shim, which would need its user's environment.
    pub fn node(&self) -> Result<PathBuf> {
        let output =
            Command::new(self.program(&NODE)?).args(["-p", "process.execPath"]).output()?;
        Ok(String::from_utf8(output.stdout)?.trim_end().into())
    }

    pub fn grpcurl(&self) -> Result<PathBuf> {
        self.program(&GRPCURL)
    }

    /// The script that [`Self::node`] runs as the TypeScript compiler.
    pub fn tsc(&self) -> Result<PathBuf> {
        Ok(self.npm("typescript", &["typescript@5.9.3"])?.join("node_modules/.bin/tsc"))
    }

    /// The `node_modules` that holds Playwright, which drives a browser but brings none, and the
    /// accessibility checker.
    pub fn playwright(&self) -> Result<PathBuf> {
        let packages = ["playwright-core@1.64.1", "axe-core@4.14.1", "@types/node@22.19.1"];
        Ok(self.npm("playwright", &packages)?.join("node_modules"))
    }

    /// The script that [`Self::node`] runs as acpx.
    pub fn acpx(&self) -> Result<PathBuf> {
        Ok(self.npm("acpx", &["acpx@0.19.1"])?.join("node_modules/acpx/dist/cli.js"))
    }

    pub fn acp_cli(&self) -> Result<PathBuf> {
        let packages = ["acp-cli@0.3.1"];
        let folder = self.once("acp-cli", &packages, |folder| {
            let flags = ["install", "--locked", "--root"];
            run(Command::new("cargo").args(flags).arg(folder).args(packages))
        })?;
        Ok(folder.join("bin/acp-cli"))
    }

    /// The `node_modules` that holds ACP's TypeScript SDK, with its schema, and a validator.
    pub fn acp_sdk(&self) -> Result<PathBuf> {
        let packages = ["@agentclientprotocol/sdk@2.14.0", "ajv@8.21.0", "@types/node@22.19.1"];
        Ok(self.npm("acp-sdk", &packages)?.join("node_modules"))
    }

    /// The virtual environment that `examples/python` asks for.
    pub fn python_client(&self) -> Result<PathBuf> {
        let requirements = include_str!("../../../examples/python/requirements.txt");
        self.pip("python-client", &Vec::from_iter(requirements.lines()))
    }

    pub fn chromium(&self) -> Result<PathBuf> {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let found = names.into_iter().find_map(|name| which::which(name).ok());
        found.context("put Chromium on PATH, for example with `apt-get install chromium`")
    }

    pub fn firefox(&self) -> Result<PathBuf> {
        let found = ["firefox-esr", "firefox"].into_iter().find_map(|name| which::which(name).ok());
        found.context("put Firefox on PATH, for example with `apt-get install firefox-esr`")
    }

    pub fn install(&self, harness: Harness) -> Result<()> {
        // Every scratch home links it, and is made where nothing can be downloaded.
        self.node()?;
        let Recipe { name, registry, packages, .. } = harness.recipe();
        match registry {
            Registry::PyPi => self.pip(name, packages),
            Registry::Npm => self.npm(name, packages),
        }
        .map(drop)
    }

    /// The folder of a harness that [`Self::install`] has installed.
    pub fn installed(&self, harness: Harness) -> Result<PathBuf> {
        let (name, folder) = (harness.name(), self.0.join(harness.name()));
        ensure!(
            holds(&folder, harness.recipe().packages),
            "{name} is not installed in {}: run `cargo xtask install {name}`",
            self.0.display()
        );
        Ok(folder)
    }

    /// Installs npm packages, without their install scripts, and gives their folder.
    pub fn npm(&self, name: &str, packages: &[&str]) -> Result<PathBuf> {
        self.once(name, packages, |folder| {
            let beside_node = self.node()?.with_file_name("");
            let path = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths(iter::once(beside_node).chain(env::split_paths(&path)))?;
            let flags = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
            run(Command::new("npm").env("PATH", path).args(flags).arg(folder).args(packages))
        })
    }

    /// Installs PyPI packages into a virtual environment, and gives its folder.
    pub fn pip(&self, name: &str, packages: &[&str]) -> Result<PathBuf> {
        self.once(name, packages, |folder| {
            run(Command::new(self.program(&PYTHON)?).args(["-m", "venv"]).arg(folder))?;
            run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages))
        })
    }

    fn program(&self, program: &Program) -> Result<PathBuf> {
        if let Ok(found) = which::which(program.name)
            && version(&found, program.version_flag).is_some_and(|v| program.versions.contains(&v))
        {
            return Ok(found);
        }
        let folder = self.once(program.name, &[program.conda], |folder| {
            let micromamba = which::which("micromamba").ok().with_context(|| {
                format!("put {} on PATH, or micromamba to have it installed", program.advice)
            })?;
            let flags = ["create", "-y", "-q", "--override-channels", "-c", "conda-forge", "-p"];
            run(Command::new(micromamba).args(flags).arg(folder).arg(program.conda))
        })?;
        Ok(folder.join("bin").join(program.name))
    }

    /// Runs `install` unless the folder `name` holds these packages; a second caller waits.
    pub fn once(
        &self,
        name: &str,
        packages: &[&str],
        install: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.0.join(name);
        fs::create_dir_all(&self.0)
            .with_context(|| format!("cannot create {}", self.0.display()))?;
        let lock = File::create(folder.with_extension("lock"))?;
        lock.lock()?;
        if !holds(&folder, packages) {
            let wanted = packages.join(" ");
            eprintln!("Installing {wanted} into {}", folder.display());
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            install(&folder).with_context(|| format!("cannot install {wanted}"))?;
            fs::write(folder.join(RECEIPT), wanted)?;
        }
        Ok(folder)
    }
}

/// Written last, so that an install that was cut short is done again.
const RECEIPT: &str = ".installed";

fn holds(folder: &Path, packages: &[&str]) -> bool {
    fs::read_to_string(folder.join(RECEIPT)).is_ok_and(|receipt| receipt == packages.join(" "))
}

/// The first two numbers that the program prints.
fn version(program: &Path, flag: &str) -> Option<(u32, u32)> {
    let output = Command::new(program).arg(flag).output().ok()?;
    let text = String::from_utf8([output.stdout, output.stderr].concat()).ok()?;
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
    numbers.next().zip(numbers.next())
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status();
    let status = status.with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
