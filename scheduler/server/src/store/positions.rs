//! Going down the listing without reading whole tasks.

use anyhow::Result;
use lanes_core::{Millis, TaskId};
use rusqlite::types::FromSqlError;
use rusqlite::{Params, Row};

use super::{Position, Store, UNSETTLED};

impl Position {
    pub fn task(self) -> TaskId {
        self.id
    }

    /// When its task last changed, if that has settled.
    pub fn settled(self) -> Option<Millis> {
        (self.rank < UNSETTLED).then_some(Millis(self.rank as u64))
    }
}

impl Store {
    pub fn positions_below(&self, from: Position, limit: u32) -> Result<Vec<Position>> {
        self.positions(
            "SELECT rank, id FROM tasks WHERE (rank, id) < (?, ?) ORDER BY rank DESC, id DESC LIMIT ?",
            (from.rank, from.id.to_string(), limit),
        )
    }

    /// Below `from` and down to `last`, the tasks whose rows hold one of these paths anywhere.
    /// Looking for text in a row is far quicker than parsing the row.
    pub fn positions_naming(
        &self,
        from: Position,
        last: Position,
        paths: [&str; 2],
    ) -> Result<Vec<Position>> {
        let [one, other] = paths.map(|path| {
            let mut json = serde_json::Value::from(path).to_string();
            json.pop();
            json.split_off(1)
        });
        // Where one is the start of the other, the shorter finds both.
        let other = Some(other).filter(|other| !other.starts_with(&one));
        self.positions(
            "SELECT rank, id FROM tasks WHERE (rank, id) < (?, ?) AND (rank, id) >= (?, ?)
             AND (instr(doc, ?) OR instr(doc, ?)) ORDER BY rank DESC, id DESC",
            (from.rank, from.id.to_string(), last.rank, last.id.to_string(), one, other),
        )
    }

    pub fn ids_needing_attention(&self) -> Result<Vec<TaskId>> {
        self.ids(
            "SELECT id FROM tasks INDEXED BY tasks_needing_attention WHERE attention
             ORDER BY rank DESC, id DESC",
            (),
        )
    }

    fn positions(&self, sql: &str, parameters: impl Params) -> Result<Vec<Position>> {
        let position = |row: &Row| {
            let id = row.get_ref(1)?.as_str()?.parse().map_err(FromSqlError::other)?;
            Ok(Position { rank: row.get(0)?, id })
        };
        let rows = || {
            self.db.prepare_cached(sql)?.query_map(parameters, position)?.collect::<Result<_, _>>()
        };
        rows().map_err(|error| self.failure("read", error))
    }
}
