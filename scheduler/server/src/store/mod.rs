//! The database: what was asked for, and what came of it.

mod checkouts;
mod format_1;
mod ledger;
mod open;
mod positions;
mod read;
mod write;

use std::path::PathBuf;

use anyhow::Result;
use lanes_core::{Millis, Task, TaskId};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::ledger::usage_report;
pub use self::open::FORMAT;
pub use self::positions::Sieve;

/// Added to an unsettled task's rank.
const UNSETTLED: i64 = 1 << 60;

const DAMAGED: &str = "It is damaged, and is left as it is; restore it from a backup, or move it \
    away to start with no history";

pub struct Store {
    db: Connection,
    path: PathBuf,
}

/// A task's place in a listing, which runs from the highest down.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    rank: i64,
    id: TaskId,
}

impl Store {
    /// Drops SQLite's cache of pages, which the kernel has too.
    pub fn release_memory(&self) -> Result<()> {
        Ok(self.db.release_memory()?)
    }

    fn run(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<usize> {
        self.db.prepare_cached(sql)?.execute(parameters)
    }

    fn all<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>> {
        let rows = || {
            self.db
                .prepare_cached(sql)?
                .query_map(parameters, |row| row.get(0))?
                .collect::<Result<_, _>>()
        };
        rows().map_err(|error| self.failure("read", error))
    }

    fn one<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<Option<T>> {
        Ok(self.all(sql, parameters)?.pop())
    }

    fn ids(&self, sql: &str, parameters: impl Params) -> Result<Vec<TaskId>> {
        self.all::<String>(sql, parameters)?.iter().map(|id| Ok(id.parse()?)).collect()
    }

    fn docs<T: DeserializeOwned>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>> {
        Ok(self.all::<Doc<T>>(sql, parameters)?.into_iter().map(|doc| doc.0).collect())
    }

    fn failure(&self, verb: &str, error: rusqlite::Error) -> anyhow::Error {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let is_damaged = matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
            || matches!(error, rusqlite::Error::FromSqlConversionFailure(..));
        let advice = match is_damaged {
            true => DAMAGED,
            false => "Check that its disk has room and can be written to",
        };
        anyhow::anyhow!("cannot {verb} {}: {error}. {advice}", self.path.display())
    }
}

/// A row of the core in a JSON column.
struct Doc<T>(T);

impl<T: Serialize> ToSql for Doc<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let json = serde_json::to_string(&self.0);
        json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Doc<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Doc).map_err(FromSqlError::other)
    }
}

impl Position {
    pub const TOP: Self = Self { rank: i64::MAX, id: TaskId(0) };
    /// Just above the settled task that changed last.
    pub const SETTLED: Self = Self { rank: UNSETTLED, id: TaskId(0) };

    /// Just above the tasks that settled before `time`.
    pub fn settled_before(time: Millis) -> Self {
        Self { rank: time.0 as i64, id: TaskId(0) }
    }

    pub fn token(self) -> String {
        format!("{}.{}", self.rank, self.id)
    }

    pub fn from_token(token: &str) -> Option<Self> {
        let (rank, id) = token.split_once('.')?;
        Some(Self { rank: rank.parse().ok()?, id: id.parse().ok()? })
    }
}

impl From<&Task> for Position {
    fn from(task: &Task) -> Self {
        Self { rank: task.updated.0 as i64 + if task.settled { 0 } else { UNSETTLED }, id: task.id }
    }
}
