//! A private installation of the programs, which a test may replace or remove while they run.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::cargo::PROGRAMS;

pub struct Installation(TempDir);

impl Installation {
    /// With the programs of Lanes that are in the folder `build`, and the scripted agent of another.
    pub fn of(build: &Path, agent: &Path) -> Result<Self> {
        let installation = Self(tempfile::tempdir()?);
        installation.put(agent, "scripted-agent")?;
        installation.install(build)?;
        Ok(installation)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Renames the programs of another build over these, as a package manager does.
    pub fn install(&self, build: &Path) -> Result<()> {
        ensure!(build.join("lanes").exists(), "there is no `lanes` in {}", build.display());
        // An earlier release has fewer.
        for program in PROGRAMS.iter().filter(|program| build.join(program).exists()) {
            self.put(build, program)?;
        }
        Ok(())
    }

    /// Whether a process runs the file that is installed now. Linux only.
    pub fn is_current(&self, program: &str, pid: u32) -> Result<bool> {
        let running = fs::metadata(format!("/proc/{pid}/exe"))?;
        Ok(running.ino() == fs::metadata(self.path().join(program))?.ino())
    }

    fn put(&self, build: &Path, program: &str) -> Result<()> {
        let source = build.join(program).canonicalize()?;
        let staged = self.path().join("staged");
        if fs::hard_link(&source, &staged).is_err() {
            // A file that this process had open for writing may be busy while another thread forks.
            let copied = Command::new("cp").arg(&source).arg(&staged).status()?;
            ensure!(copied.success(), "cannot copy {}", source.display());
        }
        fs::rename(&staged, self.path().join(program))?;
        // A rename over another link to the same file leaves both.
        let _ = fs::remove_file(staged);
        Ok(())
    }
}
