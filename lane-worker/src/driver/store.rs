//! The worker's files, written in the order that readers rely on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use lane_shared::folder::{LaneFolder, TaskFolder, has_left, make_private};
use lane_shared::{durable, journal, transcript};
use lanes_proto::v1::{ListSessionsResponse, Session, State, entry::Item};
use lanes_proto::worker::{Ability, record::Fact};
use prost::Message;

use crate::acp::{KeptCopy, RunningCost};

/// A disk that others keep busy holds the end of a turn up no longer.
const SYNC_PATIENCE: Duration = Duration::from_secs(10);

pub struct Store {
    folder: LaneFolder,
    lock: File,
    journal: journal::Writer,
    /// From the launch on, and only while the lane's folder stands.
    task: Option<TaskFiles>,
    /// The turn whose end is about to be journalled.
    ending: Option<Ending>,
    is_gone: bool,
}

struct TaskFiles {
    folder: TaskFolder,
    transcript: transcript::Writer,
    copies: Vec<KeptCopy>,
    cost: Option<RunningCost>,
    /// Where the agent works.
    directory: PathBuf,
    /// A tool has been called since that was last synced.
    has_worked: bool,
}

struct Ending {
    seq: u32,
    completed: bool,
}

impl Store {
    pub fn open(folder: LaneFolder, lock: File) -> io::Result<Self> {
        let mut journal = journal::Writer::open(&folder.journal())?;
        journal.push_hello(&[Ability::Choices, Ability::Environment, Ability::Conversation]);
        Ok(Self { folder, lock, journal, task: None, ending: None, is_gone: false })
    }

    /// Returns the running cost that an earlier lane kept.
    pub fn open_task(&mut self, folder: TaskFolder, directory: PathBuf) -> Option<RunningCost> {
        let cost = fs::read(folder.cost()).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let transcript = transcript::Writer::new(folder.clone());
        let (copies, has_worked) = (Vec::new(), false);
        let task = TaskFiles { folder, transcript, copies, cost, directory, has_worked };
        self.task.insert(task).cost.clone()
    }

    /// True once, when the lane's folder is first found gone. From then on no path is written to,
    /// since it may be another's. The journal is held open, so it is still the lane's own.
    pub fn finds_folder_gone(&mut self) -> bool {
        if self.is_gone || !has_left(&self.lock, &self.folder.lock()) {
            return false;
        }
        self.is_gone = true;
        self.task = None;
        true
    }

    pub fn journal(&mut self, fact: Fact) {
        if let Fact::Ended(ended) = &fact {
            let state = ended.outcome.as_ref().map(|outcome| outcome.state());
            self.ending =
                Some(Ending { seq: ended.seq, completed: state == Some(State::Completed) });
        }
        self.journal.push(fact);
    }

    pub fn journal_bytes(&self) -> u64 {
        self.journal.bytes()
    }

    pub fn record(&mut self, seq: u32, after_turn: bool, item: Item) {
        if let Some(task) = &mut self.task {
            task.has_worked |= matches!(item, Item::Tool(_));
            task.transcript.push(seq, after_turn, item);
        }
    }

    pub fn keep(&mut self, copies: Vec<KeptCopy>) {
        if let Some(task) = &mut self.task {
            task.copies.extend(copies);
        }
    }

    /// A cost that cannot be kept holds no turn up. With no file, the next lane counts from its first total.
    pub fn keep_cost(&mut self, cost: &Option<RunningCost>) {
        let Some(task) = self.task.as_mut().filter(|task| task.cost != *cost) else { return };
        task.cost.clone_from(cost);
        let file = task.folder.cost();
        if let Err(error) = write_private(&file, serde_json::json!(cost).to_string().as_bytes()) {
            tracing::warn!(%error, "cannot keep the session's cost");
            let _ = fs::remove_file(file);
        }
    }

    /// Whoever reads `ended` must find the whole transcript, and the work of a turn that completed,
    /// even after a power cut. Returns whether the transcript grew.
    pub fn flush(&mut self) -> Result<bool, String> {
        let mut grown = false;
        if let Some(TaskFiles { folder, transcript, copies, directory, has_worked, .. }) =
            &mut self.task
        {
            while let Some(copy) = copies.last() {
                write_private(&copy.path, &copy.data)
                    .map_err(|error| format!("cannot keep an attachment: {error}"))?;
                copies.pop();
            }
            grown = transcript.is_dirty();
            transcript.flush().map_err(|error| format!("cannot write the transcript: {error}"))?;
            if let Some(ending) = &self.ending {
                transcript::sync(folder, ending.seq)
                    .map_err(|error| format!("cannot sync the transcript: {error}"))?;
                if ending.completed && std::mem::take(has_worked) {
                    sync_work(directory.clone());
                }
            }
        }
        self.ending = None;
        self.journal.flush().map_err(|error| format!("cannot write the journal: {error}"))?;
        Ok(grown)
    }

    /// The journal may have room though the transcript has none. But a turn whose output is lost
    /// has not completed.
    pub fn give_up(&mut self) {
        if !self.ending.as_ref().is_some_and(|ending| ending.completed) {
            let _ = self.journal.flush();
        }
    }

    pub fn write_sessions(&self, sessions: Vec<Session>) -> io::Result<()> {
        let task = self.task.as_ref().ok_or(io::ErrorKind::NotFound)?;
        write_private(&task.folder.sessions(), &ListSessionsResponse { sessions }.encode_to_vec())
    }
}

/// Nobody knows all the files that tools have written, so their whole file system is synced.
fn sync_work(directory: PathBuf) {
    let (done, synced) = mpsc::channel();
    let sync = move || drop(done.send(durable::sync_file_system(&directory)));
    let outcome = thread::Builder::new().spawn(sync).map(|_| synced.recv_timeout(SYNC_PATIENCE));
    if !matches!(outcome, Ok(Ok(Ok(())))) {
        tracing::warn!(?outcome, "the turn's files may not be on the disk yet");
    }
}

/// Writes an owner-only file, whole or not at all, and makes its folders.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    make_private(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&file, content)?;
    file.persist(path)?;
    Ok(())
}
