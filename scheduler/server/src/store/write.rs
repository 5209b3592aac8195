//! Stores one step of the model, whole or not at all.

use anyhow::Result;
use lanes_proto::v1::Prompt;
use prost::Message;
use rusqlite::Params;

use super::{Doc, Position, Store};
use lanes_core::{TurnKey, World};
use lanes_setup::harness::Probed;

impl Store {
    /// Returns whether there was anything to store. It is on disk when this returns.
    pub fn save(&self, world: &World, prompts: &[(TurnKey, Prompt)]) -> Result<bool> {
        let write = || {
            let (transaction, before) = (self.db.unchecked_transaction()?, self.db.total_changes());
            self.write(world, prompts)?;
            transaction.commit()?;
            Ok(self.db.total_changes() > before)
        };
        write().map_err(|error| self.failure("write", error))
    }

    pub fn save_verdict(&self, harness: &str, probed: &Probed) -> Result<()> {
        self.run("REPLACE INTO verdicts VALUES (?, ?)", (harness, Doc(probed)))
            .map_err(|error| self.failure("write", error))
    }

    pub(super) fn run(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<()> {
        self.db.prepare_cached(sql)?.execute(parameters).map(drop)
    }

    fn write(&self, world: &World, prompts: &[(TurnKey, Prompt)]) -> rusqlite::Result<()> {
        for (id, was, task) in world.tasks.changes() {
            let Some(task) = task else {
                self.run("DELETE FROM tasks WHERE id = ?", [id.to_string()])?;
                continue;
            };
            let (spec, Position { rank, .. }) = (&task.spec, task.into());
            // Naming a column rewrites its index, even with the same value.
            match was {
                None => self.run(
                    "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, NULL, ?)",
                    (id.to_string(), &spec.name, rank, spec.listing, &spec.harness, Doc(task)),
                )?,
                Some(_) => self.run(
                    "UPDATE tasks SET rank = ?, doc = ? WHERE id = ?",
                    (rank, Doc(task), id.to_string()),
                )?,
            }
            if was.and_then(|was| was.session.as_ref()) != task.session.as_ref() {
                self.run(
                    "UPDATE tasks SET session = ? WHERE id = ?",
                    (&task.session, id.to_string()),
                )?;
            }
        }
        // Turns and approvals are only ever deleted with their task.
        for turn in world.turns.changes().filter_map(|(_, _, turn)| turn) {
            let (started, request) = (
                turn.started.map(|time| time.0 as i64),
                turn.request.as_ref().map(|request| &request.id),
            );
            self.run(
                "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (task, seq)
                 DO UPDATE SET live = excluded.live, started = excluded.started, doc = excluded.doc",
                (turn.key.task.to_string(), turn.key.seq, !turn.is_ended(), started, request, Doc(turn)),
            )?;
        }
        for (key, prompt) in prompts {
            self.run(
                "INSERT INTO prompts VALUES (?, ?, ?)",
                (key.task.to_string(), key.seq, prompt.encode_to_vec()),
            )?;
        }
        self.write_checkouts(world)?;
        let mut counted = false;
        for (id, was, approval) in world.approvals.changes() {
            let Some(approval) = approval else { continue };
            let row =
                (id.0 as i64, approval.turn.task.to_string(), approval.is_live(), Doc(approval));
            self.run("REPLACE INTO approvals VALUES (?, ?, ?, ?)", row)?;
            counted |= was.is_none();
        }
        for (id, was, lane) in world.lanes.changes() {
            match lane {
                Some(lane) => {
                    self.run("REPLACE INTO lanes VALUES (?, ?)", (id.0 as i64, Doc(lane)))?
                }
                None => self.run("DELETE FROM lanes WHERE id = ?", [id.0 as i64])?,
            }
            counted |= was.is_none();
        }
        for (session, _, guest) in world.guests.changes() {
            match guest {
                Some(guest) => {
                    self.run("REPLACE INTO guests VALUES (?, ?)", (session, Doc(guest)))?
                }
                None => self.run("DELETE FROM guests WHERE session = ?", [session])?,
            }
        }
        if counted {
            let counters = (world.counters.lane as i64, world.counters.approval as i64);
            self.run("UPDATE counters SET lane = ?, approval = ?", counters)?;
        }
        Ok(())
    }
}
