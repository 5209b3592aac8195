//! The folder that all copies of the agent share with their test.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::Ledger;

/// The agent's `--dir`. What `spawn` and `ignore eof` leave exits once it is deleted.
#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let folder = Self(std::path::absolute(path)?);
        fs::create_dir_all(folder.sessions())
            .with_context(|| format!("cannot create {}", folder.0.display()))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What every copy has recorded so far.
    pub fn ledger(&self) -> Result<Ledger> {
        Ok(Ledger { entries: read_lines(&self.ledger_file())? })
    }

    /// Lets every `gate NAME` step pass.
    pub fn open_gate(&self, name: &str) -> Result<()> {
        Ok(fs::write(self.0.join(name), "")?)
    }

    /// Adds flags to the copies that start from now on, in place of those added before.
    pub fn set_flags(&self, flags: &[&str]) -> Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.0)?;
        append_line(file.as_file(), &flags)?;
        file.persist(self.0.join("flags.json"))?;
        Ok(())
    }

    pub fn delete_session(&self, id: &str) -> Result<()> {
        fs::remove_file(self.session_file(id)).with_context(|| format!("no session {id}"))
    }

    pub(super) fn flags(&self) -> Result<Option<Vec<String>>> {
        Ok(read_lines(&self.0.join("flags.json"))?.pop())
    }

    pub(super) fn ledger_file(&self) -> PathBuf {
        self.0.join("ledger.jsonl")
    }

    pub(super) fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    pub(super) fn session_file(&self, id: &str) -> PathBuf {
        self.sessions().join(format!("{id}.jsonl"))
    }
}

pub(super) fn open_append(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// One `write`, so that the lines of several processes never interleave.
pub(super) fn append_line(mut file: &File, value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(file.write_all(&line)?)
}

/// Reads the finished lines of a file that may be growing or not exist yet.
pub(super) fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let values: Result<_, _> = lines.map(serde_json::from_slice).collect();
    values.with_context(|| format!("{} is damaged", path.display()))
}
