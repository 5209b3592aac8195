//! A private installation of the binaries, which can be upgraded again and again while they run.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use lanes_tests::cargo::PROGRAMS;
use lanes_tests::home::Installation;
use tempfile::TempDir;

/// Two copies of one build take turns, so that an upgrade costs no copying.
pub struct Install {
    pub installation: Installation,
    copies: [TempDir; 2],
    upgrades: AtomicUsize,
}

impl Install {
    pub fn new(built: &Path) -> Result<Self> {
        let copies = [copy(built)?, copy(built)?];
        let installation = Installation::of(copies[0].path(), built)?;
        Ok(Self { installation, copies, upgrades: AtomicUsize::new(0) })
    }

    pub fn upgrade(&self) -> Result<()> {
        let earlier = self.upgrades.fetch_add(1, Ordering::Relaxed);
        self.installation.install(self.copies[(earlier + 1) % 2].path())
    }
}

fn copy(built: &Path) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    for program in PROGRAMS {
        let source = built.join(program);
        fs::copy(&source, folder.path().join(program))
            .with_context(|| format!("cannot copy {}", source.display()))?;
    }
    Ok(folder)
}
