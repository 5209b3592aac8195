//! Going down the listing without reading whole tasks.

use anyhow::Result;
use lanes_client::states;
use lanes_core::{Millis, TaskId};
use rusqlite::Row;
use rusqlite::types::FromSqlError;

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

/// Rules tasks out by the text of their rows, which is far quicker than parsing those. It lets
/// through every task that needs no attention and is in the place and one of the states, and some more.
pub struct Sieve {
    /// A row must hold one of these.
    paths: Option<[String; 2]>,
    /// And so must the row of a settled task.
    states: Option<Vec<String>>,
}

impl Sieve {
    /// `states` are as [`states::parse`] gives them.
    pub fn new(paths: Option<[&str; 2]>, states: &[String]) -> Self {
        let unquoted = |path: &str| {
            let json = serde_json::Value::from(path).to_string();
            json[1..json.len() - 1].to_owned()
        };
        let of_the_settled = states.iter().filter(|word| !states::is_of_the_present(word));
        let signs: Option<Vec<_>> = of_the_settled.map(|word| sign(word)).collect();
        Self {
            paths: paths.map(|paths| paths.map(unquoted)),
            states: signs.filter(|_| !states.is_empty()),
        }
    }

    pub fn sifts(&self) -> bool {
        self.paths.is_some() || self.states.is_some()
    }

    /// Whether it lets nothing through from here down.
    pub fn stops_at(&self, position: Position) -> bool {
        position.settled().is_some() && self.states.as_ref().is_some_and(Vec::is_empty)
    }

    fn lets_through(&self, position: Position, row: &str) -> bool {
        let holds_one = |texts: &[String]| texts.iter().any(|text| row.contains(text));
        let states = self.states.as_deref().filter(|_| position.settled().is_some());
        states.is_none_or(holds_one) && self.paths.as_ref().is_none_or(|paths| holds_one(paths))
    }
}

/// What the row of a settled task holds if the word is true of it, where that is one text.
fn sign(word: &str) -> Option<String> {
    let stored = match word {
        // Neither is the state or the cause that is stored, if a turn has expired behind others.
        "cancelled" | "expired" => return None,
        "not_landed" => "failed",
        "landed" => word,
        // Every worktree has one.
        "to_land" => "branch",
        _ if states::is_outcome(word) => word,
        _ => return None,
    };
    Some(format!("\"{stored}\""))
}

/// Some places in the listing, and the last that was looked at.
type Stretch = (Vec<Position>, Option<Position>);

impl Store {
    pub fn positions_below(&self, from: Position, limit: u32) -> Result<Stretch> {
        let sql = "SELECT rank, id FROM tasks WHERE (rank, id) < (?, ?)
                   ORDER BY rank DESC, id DESC LIMIT ?";
        self.positions(sql, from, limit, |_, _| Ok(true))
    }

    /// The same, less those that the sieve holds back.
    pub fn positions_through(&self, sieve: &Sieve, from: Position, limit: u32) -> Result<Stretch> {
        let sql = "SELECT rank, id, doc FROM tasks WHERE (rank, id) < (?, ?)
                   ORDER BY rank DESC, id DESC LIMIT ?";
        self.positions(sql, from, limit, |position, row| {
            Ok(sieve.lets_through(position, row.get_ref(2)?.as_str()?))
        })
    }

    pub fn ids_needing_attention(&self) -> Result<Vec<TaskId>> {
        self.ids(
            "SELECT id FROM tasks INDEXED BY tasks_needing_attention WHERE attention
             ORDER BY rank DESC, id DESC",
            (),
        )
    }

    fn positions(
        &self,
        sql: &str,
        from: Position,
        limit: u32,
        is_wanted: impl Fn(Position, &Row) -> rusqlite::Result<bool>,
    ) -> Result<Stretch> {
        let read = || {
            let (mut wanted, mut last) = (Vec::new(), None);
            let mut query = self.db.prepare_cached(sql)?;
            let mut rows = query.query((from.rank, from.id.to_string(), limit))?;
            while let Some(row) = rows.next()? {
                let id = row.get_ref(1)?.as_str()?.parse().map_err(FromSqlError::other)?;
                let position = *last.insert(Position { rank: row.get(0)?, id });
                if is_wanted(position, row)? {
                    wanted.push(position);
                }
            }
            Ok((wanted, last))
        };
        read().map_err(|error| self.failure("read", error))
    }
}
