//! Stores one step of the core, whole or not at all.

use anyhow::Result;
use lanes_core::{Approval, Attention, Chore, Counters, Lane, Task, TaskId, Turn, World};
use prost::Message;

use super::{Doc, Position, Store};

/// How many rows of each table one round of a purge deletes. It stops sooner at this many bytes
/// of prompts, since they are overwritten.
const PURGED_ROWS: u32 = 200;
const PURGED_BYTES: i64 = 1 << 20;

impl Store {
    /// Returns whether there was anything to store. It is on disk when this returns.
    pub fn save(&self, world: &World) -> Result<bool> {
        self.transaction(|| self.write(world))
    }

    /// Deletes some of what a removed task has left, and says whether there may be more.
    pub fn purge(&self, task: TaskId) -> Result<bool> {
        let task = task.to_string();
        let deleted_any = self.transaction(|| {
            for table in ["turns", "approvals"] {
                let some = format!("SELECT rowid FROM {table} WHERE task = ? LIMIT {PURGED_ROWS}");
                self.run(&format!("DELETE FROM {table} WHERE rowid IN ({some})"), [&task])?;
            }
            self.run(
                "DELETE FROM prompts WHERE rowid IN (
                     SELECT id FROM (
                         SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM (
                             SELECT rowid AS id, length(body) AS size FROM prompts WHERE task = ? LIMIT ?
                         )
                     ) WHERE before < ?
                 )",
                (&task, PURGED_ROWS, PURGED_BYTES),
            )
            .map(drop)
        })?;
        // The log still has the rows as they were. Emptied each round, it never grows long.
        self.batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(deleted_any)
    }

    pub(super) fn batch(&self, sql: &str) -> Result<()> {
        self.db.execute_batch(sql).map_err(|error| self.failure("write", error))
    }

    pub(super) fn create_tables(&self) -> Result<()> {
        self.batch(include_str!("schema.sql"))
    }

    fn transaction(&self, write: impl FnOnce() -> rusqlite::Result<()>) -> Result<bool> {
        let commit = || {
            let transaction = self.db.unchecked_transaction()?;
            let before = self.db.total_changes();
            write()?;
            transaction.commit()?;
            Ok(self.db.total_changes() > before)
        };
        commit().map_err(|error| self.failure("write", error))
    }

    fn write(&self, world: &World) -> rusqlite::Result<()> {
        for (id, was, task) in world.tasks.changes() {
            match task {
                Some(task) => self.put_task(task, was)?,
                None => _ = self.run("DELETE FROM tasks WHERE id = ?", [id.to_string()])?,
            }
        }
        for (key, _, turn) in world.turns.changes() {
            let sql = "DELETE FROM turns WHERE task = ? AND seq = ?";
            match turn {
                Some(turn) => self.put_turn(turn)?,
                None => self.run(sql, (key.task.to_string(), key.seq))?,
            };
        }
        for (key, prompt) in &world.prompts {
            let row = (key.task.to_string(), key.seq, prompt.encode_to_vec());
            self.run("REPLACE INTO prompts VALUES (?, ?, ?)", row)?;
        }
        self.write_checkouts(world)?;
        for approval in world.approvals.changes().filter_map(|(_, _, approval)| approval) {
            self.put_approval(approval)?;
        }
        for (id, _, lane) in world.lanes.changes() {
            match lane {
                Some(lane) => self.put_lane(lane)?,
                None => self.run("DELETE FROM lanes WHERE id = ?", [id.0 as i64])?,
            };
        }
        for (key, _, chore) in world.chores.changes() {
            let sql = "DELETE FROM chores WHERE task = ? AND kind = ?";
            match chore {
                Some(chore) => self.put_chore(chore)?,
                None => self.run(sql, (key.task.to_string(), Doc(key.kind)))?,
            };
        }
        for (session, _, guest) in world.guests.changes() {
            match guest {
                Some(guest) => {
                    self.run("REPLACE INTO guests VALUES (?, ?)", (session, Doc(guest)))?
                }
                None => self.run("DELETE FROM guests WHERE session = ?", [session])?,
            };
        }
        for (harness, _, probe) in world.probes.changes() {
            self.run("REPLACE INTO verdicts VALUES (?, ?)", (harness, Doc(probe)))?;
        }
        for (scope, _, pause) in world.pauses.changes() {
            match pause {
                Some(pause) => {
                    self.run("REPLACE INTO pauses VALUES (?, ?)", (Doc(scope), Doc(pause)))?
                }
                None => self.run("DELETE FROM pauses WHERE scope = ?", [Doc(scope)])?,
            };
        }
        for (harness, _, quota) in world.quotas.changes() {
            self.run("REPLACE INTO quotas VALUES (?, ?)", (harness, Doc(quota)))?;
        }
        for (harness, _, offer) in world.offers.changes() {
            self.run("REPLACE INTO offers VALUES (?, ?)", (harness, Doc(offer)))?;
        }
        for spending in &world.spendings {
            self.put_spending(spending)?;
        }
        if let Some(trust) = &world.trust {
            self.run("REPLACE INTO trusted VALUES (?, ?)", (&trust.place, Doc(&trust.commands)))?;
        }
        let has_new_id = world.lanes.changes().any(|(_, was, _)| was.is_none())
            || world.approvals.changes().any(|(_, was, _)| was.is_none());
        if has_new_id {
            let Counters { lane, approval, port_range, ticket: _ } = world.counters;
            let sql = "UPDATE counters SET lane = ?, approval = ?, ports = ?";
            self.run(sql, (lane as i64, approval as i64, port_range))?;
        }
        Ok(())
    }

    pub(super) fn put_task(&self, task: &Task, was: Option<&Task>) -> rusqlite::Result<()> {
        let id = &task.id.to_string();
        let rank = Position::from(task).rank;
        let attention = task.attention != Attention::Unspecified;
        let Some(was) = was else {
            let spec = &task.spec;
            let row = (id, &spec.name, rank, attention, &spec.harness, &task.session, Doc(task));
            return self.run("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop);
        };
        self.run("UPDATE tasks SET rank = ?, doc = ? WHERE id = ?", (rank, Doc(task), id))?;
        // Naming a column rewrites its index, even with the same value.
        if was.session != task.session || was.attention != task.attention {
            let sql = "UPDATE tasks SET session = ?, attention = ? WHERE id = ?";
            self.run(sql, (&task.session, attention, id))?;
        }
        Ok(())
    }

    pub(super) fn put_turn(&self, turn: &Turn) -> rusqlite::Result<usize> {
        let started = turn.started.map(|time| time.0 as i64);
        let request = turn.request.as_ref().map(|request| &request.id);
        self.run(
            "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (task, seq)
             DO UPDATE SET live = excluded.live, started = excluded.started, doc = excluded.doc",
            (
                turn.key.task.to_string(),
                turn.key.seq,
                !turn.is_ended(),
                started,
                request,
                Doc(turn),
            ),
        )
    }

    pub(super) fn put_approval(&self, approval: &Approval) -> rusqlite::Result<usize> {
        let task = approval.turn.task.to_string();
        let row = (approval.id.0 as i64, task, approval.is_live(), Doc(approval));
        self.run("REPLACE INTO approvals VALUES (?, ?, ?, ?)", row)
    }

    pub(super) fn put_lane(&self, lane: &Lane) -> rusqlite::Result<usize> {
        self.run("REPLACE INTO lanes VALUES (?, ?)", (lane.id.0 as i64, Doc(lane)))
    }

    pub(super) fn put_chore(&self, chore: &Chore) -> rusqlite::Result<usize> {
        let row = (chore.task.to_string(), Doc(chore.key().kind), Doc(chore));
        self.run("REPLACE INTO chores VALUES (?, ?, ?)", row)
    }
}
