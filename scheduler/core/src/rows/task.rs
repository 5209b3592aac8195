//! A task: one harness, one directory, one harness session.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::{FIRST_JOB, Timeout};
use serde::{Deserialize, Serialize};

use super::check::{Check, Commands, Files};
use super::ids::{EnvironmentRef, LaneId, TaskId};
use super::landing::{Landing, LandingStage};
use super::lane::Limits;
use super::pause::Route;
use super::steer::Steer;
use super::turn::{News, Turn};
use super::usage::{Budget, Excess, Usage};
use super::words::{Attention, Cause, Checkout, OnLimit, Policy, Questions, State};
use super::workspace::{Notice, Workspace};
use crate::time::Millis;

/// How many notes a task keeps.
const NOTE_LIMIT: usize = 50;
/// Runs set-ups and checks.
const JOB_HARNESS: &str = "shell";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub spec: Spec,
    pub created: Millis,
    pub updated: Millis,
    pub settled: bool,
    pub closed: bool,
    pub attention: Attention,
    /// A turn, a check or a landing ended badly, and no person has opened or answered the task since.
    pub unseen_failure: bool,
    /// How many turns it has been given.
    pub turns: u32,
    /// How the last turn that started ended; before any has, how the last one was cancelled.
    pub last: Option<Ending>,
    /// A turn that expired in the queue since the task was last given work.
    pub expired: Option<u32>,
    /// The turn that was sent to run before all others.
    pub urgent: Option<u32>,
    /// Its place in line: lower has waited longer.
    pub ticket: u64,
    /// The lane of its agent.
    pub lane: Option<LaneId>,
    /// The lane of its set-up or its check.
    pub job_lane: Option<LaneId>,
    pub session: Option<String>,
    /// The session was adopted or has produced output, so nothing may take its place.
    pub has_history: bool,
    /// The session options that changed after it started.
    pub changed_options: BTreeMap<String, String>,
    /// That of its latest turn to start. Its digests and its children run with it.
    pub environment: EnvironmentRef,
    pub limits: Limits,
    /// Those of `spec.after` that have not settled yet.
    pub awaiting: BTreeSet<TaskId>,
    pub children: Vec<TaskId>,
    /// Children's settlements that it has not heard of.
    pub news: Vec<News>,
    /// Its reports that its parent has not been given.
    pub reports: Vec<String>,
    /// The reports that its parent read with a result, for when it reads that again.
    pub read_reports: Option<ReadReports>,
    /// How it had ended when it last settled, which is news to its parent only once.
    pub settled_as: Option<Ending>,
    /// It has been given more work since then.
    #[serde(default)]
    pub reopened: bool,
    /// Its next settlement wakes nobody: an ancestor was interrupted, or a person only checks,
    /// undoes or lands it.
    pub silenced: bool,
    /// Digests since a person last sent it a turn.
    pub wakes: u32,
    pub handoff_to: Vec<TaskId>,
    pub notes: Vec<Note>,
    /// Set before its first prompt is sent, if it works in a git checkout.
    pub baseline: Option<Baseline>,
    /// As they were last seen.
    pub files: Option<Files>,
    /// The first of its ports.
    pub port: Option<u16>,
    #[serde(default)]
    pub workspace: Workspace,
    /// The files that were copied into its worktree, which never land.
    #[serde(default)]
    pub copied: Vec<String>,
    #[serde(default)]
    pub needs_setup: bool,
    /// How many set-ups and checks it has been given.
    #[serde(default)]
    pub jobs: u32,
    /// How many of them in a row have ended with nothing decided.
    #[serde(default)]
    pub undecided_jobs: u32,
    #[serde(default)]
    pub check: Check,
    #[serde(default)]
    pub undos: u32,
    /// Its last turn has no snapshots, so a bare undo would take back the one before.
    #[serde(default)]
    pub is_unrecorded: bool,
    #[serde(default)]
    pub notices: Vec<Notice>,
    pub landing: Option<Landing>,
    /// How many turns it had run when it last landed.
    #[serde(default)]
    pub landed_turns: u32,
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// With that of every descendant that it has had.
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub tree_usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steers: Vec<Steer>,
    /// A person has interrupted it, so its session is to be loaded again, with this environment, once
    /// its lane is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reload: Option<EnvironmentRef>,
    /// Its files changed while a turn last opened its session, as by a hook.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opening_writes: bool,
}

/// The record of a checkout that a task's diff starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    Taken(Millis),
    /// Taken by format 1, and not yet moved out of the repository, which may be out of reach.
    InRepository(Millis),
    Failed(String),
}

/// What a task was asked to be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub name: String,
    /// The name was made from the prompt.
    pub name_is_made_up: bool,
    pub title: String,
    pub harness: String,
    /// Its harness takes each prompt for a command, not for prose.
    pub runs_commands: bool,
    pub directory: String,
    /// The real path of the git checkout that it works in.
    pub root: Option<String>,
    /// The real path of what all the checkouts of that repository share.
    pub repository: Option<String>,
    pub checkout: Checkout,
    pub worktree: Option<Worktree>,
    pub policy: Policy,
    pub never_asks: bool,
    /// Its harness has no mode that asks. Others may have a sandbox or rules that Lanes cannot see.
    pub unrestrained: bool,
    pub options: BTreeMap<String, String>,
    /// Its own limits in milliseconds, which override the config's.
    pub timeouts: BTreeMap<Timeout, u64>,
    /// Its own bound in bytes, which does likewise; 0 for none.
    pub memory: Option<u64>,
    /// The harness session that it adopted.
    pub adopted: Option<String>,
    pub delegate: bool,
    pub parent: Option<TaskId>,
    pub after: Vec<TaskId>,
    pub handoff_from: Option<TaskId>,
    pub commands: Commands,
    /// `commands.setup` runs before its first prompt, and not only in a worktree that is made anew.
    pub sets_up: bool,
    /// Where each runs, from the top of its checkout. A project's run at the top.
    pub setup_folder: String,
    pub check_folder: String,
    pub repairs: u32,
    /// The branch that it lands on, unless another is named.
    pub target: Option<String>,
    pub on_limit: OnLimit,
    /// For itself and its descendants together.
    pub budget: Budget,
    pub questions: Questions,
    pub fork: Option<Fork>,
}

/// The conversation that a task begins with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub task: TaskId,
    pub session: String,
    pub directory: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub path: String,
    pub branch: String,
    /// The branch and commit that it started from.
    pub base: String,
    /// The checkout that it was made from.
    pub origin: String,
}

/// Which turn ended, and how.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub seq: u32,
    pub state: State,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadReports {
    pub seq: u32,
    pub reports: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub time: Millis,
    pub text: String,
    pub report: bool,
}

/// What a person's own probe found of a harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub verdict: super::words::Verdict,
    pub version: String,
    /// How many of its adapters may live at once.
    pub limit: usize,
}

impl Spec {
    /// Its checkout, or else its directory.
    pub fn place(&self) -> &str {
        self.root.as_ref().unwrap_or(&self.directory)
    }

    /// Its repository, or else its directory.
    pub fn project(&self) -> &str {
        let place = self.repository.as_deref().unwrap_or(self.place());
        place.strip_suffix("/.git").unwrap_or(place)
    }

    pub fn waits_out_limits(&self) -> bool {
        self.on_limit != OnLimit::Fail && !self.runs_commands
    }
}

impl Task {
    pub(crate) fn new(id: TaskId, spec: Spec, now: Millis) -> Self {
        Self {
            id,
            created: now,
            updated: now,
            settled: false,
            closed: false,
            attention: Attention::Unspecified,
            unseen_failure: false,
            turns: 0,
            last: None,
            expired: None,
            urgent: None,
            ticket: 0,
            lane: None,
            session: spec.adopted.clone(),
            has_history: spec.adopted.is_some(),
            changed_options: BTreeMap::new(),
            environment: EnvironmentRef::default(),
            limits: Limits::default(),
            awaiting: spec.after.iter().copied().collect(),
            children: Vec::new(),
            news: Vec::new(),
            reports: Vec::new(),
            read_reports: None,
            settled_as: None,
            reopened: false,
            silenced: false,
            wakes: 0,
            handoff_to: Vec::new(),
            notes: Vec::new(),
            baseline: None,
            job_lane: None,
            files: None,
            port: None,
            workspace: Workspace::Ready,
            copied: Vec::new(),
            needs_setup: spec.sets_up,
            jobs: 0,
            undecided_jobs: 0,
            check: Check::default(),
            undos: 0,
            is_unrecorded: false,
            notices: Vec::from_iter(spec.fork.as_ref().map(|_| Notice::Forked)),
            steers: Vec::new(),
            reload: None,
            opening_writes: false,
            landing: None,
            landed_turns: 0,
            usage: Usage::default(),
            tree_usage: Usage::default(),
            spec,
        }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The checkout that its running turns hold. Commands hold none.
    pub fn hold(&self) -> Option<&str> {
        let holds = matches!(self.spec.checkout, Checkout::Exclusive | Checkout::Worktree);
        self.spec.root.as_deref().filter(|_| holds && !self.spec.runs_commands)
    }

    /// The checkout through which a baseline of format 1 is still to be imported.
    pub fn unimported(&self) -> Option<String> {
        let origin = self.spec.worktree.as_ref().map(|tree| &tree.origin);
        let is_unimported = matches!(self.baseline, Some(Baseline::InRepository(_)));
        origin.or(self.spec.root.as_ref()).filter(|_| is_unimported).cloned()
    }

    /// A checkout that could not be recorded once is not waited for again.
    pub fn takes_snapshots(&self) -> bool {
        self.spec.root.is_some() && !matches!(self.baseline, Some(Baseline::Failed(_)))
    }

    pub fn lanes(&self) -> impl Iterator<Item = LaneId> + use<> {
        self.lane.into_iter().chain(self.job_lane)
    }

    pub fn has_lane(&self) -> bool {
        self.lanes().next().is_some()
    }

    /// The lane in which this turn would run, if that is alive.
    pub(crate) fn lane_for(&self, turn: &Turn) -> Option<LaneId> {
        if turn.is_job() { self.job_lane } else { self.lane }
    }

    pub fn harness_for(&self, turn: &Turn) -> &str {
        if turn.is_job() { JOB_HARNESS } else { &self.spec.harness }
    }

    pub fn route_for(&self, turn: &Turn) -> Route {
        match turn.is_job() {
            true => Route {
                harness: JOB_HARNESS.to_owned(),
                login: 0,
                model: String::new(),
                waits_out_limits: false,
                runs_commands: true,
            },
            false => {
                let route = self.route(turn.environment);
                let model = turn.options.get("model").map(|name| name.to_lowercase());
                Route { model: model.unwrap_or(route.model), ..route }
            }
        }
    }

    /// That of its agent.
    pub(crate) fn route(&self, environment: EnvironmentRef) -> Route {
        let model = self.changed_options.get("model").or(self.spec.options.get("model"));
        Route {
            harness: self.spec.harness.clone(),
            login: environment.login,
            model: model.map(|name| name.to_lowercase()).unwrap_or_default(),
            waits_out_limits: self.spec.waits_out_limits(),
            runs_commands: self.spec.runs_commands,
        }
    }

    /// The bound of its own that its tree has reached.
    pub fn excess(&self) -> Option<Excess> {
        self.spec.budget.excess(&self.tree_usage)
    }

    /// The number of its latest job.
    pub fn last_job(&self) -> Option<u32> {
        self.jobs.checked_sub(1).map(|earlier| FIRST_JOB + earlier)
    }

    pub fn landing_stage(&self) -> Option<&LandingStage> {
        self.landing.as_ref().map(|landing| &landing.stage)
    }

    pub fn is_landing(&self) -> bool {
        self.landing.as_ref().is_some_and(Landing::is_under_way)
    }

    /// It is being landed, or waits for that.
    pub fn is_to_land(&self) -> bool {
        self.landing.as_ref().is_some_and(Landing::is_open)
    }

    pub(crate) fn repairs_for_landing(&self) -> bool {
        matches!(self.landing_stage(), Some(LandingStage::Repairing(_)))
    }

    pub fn did_not_land(&self) -> bool {
        matches!(self.landing_stage(), Some(LandingStage::Failed { .. }))
    }

    pub(crate) fn last_completed(&self) -> bool {
        self.last.is_some_and(|last| last.state == State::Completed)
    }

    pub(crate) fn note(&mut self, text: impl Into<String>, now: Millis) {
        self.record(Note { time: now, text: text.into(), report: false });
    }

    pub(crate) fn record(&mut self, note: Note) {
        if self.notes.len() == NOTE_LIMIT {
            self.notes.remove(0);
        }
        self.notes.push(note);
    }
}
