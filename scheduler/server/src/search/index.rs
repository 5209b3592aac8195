//! The index's file. Every call blocks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use lanes_core::{Millis, TaskId, TurnKey};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ffi};

use super::words::{self, Words};

/// An index of any other version is made anew.
const VERSION: i64 = 1;

/// It syncs only at checkpoints: a power cut may take the latest commits, which are then made again.
/// Held exclusively, it needs no shared memory, and so no room on the disk to be read.
const SETTINGS: &str = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; \
    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; \
    PRAGMA cache_size = -1000; PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 2097152;";

/// Reading this many tasks' texts is quicker than asking which texts hold a common word.
const FEW_CANDIDATES: usize = 300;

pub struct Index(Connection);

/// How far a task has been read.
pub struct Progress {
    /// The prompts up to this turn's are in the index.
    pub through: u32,
    /// Those of them whose turns had not ended.
    pub open: Vec<u32>,
}

/// What the index did not have of a turn.
pub struct Addition {
    pub key: TurnKey,
    /// Folded.
    pub text: String,
    /// Set if the turn has ended.
    pub last_words: Option<String>,
    pub files: Vec<String>,
}

fn number(task: TaskId) -> i64 {
    task.0.cast_signed()
}

fn task(row: &Row) -> Result<TaskId> {
    Ok(TaskId(row.get::<_, i64>(0)?.cast_unsigned()))
}

impl Index {
    /// An empty file becomes an empty index.
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        db.execute_batch(SETTINGS)?;
        match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            VERSION => {}
            0 => db.execute_batch(&format!(
                "BEGIN; {} PRAGMA user_version = {VERSION}; COMMIT",
                include_str!("schema.sql")
            ))?,
            other => {
                let why = Some(format!("it has version {other}"));
                return Err(rusqlite::Error::SqliteFailure(
                    ffi::Error::new(ffi::SQLITE_NOTADB),
                    why,
                ));
            }
        }
        Ok(Self(db))
    }

    pub fn release_memory(&self) -> Result<()> {
        self.0.release_memory()
    }

    fn run(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        self.0.prepare_cached(sql)?.execute(parameters)
    }

    fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<C> {
        self.0.prepare_cached(sql)?.query_map(parameters, read)?.collect()
    }

    /// Every task in it, with when that had settled if it was then read to its end.
    pub fn tasks(&self) -> Result<HashMap<TaskId, Option<Millis>>> {
        self.all("SELECT id, settled FROM tasks", (), |row| {
            let settled: Option<i64> = row.get(1)?;
            Ok((task(row)?, settled.map(|time| Millis(time.cast_unsigned()))))
        })
    }

    pub fn progress(&self, task: TaskId) -> Result<Progress> {
        let last = "SELECT coalesce(max(seq), 0) FROM turns WHERE task = ?";
        let open =
            "SELECT seq FROM turns INDEXED BY open_turns WHERE task = ? AND last_words IS NULL";
        Ok(Progress {
            through: self.0.prepare_cached(last)?.query_one([number(task)], |row| row.get(0))?,
            open: self.all(open, [number(task)], |row| row.get(0))?,
        })
    }

    /// All or nothing. `tasks` are as [`Self::tasks`] will give them.
    pub fn add(
        &self,
        tasks: &[(TaskId, Option<Millis>)],
        additions: impl Iterator<Item = Addition>,
    ) -> Result<()> {
        let transaction = self.0.unchecked_transaction()?;
        for &(task, settled) in tasks {
            self.run(
                "INSERT INTO tasks VALUES (?1, ?2)
                 ON CONFLICT DO UPDATE SET settled = ?2 WHERE settled IS NOT ?2",
                (number(task), settled.map(|time| time.0.cast_signed())),
            )?;
        }
        for Addition { key, text, last_words, files } in additions {
            let task = number(key.task);
            self.run("REPLACE INTO turns VALUES (?, ?, ?)", (task, key.seq, last_words))?;
            for path in files {
                self.run("INSERT OR IGNORE INTO files VALUES (?, ?)", (path, task))?;
            }
            if !text.is_empty() {
                self.run("INSERT INTO texts (task, text) VALUES (?, ?)", (task, &text))?;
                let row = (self.0.last_insert_rowid(), words::terms(&text));
                self.run("INSERT INTO grams (rowid, terms) VALUES (?, ?)", row)?;
            }
        }
        transaction.commit()
    }

    /// The bytes of a task's text, which is what [`Self::erase`] takes its time by.
    pub fn size(&self, task: TaskId) -> Result<i64> {
        let sql = "SELECT coalesce(sum(octet_length(text)), 0) FROM texts WHERE task = ?";
        self.0.query_one(sql, [number(task)], |row| row.get(0))
    }

    /// Overwrites all that it has of a task.
    pub fn erase(&self, task: TaskId) -> Result<()> {
        let task = [number(task)];
        let transaction = self.0.unchecked_transaction()?;
        let sql = "SELECT id, text FROM texts WHERE task = ? ORDER BY id";
        let texts: Vec<(i64, String)> = self.all(sql, task, |row| row.try_into())?;
        for (id, text) in texts {
            let sql = "INSERT INTO grams (grams, rowid, terms) VALUES ('delete', ?, ?)";
            self.run(sql, (id, words::terms(&text)))?;
        }
        for table in ["texts", "turns", "files"] {
            self.0.execute(&format!("DELETE FROM {table} WHERE task = ?"), task)?;
        }
        self.run("DELETE FROM tasks WHERE id = ?", task)?;
        transaction.commit()?;
        // The log still has the pages as they were.
        self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
    }

    /// The tasks that may hold the words, and that changed a file at or below the path. `None`
    /// rules out no task.
    pub fn candidates(&self, words: &Words, path: Option<&str>) -> Result<Option<HashSet<TaskId>>> {
        let holding =
            "SELECT task FROM grams CROSS JOIN texts INDEXED BY owners ON id = grams.rowid
                       WHERE grams MATCH ?";
        let touching =
            "SELECT task FROM files WHERE path = ?1 OR (path >= ?1 || '/' AND path < ?1 || '0')";
        let by_path = path.map(|path| (touching, path.trim_end_matches('/').to_owned()));
        let mut candidates: Option<HashSet<TaskId>> = None;
        for (sql, value) in by_path.into_iter().chain(words.queries().map(|query| (holding, query)))
        {
            let found: HashSet<TaskId> = self.all(sql, [value], task)?;
            match &mut candidates {
                Some(candidates) => candidates.retain(|task| found.contains(task)),
                None => candidates = Some(found),
            }
            if candidates.as_ref().is_some_and(|candidates| candidates.len() <= FEW_CANDIDATES) {
                break;
            }
        }
        Ok(candidates)
    }

    /// Whether each word is in one or another of the task's texts.
    pub fn holds(&self, task: TaskId, words: &Words) -> Result<bool> {
        let mut missing = words.clone();
        let mut statement = self.0.prepare_cached("SELECT text FROM texts WHERE task = ?")?;
        let mut texts = statement.query([number(task)])?;
        while !missing.is_empty()
            && let Some(text) = texts.next()?
        {
            missing.strike_out(text.get_ref(0)?.as_str()?);
        }
        Ok(missing.is_empty())
    }

    /// `None` if the turn's end has not been read.
    pub fn last_words(&self, key: TurnKey) -> Result<Option<String>> {
        let sql = "SELECT last_words FROM turns WHERE task = ? AND seq = ?";
        let found =
            self.0.prepare_cached(sql)?.query_one((number(key.task), key.seq), |row| row.get(0));
        Ok(found.optional()?.flatten())
    }
}
