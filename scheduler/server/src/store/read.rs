//! Queries. Each uses an index, so none slows down as history grows.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Result};
use lanes_proto::v1::Prompt;
use prost::Message;

use super::{Store, UNSETTLED};
use lanes_core::{Approval, ApprovalId, Guest, Lane, Millis, Task, TaskId, Turn, TurnKey, World};
use lanes_setup::harness::Probed;

/// A task's place in a listing, which runs from the highest down.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub(super) rank: i64,
    id: TaskId,
}

impl Position {
    pub const TOP: Self = Self { rank: i64::MAX, id: TaskId(0) };
    /// Just above the settled task that changed last.
    pub const SETTLED: Self = Self { rank: UNSETTLED, id: TaskId(0) };

    /// Just above the tasks that settled before `time`.
    pub fn settled_before(time: Millis) -> Self {
        Self { rank: time.0 as i64, id: TaskId(0) }
    }
}

impl From<&Task> for Position {
    fn from(task: &Task) -> Self {
        Self { rank: task.updated.0 as i64 + if task.settled { 0 } else { UNSETTLED }, id: task.id }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.rank, self.id)
    }
}

impl FromStr for Position {
    type Err = std::num::ParseIntError;

    fn from_str(token: &str) -> Result<Self, Self::Err> {
        let (rank, id) = token.split_once('.').unwrap_or_default();
        Ok(Self { rank: rank.parse()?, id: id.parse()? })
    }
}

impl Store {
    /// All unfinished work.
    pub fn load(&self) -> Result<World> {
        let mut world = World::default();
        let mut tasks: Vec<Task> = self.docs(
            "SELECT doc FROM tasks WHERE listing = 0 AND rank >= ?
             UNION ALL SELECT doc FROM tasks WHERE listing = 1
             UNION ALL SELECT doc FROM tasks WHERE id IN (SELECT task FROM turns WHERE live)",
            [UNSETTLED],
        )?;
        for lane in self.docs::<Lane>("SELECT doc FROM lanes", ())? {
            tasks.push(
                self.task(lane.task)?
                    .with_context(|| format!("lane {} has no task in the database", lane.id))?,
            );
            world.lanes.load(lane.id, lane);
        }
        world.counters.ticket = tasks.iter().map(|task| task.ticket).max().unwrap_or(0);
        tasks.into_iter().for_each(|task| world.tasks.load(task.id, task));
        for turn in self.docs::<Turn>("SELECT doc FROM turns WHERE live", ())? {
            world.turns.load(turn.key, turn);
        }
        for approval in self.docs::<Approval>("SELECT doc FROM approvals WHERE live", ())? {
            world.approvals.load(approval.id, approval);
        }
        for guest in self.docs::<Guest>("SELECT doc FROM guests", ())? {
            world.guests.load(guest.session.clone(), guest);
        }
        let counter = |sql| {
            self.one::<i64>(sql, ())?
                .map(|last| last as u64)
                .context("the database has no counters")
        };
        world.counters.lane = counter("SELECT lane FROM counters")?;
        world.counters.approval = counter("SELECT approval FROM counters")?;
        Ok(world)
    }

    pub fn verdicts(&self) -> Result<BTreeMap<String, Probed>> {
        let pairs = self.docs("SELECT json_array(harness, json(doc)) FROM verdicts", ())?;
        Ok(pairs.into_iter().collect())
    }

    pub fn task(&self, id: TaskId) -> Result<Option<Task>> {
        Ok(self.docs("SELECT doc FROM tasks WHERE id = ?", [id.to_string()])?.pop())
    }

    pub fn named(&self, name: &str) -> Result<Option<TaskId>> {
        self.ids("SELECT id FROM tasks WHERE name = ?", [name]).map(|mut ids| ids.pop())
    }

    /// Two at most: enough to tell one from several.
    pub fn with_prefix(&self, prefix: &str) -> Result<Vec<TaskId>> {
        self.ids(
            "SELECT id FROM tasks WHERE id >= ?1 AND id < ?1 || 'g' AND +listing = 0 LIMIT 2",
            [prefix],
        )
    }

    pub fn tasks_below(&self, position: Position, limit: u32) -> Result<Vec<Task>> {
        self.docs(
            "SELECT doc FROM tasks WHERE listing = 0 AND (rank, id) < (?, ?) ORDER BY rank DESC, id DESC LIMIT ?",
            (position.rank, position.id.to_string(), limit),
        )
    }

    pub fn needing_attention(&self) -> Result<Vec<Task>> {
        self.docs(
            "SELECT doc FROM tasks WHERE doc ->> 'attention' != 'unspecified' ORDER BY rank DESC",
            (),
        )
    }

    /// Every task that has had this session, closed or not.
    pub fn with_session(&self, harness: &str, session: &str) -> Result<Vec<Task>> {
        self.docs("SELECT doc FROM tasks WHERE harness = ? AND session = ?", [harness, session])
    }

    /// The newest `limit` turns numbered below `before`, newest first.
    pub fn turns(&self, task: TaskId, before: u32, limit: u32) -> Result<Vec<Turn>> {
        self.docs(
            "SELECT doc FROM turns WHERE task = ? AND seq < ? ORDER BY seq DESC LIMIT ?",
            (task.to_string(), before, limit),
        )
    }

    pub fn turn(&self, key: TurnKey) -> Result<Option<Turn>> {
        Ok(self
            .docs(
                "SELECT doc FROM turns WHERE task = ? AND seq = ?",
                (key.task.to_string(), key.seq),
            )?
            .pop())
    }

    pub fn requested(&self, request_id: &str) -> Result<Option<Turn>> {
        Ok(self.docs("SELECT doc FROM turns WHERE request = ?", [request_id])?.pop())
    }

    /// Newest first.
    pub fn last_started(&self, limit: u32) -> Result<Vec<Turn>> {
        self.docs(
            "SELECT doc FROM turns WHERE started IS NOT NULL ORDER BY started DESC LIMIT ?",
            [limit],
        )
    }

    pub fn prompt(&self, key: TurnKey) -> Result<Prompt> {
        let body: Option<Vec<u8>> = self.one(
            "SELECT body FROM prompts WHERE task = ? AND seq = ?",
            (key.task.to_string(), key.seq),
        )?;
        let prompt = body.and_then(|body| Prompt::decode(prost::bytes::Bytes::from(body)).ok());
        prompt.with_context(|| {
            format!("the prompt of turn {} is missing from {}", key.seq, self.path.display())
        })
    }

    pub fn approval(&self, id: ApprovalId) -> Result<Option<Approval>> {
        Ok(self.docs("SELECT doc FROM approvals WHERE id = ?", [id.0 as i64])?.pop())
    }
}
