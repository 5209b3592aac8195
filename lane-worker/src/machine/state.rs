//! The parts of the machine's state.

use std::collections::BTreeSet;

use lane_harnesses::spending::Spend;
use lanes_proto::v1::{Activity, Cause, OpenTool, State};
use lanes_proto::worker::{Allowance, Assignment, Outcome};
use prost_types::Timestamp;

use super::looping::Repetition;
use super::steers::Steers;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Unlaunched,
    /// The adapter runs, and no session has been asked for.
    Started,
    Opening,
    Open,
    Stopping(Ladder),
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ladder {
    pub rung: Rung,
    pub deadline: u64,
    /// `stopping` is journalled. Until then the lane may return to work.
    pub retiring: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rung {
    Cancel,
    /// In place of the rungs below, for an adapter that is kept.
    KillTools {
        pause: u64,
    },
    CloseStdin,
    Term,
    Kill {
        pause: u64,
    },
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub seq: u32,
    pub step: Step,
    pub denied: bool,
    pub steers: Steers,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// The session is not open yet.
    Waiting(Assignment),
    /// The agent is setting the assignment's options.
    Choosing {
        assignment: Assignment,
        until: Option<u64>,
    },
    /// `delivering` is on its way to the disk.
    Journalling(Assignment),
    Sent,
    /// `session/cancel` is sent.
    Halted {
        outcome: Outcome,
        /// The tool calls that were open then, or opened since, and have not completed.
        unfinished: BTreeSet<String>,
        ask_cancelled: bool,
    },
    /// The agent ended the turn with nothing said or done.
    Lingering {
        until: u64,
    },
    /// Journalled once nothing of the turn runs.
    Decided {
        outcome: Outcome,
        retry: bool,
    },
}

impl Turn {
    pub fn deadline(&self) -> Option<u64> {
        match self.step {
            Step::Choosing { until, .. } => until,
            Step::Lingering { until } => Some(until),
            Step::Decided { .. } => self.steers.awaited_until,
            _ => None,
        }
    }
}

/// What followed the last prompt.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// The turn whose prompt it was; 0 before the first.
    pub seq: u32,
    /// The agent said or did something.
    pub acted: bool,
    /// It did so in a way that a later load must replay.
    pub produced: bool,
    pub called_tool: bool,
    /// The model has answered. Text is no proof, since harnesses send their errors as text.
    pub served: bool,
    pub used: Spend,
    /// Oldest first.
    pub tools: Vec<Tool>,
    pub activity: Activity,
    pub last_activity: Option<Timestamp>,
    pub last_notice: Option<String>,
    pub repetition: Repetition,
    pub ended_at: Option<u64>,
    /// The agent goes on after its turn, and last showed it at this time.
    pub going_on: Option<u64>,
    /// What the requests that no person has answered take in the journal.
    pub ask_bytes: usize,
    /// Those that the turn has not used. They end with it.
    pub allowances: Vec<Allowance>,
    /// The last that it did was to speak.
    pub spoke_last: bool,
    pub is_steered: bool,
}

impl Work {
    pub fn after(earlier: Self, assignment: &Assignment) -> Self {
        Self {
            seq: assignment.seq,
            allowances: assignment.allowances.clone(),
            tools: earlier.tools,
            activity: Activity::Working,
            ..Self::default()
        }
    }

    /// A notice is no output, but may say why there was none.
    pub fn no_output(&self) -> Outcome {
        let mut detail = "The agent ended the turn with nothing said or done.".to_owned();
        if let Some(notice) = &self.last_notice {
            detail += &format!(" Its last notice: {notice}");
        }
        Outcome::failed(Cause::NoOutput, detail)
    }
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub id: String,
    pub shown: OpenTool,
}

/// The disk refuses.
#[derive(Clone, Debug)]
pub struct StorageFault {
    pub error: String,
    pub since: u64,
}

pub fn completed() -> Outcome {
    Outcome::new(State::Completed, Cause::Unspecified, "")
}
