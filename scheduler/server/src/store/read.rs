//! Queries. Each uses an index, so none slows down as history grows.

use anyhow::{Context, Result};
use lanes_core::{
    Approval, ApprovalId, History, Lane, Millis, Refusal, Task, TaskId, Trust, Turn, TurnKey,
    Unfinished,
};
use lanes_proto::FIRST_JOB;
use lanes_proto::v1::Prompt;
use lanes_setup::harness::SHELL;
use prost::Message;

use super::{Doc, Position, Store, UNSETTLED};

/// How many settled tasks a listing of presence looks at.
const SETTLED_SHOWN: u32 = 1000;
/// How many turns a new scheduler looks at, to know what each harness takes.
const PEAKS_READ: u32 = 100;

impl Store {
    pub fn unfinished(&self) -> Result<Unfinished> {
        let tasks: Vec<Task> = self.docs(
            "SELECT doc FROM tasks WHERE id IN (
                 SELECT id FROM tasks WHERE rank >= ?
                 UNION ALL SELECT task FROM turns WHERE live
                 UNION ALL SELECT printf('%012x', doc ->> 'task') FROM lanes
             )",
            [UNSETTLED],
        )?;
        let lanes: Vec<Lane> = self.docs("SELECT doc FROM lanes", ())?;
        let is_known = |id| tasks.iter().any(|task| task.id == id);
        if let Some(lane) = lanes.iter().find(|lane| !lane.task.is_none_or(is_known)) {
            anyhow::bail!("lane {} has no task in {}", lane.id, self.path.display());
        }
        let counter = |sql| self.one::<i64>(sql, ())?.context("the database has no counters");
        Ok(Unfinished {
            tasks,
            lanes,
            turns: self.docs("SELECT doc FROM turns WHERE live", ())?,
            approvals: self.docs("SELECT doc FROM approvals WHERE live", ())?,
            chores: self.docs("SELECT doc FROM chores", ())?,
            guests: self.docs("SELECT doc FROM guests", ())?,
            probes: self.docs("SELECT json_array(harness, json(doc)) FROM verdicts", ())?,
            pauses: self.docs("SELECT doc FROM pauses", ())?,
            quotas: self.docs("SELECT json_array(harness, json(doc)) FROM quotas", ())?,
            offers: self.docs("SELECT json_array(harness, json(doc)) FROM offers", ())?,
            day: self.today()?,
            peaks: self.docs(
                "SELECT json_array(iif(seq < ?, harness, ?), peak) FROM (
                     SELECT task, seq, started, doc ->> '$.took.peak_memory' AS peak FROM turns
                     WHERE started IS NOT NULL ORDER BY started DESC LIMIT ?
                 ) CROSS JOIN tasks ON id = task WHERE peak IS NOT NULL ORDER BY started",
                (FIRST_JOB, SHELL, PEAKS_READ),
            )?,
            last_lane: counter("SELECT lane FROM counters")? as u64,
            last_approval: counter("SELECT approval FROM counters")? as u64,
            last_port_range: counter("SELECT ports FROM counters")? as u16,
        })
    }

    pub fn tasks_below(&self, position: Position, limit: u32) -> Result<Vec<Task>> {
        self.docs(
            "SELECT doc FROM tasks WHERE (rank, id) < (?, ?) ORDER BY rank DESC, id DESC LIMIT ?",
            (position.rank, position.id.to_string(), limit),
        )
    }

    /// The same, of those that need no attention.
    pub fn calm_tasks_below(&self, position: Position, limit: u32) -> Result<Vec<Task>> {
        self.docs(
            "SELECT doc FROM tasks WHERE NOT attention AND (rank, id) < (?, ?)
             ORDER BY rank DESC, id DESC LIMIT ?",
            (position.rank, position.id.to_string(), limit),
        )
    }

    pub fn needing_attention(&self) -> Result<Vec<Task>> {
        self.docs(
            "SELECT doc FROM tasks INDEXED BY tasks_needing_attention WHERE attention
             ORDER BY rank DESC, id DESC",
            (),
        )
    }

    /// The newest `limit` turns numbered below `before`, newest first.
    pub fn turns(&self, task: TaskId, before: u32, limit: u32) -> Result<Vec<Turn>> {
        self.docs(
            "SELECT doc FROM turns WHERE task = ? AND seq < ? ORDER BY seq DESC LIMIT ?",
            (task.to_string(), before.min(FIRST_JOB), limit),
        )
    }

    /// The same of its jobs, less those that were dropped before they started.
    pub fn jobs(&self, task: TaskId, limit: u32) -> Result<Vec<Turn>> {
        self.docs(
            "SELECT doc FROM turns WHERE task = ? AND seq >= ? AND (live OR started IS NOT NULL)
             ORDER BY seq DESC LIMIT ?",
            (task.to_string(), FIRST_JOB, limit),
        )
    }

    pub fn trusts(&self, Trust { place, commands }: &Trust) -> Result<bool> {
        let sql = "SELECT 1 FROM trusted WHERE place = ? AND doc = ?";
        Ok(self.one::<i64>(sql, (place, Doc(commands)))?.is_some())
    }

    /// Newest first.
    pub fn last_started(&self, limit: u32) -> Result<Vec<Turn>> {
        self.docs(
            "SELECT turns.doc FROM turns CROSS JOIN tasks ON id = task WHERE started IS NOT NULL
             ORDER BY started DESC LIMIT ?",
            [limit],
        )
    }

    pub fn prompt(&self, key: TurnKey) -> Result<Prompt> {
        let sql = "SELECT body FROM prompts WHERE task = ? AND seq = ?";
        let body: Option<Vec<u8>> = self.one(sql, (key.task.to_string(), key.seq))?;
        let prompt = body.and_then(|body| Prompt::decode(prost::bytes::Bytes::from(body)).ok());
        prompt.with_context(|| {
            format!("the prompt of turn {} is missing from {}", key.seq, self.path.display())
        })
    }
}

fn all<T>(rows: Result<Vec<T>>) -> Result<Vec<T>, Refusal> {
    rows.map_err(|error| Refusal::Unreadable(format!("{error:#}")))
}

fn one<T>(rows: Result<Vec<T>>) -> Result<Option<T>, Refusal> {
    Ok(all(rows)?.pop())
}

impl History for Store {
    fn task(&self, id: TaskId) -> Result<Option<Task>, Refusal> {
        one(self.docs("SELECT doc FROM tasks WHERE id = ?", [id.to_string()]))
    }

    fn turn(&self, key: TurnKey) -> Result<Option<Turn>, Refusal> {
        let sql = "SELECT doc FROM turns WHERE task = ? AND seq = ?";
        one(self.docs(sql, (key.task.to_string(), key.seq)))
    }

    fn approval(&self, id: ApprovalId) -> Result<Option<Approval>, Refusal> {
        one(self.docs("SELECT doc FROM approvals WHERE id = ?", [id.0 as i64]))
    }

    fn named(&self, name: &str) -> Result<Option<TaskId>, Refusal> {
        one(self.ids("SELECT id FROM tasks WHERE name = ?", [name]))
    }

    fn with_prefix(&self, prefix: &str) -> Result<Vec<TaskId>, Refusal> {
        all(self.ids("SELECT id FROM tasks WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2", [prefix]))
    }

    fn with_session(&self, harness: &str, session: &str) -> Result<Vec<Task>, Refusal> {
        all(self
            .docs("SELECT doc FROM tasks WHERE harness = ? AND session = ?", [harness, session]))
    }

    fn requested(&self, request_id: &str) -> Result<Option<Turn>, Refusal> {
        let sql = "SELECT turns.doc FROM turns CROSS JOIN tasks ON id = task WHERE request = ?";
        one(self.docs(sql, [request_id]))
    }

    fn first_in(&self, root: &str) -> Result<Option<TaskId>, Refusal> {
        one(self.ids(
            "SELECT task FROM checkouts CROSS JOIN tasks ON id = task WHERE root = ?
             ORDER BY created LIMIT 1",
            [root],
        ))
    }

    fn tasks_under(&self, root: &str) -> Result<Vec<TaskId>, Refusal> {
        all(self.ids(
            "SELECT task FROM checkouts CROSS JOIN tasks ON id = task
             WHERE root = ?1 OR (root >= ?1 || '/' AND root < ?1 || '0') ORDER BY created",
            [root],
        ))
    }

    fn settled_since(&self, time: Millis) -> Result<Vec<Task>, Refusal> {
        all(self.docs(
            "SELECT doc FROM tasks WHERE rank > ? AND rank < ? ORDER BY rank DESC LIMIT ?",
            (time.0 as i64, UNSETTLED, SETTLED_SHOWN),
        ))
    }
}
