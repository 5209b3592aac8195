//! Where the scheduler and a worker find each other's files.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// What lasts as long as one worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneFolder(pub PathBuf);

impl LaneFolder {
    /// Locked for as long as the worker lives.
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("sock")
    }

    /// Random bytes that go into the lane's mark.
    pub fn salt(&self) -> PathBuf {
        self.0.join("salt")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }
}

/// What lasts as long as a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskFolder(pub PathBuf);

impl TaskFolder {
    /// A `lanes.v1.ListSessionsResponse`, from a lane that was launched to list sessions.
    pub fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    /// The running cost of the task's session.
    pub fn cost(&self) -> PathBuf {
        self.0.join("cost")
    }

    /// Holds the copies of attachments that went to the agent as links.
    pub fn attachments(&self) -> PathBuf {
        self.0.join("attachments")
    }

    /// Holds the segments of one turn's transcript.
    pub fn turn(&self, seq: u32) -> PathBuf {
        self.0.join("turns").join(seq.to_string())
    }
}

/// Whether `path` has stopped leading to a file that is held open: it was deleted, moved or
/// replaced. Not being able to tell is no such proof.
pub fn has_left(held: &File, path: &Path) -> bool {
    match (held.metadata(), path.metadata()) {
        (Ok(held), Ok(found)) => held.dev() != found.dev() || held.ino() != found.ino(),
        (_, Err(error)) => {
            matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        }
        (Err(_), Ok(_)) => false,
    }
}

/// Makes a folder and those above it, owner-only where they are new.
pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Opens a file to append to, making it owner-only if it is new.
pub fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

/// Leaves in `bytes` whatever the disk did not take, so that a retry goes on from there.
pub(crate) fn drain_into(file: &mut File, bytes: &mut Vec<u8>) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => drop(bytes.drain(..written)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
