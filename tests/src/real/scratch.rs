//! A throwaway `HOME` and the whole environment in which real harnesses run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Harness, Permissions, Tools, namespace};

/// The processor, as npm packages name it.
const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };

pub struct ScratchHome {
    pub home: PathBuf,
    /// The only folder on `PATH`.
    pub bin: PathBuf,
    /// Complete: clear the environment before applying it.
    pub env: BTreeMap<OsString, OsString>,
}

impl ScratchHome {
    /// Sets up installed `harnesses` in the empty folder `root`, to use the model at `url`.
    pub fn create(
        root: &Path,
        harnesses: &[Harness],
        url: &str,
        permissions: Permissions,
    ) -> Result<Self> {
        namespace::require()?;
        // Side by side, to keep `HOME` out of `TMPDIR`.
        let [home, bin, tmp] = ["home", "bin", "tmp"].map(|name| root.join(name));
        for folder in [&home, &bin, &tmp] {
            fs::create_dir_all(folder)?;
        }
        let env = [
            ("HOME", home.as_os_str()),
            ("PATH", bin.as_os_str()),
            ("TMPDIR", tmp.as_os_str()),
            ("SHELL", "/bin/bash".as_ref()),
            ("LANG", "C.UTF-8".as_ref()),
            ("npm_config_offline", "true".as_ref()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let mut scratch = Self { home, bin, env };

        let tools = Tools::locate();
        crate::system::link_programs(&scratch.bin)?;
        scratch.link(&tools.node()?)?;
        for &harness in harnesses {
            let installed = tools.installed(harness)?;
            for program in harness.recipe().programs {
                scratch.link(&installed.join(program.replace("ARCH", ARCH)))?;
            }
            let recipe = (harness.recipe().set_up)(url, permissions);
            for (file, content) in recipe.files {
                let file = scratch.home.join(file);
                fs::create_dir_all(file.parent().unwrap_or(&scratch.home))?;
                fs::write(file, content)?;
            }
            scratch.env.extend(recipe.env.into_iter().map(|(name, v)| (name.into(), v.into())));
        }
        Ok(scratch)
    }

    /// Puts a program on `PATH`.
    pub fn link(&self, program: &Path) -> Result<()> {
        let name = program.file_name().context("a program has a name")?;
        symlink(program, self.bin.join(name))
            .with_context(|| format!("cannot link {}", program.display()))
    }

    /// A command with this environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.home);
        command
    }
}
