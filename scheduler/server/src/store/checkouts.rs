//! Which tasks work in a git checkout, and when they last did.

use anyhow::Result;

use super::Store;
use lanes_core::{Millis, Stage, TaskId, World};

impl Store {
    /// The names of the tasks, removed or not, that ended a turn there after `since`.
    pub fn worked_in(&self, root: &str, since: Millis, except: TaskId) -> Result<Vec<String>> {
        self.all(
            "SELECT name FROM checkouts WHERE root = ? AND worked > ? AND task != ?",
            (root, since.0 as i64, except.to_string()),
        )
    }

    /// Call it once the tasks are written.
    pub(super) fn write_checkouts(&self, world: &World) -> rusqlite::Result<()> {
        for (id, was, is) in world.tasks.changes() {
            let Some(root) = is.or(was).and_then(|task| task.spec.root.as_ref()) else { continue };
            if was.is_some_and(|task| task.spec.name_is_made_up) && is.is_none() {
                let sql = "UPDATE checkouts SET name = 'a removed task' WHERE task = ?";
                self.run(sql, [id.to_string()])?;
            }
            match (was, is) {
                (None, Some(task)) => self.run(
                    "INSERT INTO checkouts VALUES (?, ?, ?, ?, 0)",
                    (id.to_string(), root, task.name(), task.created.0 as i64),
                )?,
                (_, None) => self.run(
                    "DELETE FROM checkouts WHERE root = ?1 AND task NOT IN (SELECT id FROM tasks)
                     AND worked <= coalesce((
                         SELECT created FROM checkouts JOIN tasks ON id = task
                         WHERE root = ?1 ORDER BY created LIMIT 1
                     ), worked)",
                    [root],
                )?,
                _ => 0,
            };
        }
        for turn in world.turns.changes().filter_map(|(_, _, turn)| turn) {
            if let (Stage::Ended { at, .. }, Some(_)) = (&turn.stage, turn.started) {
                let row = (at.0 as i64, turn.key.task.to_string());
                self.run("UPDATE checkouts SET worked = ? WHERE task = ?", row)?;
            }
        }
        Ok(())
    }
}
