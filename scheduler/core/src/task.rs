//! A task: one harness, one directory, one harness session.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::v1::{Attention, Cause, Checkout, Policy, State, Worktree};
use lanes_proto::worker::Limits;
use serde::{Deserialize, Serialize};

use super::{LaneId, Millis, News, TaskId};
use lanes_proto::Timeout;

/// How many notes a task keeps.
const NOTE_LIMIT: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub spec: Spec,
    pub created: Millis,
    pub updated: Millis,
    pub settled: bool,
    pub closed: bool,
    /// How many turns it has been given.
    pub turns: u32,
    /// How the last turn that started ended; before any has, how the last one was cancelled.
    pub last: Option<Last>,
    /// The turn that `send --now` put at the front.
    pub urgent: Option<u32>,
    /// Its place in line: lower has waited longer.
    pub ticket: u64,
    pub waiting_since: Millis,
    pub lane: Option<LaneId>,
    pub session: Option<String>,
    /// The session was adopted or has produced output, so nothing may take its place.
    pub has_history: bool,
    /// A hash of the environment last submitted.
    pub environment: u64,
    pub limits: Limits,
    /// Those of `spec.after` that have not settled yet.
    pub awaiting: BTreeSet<TaskId>,
    pub children: Vec<TaskId>,
    /// Children's settlements that it has not been told of.
    pub news: Vec<News>,
    /// Its reports that its parent has not been given.
    pub reports: Vec<String>,
    /// The outcome with which it last settled, which is news to its parent only once.
    pub told: Option<Last>,
    /// An ancestor was interrupted, so its next settlement wakes nobody.
    pub silenced: bool,
    /// Digests since a person last sent it a turn.
    pub wakes: u32,
    pub handoff_to: Vec<TaskId>,
    pub notes: Vec<Note>,
    /// Set before its first prompt is sent, if it works in a git checkout.
    pub baseline: Option<Baseline>,
    /// Its last turn ended badly, and no person has opened or answered it since.
    #[serde(default)]
    pub unseen_failure: bool,
    #[serde(default)]
    pub attention: Attention,
    /// The session options that changed after it started.
    #[serde(default)]
    pub changed_options: BTreeMap<String, String>,
}

/// The record of a checkout that a task's diff starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    Taken(Millis),
    Failed(String),
}

/// What a task was asked to be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub name: String,
    pub title: String,
    pub harness: String,
    pub directory: String,
    /// The real path of the git checkout that it works in.
    pub root: Option<String>,
    pub checkout: Checkout,
    pub worktree: Option<Worktree>,
    pub policy: Policy,
    pub never_asks: bool,
    /// Its harness has no mode that asks. Others may have a sandbox or rules that Lanes cannot see.
    pub unrestrained: bool,
    pub options: BTreeMap<String, String>,
    /// Its own limits in milliseconds, which override the config's.
    pub timeouts: BTreeMap<Timeout, u64>,
    /// The harness session that it adopted.
    pub adopted: Option<String>,
    pub delegate: bool,
    pub parent: Option<TaskId>,
    pub after: Vec<TaskId>,
    pub handoff_from: Option<TaskId>,
    /// It only borrows a lane to list its harness's sessions, and nobody sees it.
    pub listing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Last {
    pub seq: u32,
    pub state: State,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub time: Millis,
    pub text: String,
    pub report: bool,
}

impl Spec {
    /// Its checkout, or else its directory.
    pub fn place(&self) -> &str {
        self.root.as_ref().unwrap_or(&self.directory)
    }
}

impl Task {
    pub(super) fn new(id: TaskId, spec: Spec, now: Millis) -> Self {
        Self {
            id,
            created: now,
            updated: now,
            settled: false,
            closed: false,
            turns: 0,
            last: None,
            urgent: None,
            ticket: 0,
            waiting_since: now,
            lane: None,
            session: spec.adopted.clone(),
            has_history: spec.adopted.is_some(),
            environment: 0,
            limits: Limits::default(),
            awaiting: spec.after.iter().copied().collect(),
            children: Vec::new(),
            news: Vec::new(),
            reports: Vec::new(),
            told: None,
            silenced: false,
            wakes: 0,
            handoff_to: Vec::new(),
            notes: Vec::new(),
            baseline: None,
            unseen_failure: false,
            attention: Attention::Unspecified,
            changed_options: BTreeMap::new(),
            spec,
        }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The checkout that its running turns hold.
    pub fn hold(&self) -> Option<&str> {
        let holds = matches!(self.spec.checkout, Checkout::Exclusive | Checkout::Worktree);
        self.spec.root.as_deref().filter(|_| holds && self.spec.harness != "shell")
    }

    pub fn note(&mut self, text: impl Into<String>, now: Millis) {
        self.record(Note { time: now, text: text.into(), report: false });
    }

    pub(super) fn record(&mut self, note: Note) {
        if self.notes.len() == NOTE_LIMIT {
            self.notes.remove(0);
        }
        self.notes.push(note);
    }
}
