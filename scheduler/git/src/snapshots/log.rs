//! The stored record of a task's steps and undos, in the order in which they happened.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use lanes_proto::FIRST_JOB;
use serde::{Deserialize, Serialize};

use super::store::{Start, Store};
use super::trees::Comparison;
use super::{Look, Totals};
use crate::disk;
use crate::names::Name;
use crate::status::Change;
use crate::worktrees::notes::Litter;

#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    /// For reading diffs once the checkout is gone.
    pub repository: Option<Name>,
    pub events: Vec<Event>,
    /// How many of `events` belong to earlier baselines. Undo does not reach them.
    pub past: usize,
    /// The turn after which the present baseline was taken.
    pub floor: u32,
    /// The step that is under way.
    pub open: Option<Open>,
    pub seen: Option<Seen>,
    /// The whole diff, from when the checkout was given up until there is a new baseline.
    pub closed: Option<Closed>,
    /// In a checkout that has no notes to hold it.
    #[serde(default)]
    pub litter: Litter,
}

/// The last snapshot that was kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    /// With the `followed` files.
    pub tree: String,
    /// As in [`Look::tree`].
    pub identity: String,
    pub totals: Option<Totals>,
    /// Files that an earlier snapshot held, and that git has since come to ignore.
    pub followed: Vec<Name>,
    /// The commit of `HEAD`, and its tree.
    pub head: Option<[String; 2]>,
    pub last_move: Option<String>,
    /// These two are as in a survey.
    #[serde(default)]
    pub reflog: Option<u64>,
    pub stamp: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Open {
    pub seq: u32,
    pub tree: String,
    pub start: Start,
    pub permissions: BTreeMap<Name, u32>,
    /// As in the survey at its start.
    #[serde(default)]
    pub litter: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
pub struct Closed {
    pub whole: Comparison,
    pub look: Look,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub kind: Kind,
    /// `HEAD` before it and after it.
    pub heads: [Option<String>; 2],
    pub changed_files: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Kind {
    Step {
        seq: u32,
        comparison: Comparison,
        took_commits: bool,
        look: Look,
    },
    /// A step whose end was never recorded.
    Lost {
        seq: u32,
    },
    Undo {
        number: u32,
        to: u32,
        remarks: Vec<String>,
        is_done: bool,
    },
}

/// What an event did to one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    pub change: Change,
    /// Before and after, where they were unusual.
    pub permissions: [Option<u32>; 2],
    /// The file changed after the step had ended, and before that was recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
}

impl Event {
    pub fn seq(&self) -> Option<u32> {
        match self.kind {
            Kind::Step { seq, .. } | Kind::Lost { seq } => Some(seq),
            Kind::Undo { .. } => None,
        }
    }

    pub fn turn(&self) -> Option<u32> {
        self.seq().filter(|&seq| seq < FIRST_JOB)
    }

    /// The turn after which the files are once it has happened. `None` for a check.
    pub fn position(&self) -> Option<u32> {
        match self.kind {
            Kind::Undo { to, .. } => Some(to),
            _ => self.turn(),
        }
    }

    /// Edits are in a file of their own, since every step reads and writes the log.
    fn file(&self, store: &Store) -> PathBuf {
        store.task.join(match self.kind {
            Kind::Step { seq, .. } | Kind::Lost { seq } => format!("step-{seq}"),
            Kind::Undo { number, .. } => format!("undo-{number}"),
        })
    }

    pub fn edits_blocking(&self, store: &Store) -> Result<Vec<Edit>> {
        if !self.changed_files {
            return Ok(Vec::new());
        }
        Ok(serde_json::from_slice(&std::fs::read(self.file(store))?)?)
    }

    pub async fn edits(&self, store: &Store) -> Result<Vec<Edit>> {
        let (event, store) = (self.clone(), store.clone());
        disk::with(self.file(&store), move |_| event.edits_blocking(&store)).await
    }
}

impl Log {
    pub fn read_blocking(store: &Store) -> Result<Self> {
        Ok(disk::read_json(&store.task.join("log"))?.unwrap_or_default())
    }

    pub async fn read(store: &Store) -> Result<Self> {
        let store = store.clone();
        disk::with(store.task.clone(), move |_| Self::read_blocking(&store)).await
    }

    pub async fn save(&self, store: &Store) -> Result<()> {
        disk::save_json(store.task.join("log"), self).await
    }

    /// Adds an event, and saves the log.
    pub async fn push(
        &mut self,
        store: &Store,
        kind: Kind,
        heads: [Option<String>; 2],
        edits: &[Edit],
    ) -> Result<()> {
        let event = Event { kind, heads, changed_files: !edits.is_empty() };
        if event.changed_files {
            disk::save_json(event.file(store), &edits).await?;
        }
        self.events.push(event);
        self.save(store).await
    }

    /// A step that has ended.
    pub fn step(&self, seq: u32) -> Option<&Event> {
        let is_it =
            |event: &&Event| matches!(event.kind, Kind::Step { seq: other, .. } if other == seq);
        self.events.iter().rfind(is_it)
    }

    /// Gives up on the step that is under way. What it changed then counts as somebody else's.
    pub fn abandon_step(&mut self) {
        if let Some(Open { seq, start, .. }) = self.open.take() {
            let heads = [start.head.clone(), start.head];
            self.events.push(Event { kind: Kind::Lost { seq }, heads, changed_files: false });
        }
    }
}
