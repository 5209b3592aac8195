//! A private installation of the binaries, which can be upgraded while they run.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use lanes_tests::cargo::PROGRAMS;
use tempfile::TempDir;

const AGENT: &str = "scripted-agent";

/// Two copies of one build take turns, so that an upgrade costs no copying.
pub struct Install {
    folder: TempDir,
    upgrades: AtomicUsize,
}

impl Install {
    pub fn new(built: &Path) -> Result<Self> {
        let install = Self { folder: tempfile::tempdir()?, upgrades: AtomicUsize::new(0) };
        let take = |program: &str, to: PathBuf| {
            let from = built.join(program);
            fs::copy(&from, to).with_context(|| format!("cannot copy {}", from.display()))
        };
        take(AGENT, install.path().join(AGENT))?;
        for (program, copy) in PROGRAMS.iter().flat_map(|program| [(program, 0), (program, 1)]) {
            take(program, install.copy(program, copy))?;
        }
        install.upgrade()?;
        Ok(install)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Renames another file over each program, as a package manager does.
    pub fn upgrade(&self) -> Result<()> {
        let copy = self.upgrades.fetch_add(1, Ordering::Relaxed) % 2;
        for program in PROGRAMS {
            let staged = self.path().join("staged");
            fs::hard_link(self.copy(program, copy), &staged)?;
            fs::rename(staged, self.path().join(program))?;
        }
        Ok(())
    }

    /// Whether a process runs the file that is installed now.
    pub fn is_current(&self, program: &str, pid: u32) -> Result<bool> {
        let running = fs::metadata(format!("/proc/{pid}/exe"))?;
        Ok(running.ino() == fs::metadata(self.path().join(program))?.ino())
    }

    fn copy(&self, program: &str, copy: usize) -> PathBuf {
        self.path().join(format!("{program}.{copy}"))
    }
}
