//! A lane as the scheduler stores it.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::{FIRST_JOB, Timeout, worker};
use serde::{Deserialize, Serialize};

use super::ids::{EnvironmentRef, LaneId, TaskId};
use super::words::Ability;

/// It exists, and counts against the cap, from before its worker starts until its last process is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub id: LaneId,
    /// With none, it only lists its harness's sessions.
    pub task: Option<TaskId>,
    pub harness: String,
    /// The turn that it was started for, or 0 if it was opened ahead of one.
    pub first_turn: u32,
    /// Set until such a lane is given a turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Ahead>,
    pub limits: Limits,
    pub environment: EnvironmentRef,
    /// The protocol that its journal is written in, and what its worker can do beyond that.
    pub protocol: u32,
    pub abilities: BTreeSet<Ability>,
    /// How much of its journal has been applied.
    pub cursor: u64,
    pub agent: Option<Agent>,
    pub stopping: bool,
}

/// How far a lane goes ahead of its prompt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ahead {
    /// It starts its adapter, which tells of no session.
    Adapter,
    /// It also loads its task's session.
    Session,
}

/// What is known once the session is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub version: String,
    pub reloadable: bool,
}

/// What a lane is held to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// In milliseconds.
    #[serde(flatten)]
    timeouts: BTreeMap<Timeout, u64>,
    /// The most bytes that its processes may hold; 0 for no bound.
    #[serde(default)]
    pub memory: u64,
    /// They do not yield the processor and the disk to the person's own work.
    #[serde(default)]
    pub keeps_priority: bool,
}

impl Lane {
    pub fn runs_job(&self) -> bool {
        self.first_turn >= FIRST_JOB
    }

    /// Its harness's hooks may be writing files, with no turn that they would belong to.
    pub fn loads_ahead(&self) -> bool {
        self.ahead == Some(Ahead::Session) && self.agent.is_none()
    }

    /// Whether it is known to have another environment. Format 1 made its fingerprints otherwise,
    /// so those of its lanes differ from all.
    pub(crate) fn has_other_environment(&self, than: EnvironmentRef) -> bool {
        self.abilities.contains(&Ability::Environment)
            && self.environment.fingerprint != than.fingerprint
    }

    /// Its session would be lost with it.
    pub fn is_irreplaceable(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| !agent.reloadable)
    }
}

impl Limits {
    pub fn of(&self, timeout: Timeout) -> u64 {
        self.timeouts.get(&timeout).copied().unwrap_or(timeout.default_millis())
    }

    pub fn wire(&self) -> worker::Limits {
        let timeouts = worker::Limits::from_fn(|timeout| self.of(timeout));
        worker::Limits { memory: self.memory, keeps_priority: self.keeps_priority, ..timeouts }
    }
}

impl From<worker::Limits> for Limits {
    fn from(wire: worker::Limits) -> Self {
        let timeouts = Timeout::ALL.iter().filter_map(|&name| Some((name, wire.get(name)?)));
        Self {
            timeouts: timeouts.collect(),
            memory: wire.memory,
            keeps_priority: wire.keeps_priority,
        }
    }
}
