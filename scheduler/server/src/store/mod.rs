//! The database: what was asked for, and what came of it.

mod checkouts;
mod read;
mod write;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use read::Position;

use lanes_core::TaskId;
use lanes_setup::home::Home;

/// The format of the state folder. Raising it takes a migration here and a test of the old format.
pub const FORMAT: i64 = 1;

/// Added to an unsettled task's rank.
const UNSETTLED: i64 = 1 << 60;

const DAMAGED: &str = "It is damaged, and is left as it is; restore it from a backup, or move it \
    away to start with no history";

pub struct Store {
    db: Connection,
    path: PathBuf,
}

impl Store {
    /// Writes nothing to a file that it does not understand.
    pub fn open(home: &Home) -> Result<Self> {
        let path = &home.database();
        let shown = path.display();
        // SQLite would take an empty file for a new database.
        let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
        let has_tasks = home.tasks().read_dir().is_ok_and(|mut tasks| tasks.next().is_some());
        ensure!(!(is_empty && has_tasks), "{shown} is empty, though there are tasks. {DAMAGED}");
        let db = Connection::open(path).with_context(|| format!("cannot open {shown}"))?;
        let store = Self { db, path: path.to_owned() };
        let format: i64 = store.one("PRAGMA user_version", ())?.unwrap_or_default();
        ensure!(
            format <= FORMAT,
            "{shown} was written by a newer Lanes (format {format}; this one reads {FORMAT}) and is left as it is; upgrade Lanes"
        );
        let tables: i64 = store.one("SELECT count(*) FROM sqlite_schema", ())?.unwrap_or_default();
        ensure!(
            (format > 0) == (tables > 0),
            "{shown} is not a Lanes database and is left as it is; move it away"
        );
        let mut setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;".to_owned();
        if format == 0 {
            setup += &format!(
                "BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;",
                include_str!("schema.sql")
            );
        }
        store.db.set_prepared_statement_cache_capacity(32);
        store.db.execute_batch(&setup).map_err(|error| store.failure("write", error))?;
        Ok(store)
    }

    fn all<T: FromSql>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<T>> {
        let rows = || {
            self.db
                .prepare_cached(sql)?
                .query_map(parameters, |row| row.get(0))?
                .collect::<Result<_, _>>()
        };
        rows().map_err(|error| self.failure("read", error))
    }

    fn one<T: FromSql>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Option<T>> {
        Ok(self.all(sql, parameters)?.pop())
    }

    fn ids(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<TaskId>> {
        self.all::<String>(sql, parameters)?.iter().map(|id| Ok(id.parse()?)).collect()
    }

    fn docs<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        Ok(self.all::<Doc<T>>(sql, parameters)?.into_iter().map(|doc| doc.0).collect())
    }

    fn failure(&self, verb: &str, error: rusqlite::Error) -> anyhow::Error {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let damaged = matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
            || matches!(error, rusqlite::Error::FromSqlConversionFailure(..));
        let advice = match damaged {
            true => DAMAGED,
            false => "Check that its disk has room and can be written to",
        };
        anyhow::anyhow!("cannot {verb} {}: {error}. {advice}", self.path.display())
    }
}

/// A row of the model in a JSON column.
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
