//! Makes the scheduler's commits fail, as a full disk would, without needing a disk to fill.

use rusqlite::Connection;

use super::{Home, PATIENCE};

/// Dropping it lets commits succeed again.
pub struct RefusedCommits {
    database: Connection,
    /// The statements that take the triggers away.
    undo: String,
}

impl Home {
    /// From now on every write to the database fails with "no room". Reading still works.
    pub fn refuse_commits(&self) -> RefusedCommits {
        RefusedCommits::in_database(self).expect("a writable database")
    }
}

impl RefusedCommits {
    fn in_database(home: &Home) -> rusqlite::Result<Self> {
        let database = Connection::open(home.paths.database())?;
        database.busy_timeout(PATIENCE)?;
        let tables: Vec<String> = database
            .prepare(
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'",
            )?
            .query_map((), |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut triggers = String::new();
        let mut undo = String::new();
        for table in tables {
            for verb in ["INSERT", "UPDATE", "DELETE"] {
                let name = format!("refuse_{verb}_{table}");
                triggers += &format!(
                    "CREATE TRIGGER {name} BEFORE {verb} ON {table} \
                     BEGIN SELECT RAISE(ABORT, 'no room'); END;"
                );
                undo += &format!("DROP TRIGGER {name};");
            }
        }
        database.execute_batch(&format!("BEGIN IMMEDIATE; {triggers} COMMIT"))?;
        Ok(Self { database, undo })
    }
}

impl Drop for RefusedCommits {
    fn drop(&mut self) {
        let undone = self.database.execute_batch(&format!("BEGIN IMMEDIATE; {} COMMIT", self.undo));
        assert!(undone.is_ok() || std::thread::panicking(), "{undone:?}");
    }
}
