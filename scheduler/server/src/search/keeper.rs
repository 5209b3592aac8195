//! The index's life: opening it, knowing what it lacks, and starting afresh when it is of no use.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow};
use lane_shared::folder::append_to;
use lanes_core::TaskId;
use lanes_setup::home::Home;
use rusqlite::ErrorCode::{
    CannotOpen, DatabaseBusy, DiskFull, OutOfMemory, PermissionDenied, ReadOnly, SystemIoFailure,
};

use super::index::Index;

/// Erasing text costs far more than adding it. Past this much in a row, as in a large `prune`, the
/// whole index goes instead.
const ERASED_BYTES: i64 = 1 << 20;

pub struct Keeper {
    pub home: Home,
    index: Option<Index>,
    /// The tasks of which the index may lack something. `None` until it is compared with the store.
    pub backlog: Option<BTreeSet<TaskId>>,
    /// Since the index was last searched or added to.
    pub erased_bytes: i64,
}

impl Keeper {
    pub fn new(home: Home) -> Self {
        Self { home, index: None, backlog: None, erased_bytes: 0 }
    }

    /// Lets go of an index whose file has been deleted, and says whether there is a file.
    pub fn has_file(&mut self) -> bool {
        let exists = self.home.search_index().exists();
        if !exists {
            self.close();
        }
        exists
    }

    /// Opens or makes the index first. One that turns out to be damaged is deleted.
    pub fn with_index<T>(&mut self, work: impl FnOnce(&Index) -> rusqlite::Result<T>) -> Result<T> {
        let path = self.home.search_index();
        let shown = path.display();
        let index = match self.index.take() {
            Some(index) => Ok(index),
            None => {
                // SQLite would let others read it. Its log gets the same mode.
                append_to(&path).with_context(|| format!("cannot open {shown}"))?;
                Index::open(&path)
            }
        };
        let error = match index.and_then(|index| work(self.index.insert(index))) {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        if !is_of_the_machine(&error) {
            tracing::warn!(%error, "the search index is damaged, and will be made anew");
            self.discard()?;
        }
        Err(anyhow!(
            "cannot use the search index {shown}: {error}. Check that its disk has room and can be written to"
        ))
    }

    /// Leaves nothing of the task in any of the index's files, even on a full disk.
    pub fn forget(&mut self, task: TaskId) -> Result<()> {
        let room = ERASED_BYTES - self.erased_bytes;
        let erase = |index: &Index| match index.size(task)? {
            size if size > room => Ok(None),
            size => index.erase(task).map(|()| Some(size)),
        };
        match self.has_file().then(|| self.with_index(erase)) {
            Some(Ok(Some(size))) => self.erased_bytes += size,
            _ => self.discard()?,
        }
        Ok(())
    }

    fn close(&mut self) {
        *self = Self::new(self.home.clone());
    }

    fn discard(&mut self) -> Result<()> {
        self.close();
        for path in self.home.search_files() {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot delete {}", path.display()))?,
            }
        }
        Ok(())
    }
}

/// Whether a new index would fare no better.
fn is_of_the_machine(error: &rusqlite::Error) -> bool {
    let codes = [
        CannotOpen,
        DatabaseBusy,
        DiskFull,
        OutOfMemory,
        PermissionDenied,
        ReadOnly,
        SystemIoFailure,
    ];
    error.sqlite_error_code().is_some_and(|code| codes.contains(&code))
}
