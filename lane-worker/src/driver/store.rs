//! The worker's files, written in the order that readers rely on.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;

use lanes_proto::v1::{ListSessionsResponse, Session};
use prost::Message;

use lane_shared::folder::TaskFolder;
use lane_shared::{journal, transcript};

pub struct Store {
    pub journal: journal::Writer,
    /// From the launch on.
    pub transcript: Option<transcript::Writer>,
    pub task: Option<TaskFolder>,
    /// The turn whose end is about to be journalled.
    pub ending: Option<u32>,
}

impl Store {
    pub fn open_task(&mut self, task: TaskFolder) {
        self.transcript = Some(transcript::Writer::new(task.clone()));
        self.task = Some(task);
    }

    /// Whoever reads `ended` must find the whole transcript, even after a power cut. Returns
    /// whether the transcript grew.
    pub fn flush(&mut self) -> Result<bool, String> {
        let dirty = self.transcript.as_mut().filter(|transcript| transcript.is_dirty());
        let grown = dirty.map(transcript::Writer::flush).transpose();
        let grown = grown.map_err(|error| format!("cannot write the transcript: {error}"))?;
        if let Some((task, seq)) = self.task.as_ref().zip(self.ending) {
            transcript::sync(task, seq)
                .map_err(|error| format!("cannot sync the transcript: {error}"))?;
        }
        self.ending = None;
        self.journal.flush().map_err(|error| format!("cannot write the journal: {error}"))?;
        Ok(grown.is_some())
    }

    pub fn write_sessions(&self, sessions: Vec<Session>) -> io::Result<()> {
        let task = self.task.as_ref().ok_or(io::ErrorKind::NotFound)?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&task.0)?;
        let file = tempfile::NamedTempFile::new_in(&task.0)?;
        fs::write(&file, ListSessionsResponse { sessions }.encode_to_vec())?;
        file.persist(task.sessions())?;
        Ok(())
    }
}
