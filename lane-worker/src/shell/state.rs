//! A shell session is a file that holds its working directory.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lane_shared::folder::make_private;
use tempfile::NamedTempFile;

#[derive(Clone)]
pub struct Session {
    pub id: String,
    folder: PathBuf,
    /// Where it began.
    home: PathBuf,
}

impl Session {
    pub fn create(folder: &Path, home: PathBuf) -> Result<Self> {
        make_private(folder)?;
        let id = format!("shell-{:016x}", fastrand::u64(..));
        let session = Self { id, folder: folder.into(), home };
        session.move_to(&session.home)?;
        Ok(session)
    }

    pub fn load(folder: &Path, id: &str, home: PathBuf) -> Result<Self> {
        let well_formed = id.strip_prefix("shell-").is_some_and(|rest| !rest.contains('/'));
        ensure!(well_formed && folder.join(id).is_file(), "There is no session {id}");
        Ok(Self { id: id.into(), folder: folder.into(), home })
    }

    /// A command is never run somewhere else than its author expects.
    pub fn directory(&self) -> Result<PathBuf> {
        let bytes = fs::read(self.folder.join(&self.id)).context("The session cannot be read")?;
        let directory = PathBuf::from(OsString::from_vec(bytes));
        if !directory.is_dir() {
            self.move_to(&self.home)?;
            let gone = directory.display();
            let home = self.home.display();
            bail!("The directory {gone} is gone, so nothing ran; the next command runs in {home}");
        }
        Ok(directory)
    }

    pub fn move_to(&self, directory: &Path) -> Result<()> {
        let file = self.scratch_file()?;
        fs::write(&file, directory.as_os_str().as_bytes())
            .context("The session cannot be saved")?;
        file.persist(self.folder.join(&self.id))?;
        Ok(())
    }

    pub fn scratch_file(&self) -> Result<NamedTempFile> {
        NamedTempFile::new_in(&self.folder).context("The session's folder takes no files")
    }
}
