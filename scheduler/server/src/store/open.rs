//! Opening the database, in whichever format it is.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use lanes_setup::home::Home;
use rusqlite::Connection;

use super::{DAMAGED, Store};

/// The format of the state folder. Raising it takes a migration here and a test of the old format.
pub const FORMAT: i64 = 2;

/// What is deleted is overwritten, so that a removed task's prompt cannot be read from the file.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; \
    PRAGMA secure_delete = ON; PRAGMA foreign_keys = OFF;";

impl Store {
    /// Writes nothing to a file that it does not understand.
    pub fn open(home: &Home) -> Result<Self> {
        let path = &home.database();
        let shown = path.display();
        // SQLite would take an empty file for a new database.
        let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
        let has_tasks = home.tasks().read_dir().is_ok_and(|mut tasks| tasks.next().is_some());
        ensure!(!(is_empty && has_tasks), "{shown} is empty, though there are tasks. {DAMAGED}");
        // To share a database takes room on the disk. Without it, agents must still be stoppable.
        let (store, format) = Self::connect(path, "NORMAL")
            .or_else(|error| Self::connect(path, "EXCLUSIVE").or(Err(error)))?;
        ensure!(
            format <= FORMAT,
            "{shown} was written by a newer Lanes (format {format}; this one reads {FORMAT}) and is left as it is; upgrade Lanes"
        );
        let tables: i64 = store.one("SELECT count(*) FROM sqlite_schema", ())?.unwrap_or_default();
        ensure!(
            (format > 0) == (tables > 0),
            "{shown} is not a Lanes database and is left as it is; move it away"
        );
        store.db.set_prepared_statement_cache_capacity(48);
        store.batch(SETTINGS)?;
        if format < FORMAT {
            store.batch("BEGIN")?;
            match format {
                0 => store.create_tables()?,
                _ => store.migrate_from_1(home)?,
            }
            store.batch(&format!("PRAGMA user_version = {FORMAT}; COMMIT"))?;
        }
        if format == 1 {
            // Format 1 left removed tasks' prompts in its free pages.
            store.batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(store)
    }

    fn connect(path: &Path, locking: &str) -> Result<(Self, i64)> {
        let db =
            Connection::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let store = Self { db, path: path.to_owned() };
        store.batch(&format!("PRAGMA locking_mode = {locking}"))?;
        let format = store.one("PRAGMA user_version", ())?.unwrap_or_default();
        Ok((store, format))
    }
}
