//! All unfinished work. Only [`step`](crate::step) changes it.

mod actions;
mod index;
mod line;
mod order;
mod room;
mod standing;
mod status;
mod survey;
mod table;
mod upkeep;
mod vitals;
mod wait;

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::v1::{Prompt, Session};

pub(crate) use self::line::Position;
pub(crate) use self::room::{Appetites, Reading};
pub use self::room::{Reserves, Room, Shortage, Supply};
pub(crate) use self::survey::{Contested, Survey};
pub use self::table::Table;
pub use self::vitals::Directions;
pub use self::wait::{Holder, Occupants, Wait};
use self::{index::Index, vitals::Vitals};
use crate::command::{Listing, ListingId, Settings, Trust};
use crate::product::Product;
use crate::rows::*;
use crate::time::{Millis, Now, Uptime};

/// Finished rows leave it after each step, and a rule loads those that it needs.
#[derive(Clone, Debug, Default)]
pub struct World {
    pub tasks: Table<TaskId, Task>,
    pub turns: Table<TurnKey, Turn>,
    pub lanes: Table<LaneId, Lane>,
    pub approvals: Table<ApprovalId, Approval>,
    pub chores: Table<ChoreKey, Chore>,
    pub guests: Table<String, Guest>,
    pub probes: Table<String, Probe>,
    pub pauses: Table<Scope, Pause>,
    pub quotas: Table<String, Quota>,
    pub offers: Table<String, Offer>,
    /// What this step adds to the ledger.
    pub spendings: Vec<Spending>,
    /// The prompts of the turns that this step made.
    pub prompts: Vec<(TurnKey, Prompt)>,
    /// What a person accepted in this step.
    pub trust: Option<Trust>,
    pub counters: Counters,

    // The rest is not stored.
    pub settings: Settings,
    /// Lanes is shutting down: every lane stops, and no turn starts.
    pub closing: bool,
    /// Why no worker can be started, if none can.
    pub obstacle: Option<String>,
    pub(crate) now: Now,
    pub(crate) deadline: Option<Uptime>,
    pub(crate) alarm: Option<Millis>,
    /// The ledger's total, without this step.
    pub(crate) day: Day,
    pub(crate) listings: Table<ListingId, ListingState>,
    pub(crate) vitals: BTreeMap<LaneId, Vitals>,
    pub(crate) index: Index,
    /// The sessions of the guests that have a lease.
    pub(crate) leases: BTreeSet<String>,
    pub(crate) reading: Reading,
    pub(crate) appetites: Appetites,
    /// As the last planning left it.
    pub(crate) survey: Survey,
    /// Tasks whose start failed, and when each may try again.
    pub(crate) restarts: BTreeMap<TaskId, Uptime>,
    pub(crate) running_chores: BTreeMap<TaskId, ChoreKind>,
    /// The tasks that begin no chore, since a lane still loads a session in their checkout.
    pub(crate) put_off: BTreeSet<TaskId>,
    /// The chore that reported in this step, and what it came to.
    pub(crate) finished_chore: Option<(ChoreKey, Result<Product, String>)>,
    /// Interrupts that took effect and could not be stored. Each step applies them first.
    pub(crate) unstored_interrupts: BTreeSet<(TaskId, Option<u32>)>,
    /// Tasks that look different although no row of theirs changed.
    pub(crate) looks_changed: BTreeSet<TaskId>,
    /// Those of a step that was undone. What changed for them stays so, and the next step looks again.
    pub(crate) unstored_looks: BTreeSet<TaskId>,
    /// Those far back in line may look different.
    pub(crate) line_changed: bool,
}

/// The last of each number that was given out. A step that is rolled back only skips some.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub lane: u64,
    pub approval: u64,
    pub ticket: u64,
    /// It goes round.
    pub port_range: u16,
}

/// All unfinished work, as it is stored.
#[derive(Default)]
pub struct Unfinished {
    /// Those that are unsettled, or have a lane or a turn that has not ended.
    pub tasks: Vec<Task>,
    pub turns: Vec<Turn>,
    pub lanes: Vec<Lane>,
    pub approvals: Vec<Approval>,
    pub chores: Vec<Chore>,
    pub guests: Vec<Guest>,
    pub probes: Vec<(String, Probe)>,
    pub pauses: Vec<Pause>,
    pub quotas: Vec<(String, Quota)>,
    pub offers: Vec<(String, Offer)>,
    pub day: Day,
    /// The harness and the peak memory of the latest turns, the oldest first.
    pub peaks: Vec<(String, u64)>,
    pub last_lane: u64,
    pub last_approval: u64,
    pub last_port_range: u16,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ListingState {
    pub listing: Listing,
    pub lane: Option<LaneId>,
    pub tries: u32,
    /// How its lane's work ended.
    pub outcome: Option<Outcome>,
    pub answer: Option<Result<Vec<Session>, ListingFailure>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ListingFailure {
    /// A listing never waits for a place.
    NoPlace(Wait),
    Failed(String),
}

impl World {
    /// Its first command must be [`Command::Start`](crate::Command::Start).
    pub fn restore(stored: Unfinished, settings: Settings) -> Self {
        let landings = stored.tasks.iter().filter_map(|task| Some(task.landing.as_ref()?.ticket));
        let ticket = stored.tasks.iter().map(|task| task.ticket).chain(landings).max().unwrap_or(0);
        let mut appetites = Appetites::default();
        stored.peaks.into_iter().for_each(|(harness, peak)| appetites.learn(harness, peak));
        Self {
            appetites,
            tasks: stored.tasks.into_iter().map(|task| (task.id, task)).collect(),
            turns: stored.turns.into_iter().map(|turn| (turn.key, turn)).collect(),
            lanes: stored.lanes.into_iter().map(|lane| (lane.id, lane)).collect(),
            approvals: stored.approvals.into_iter().map(|ask| (ask.id, ask)).collect(),
            chores: stored.chores.into_iter().map(|chore| (chore.key(), chore)).collect(),
            guests: stored.guests.into_iter().map(|it| (it.session.clone(), it)).collect(),
            probes: stored.probes.into_iter().collect(),
            pauses: stored.pauses.into_iter().map(|pause| (pause.scope.clone(), pause)).collect(),
            quotas: stored.quotas.into_iter().collect(),
            offers: stored.offers.into_iter().collect(),
            day: stored.day,
            counters: Counters {
                lane: stored.last_lane,
                approval: stored.last_approval,
                ticket,
                port_range: stored.last_port_range,
            },
            settings,
            ..Self::default()
        }
    }

    /// When the world next has something to do by itself, and wants a `Tick`.
    pub fn deadline(&self) -> Option<Uptime> {
        self.deadline
    }

    /// The same by the wall clock, which goes on while the machine sleeps.
    pub fn alarm(&self) -> Option<Millis> {
        self.alarm
    }

    /// As [`Self::has_come`], by the wall clock.
    pub(crate) fn has_struck(&mut self, time: Millis) -> bool {
        if time > self.now.wall {
            self.alarm = Some(self.alarm.map_or(time, |alarm| alarm.min(time)));
        }
        time <= self.now.wall
    }

    /// Whether `time` has come. If not, there will be a step when it does.
    pub(crate) fn has_come(&mut self, time: Uptime) -> bool {
        if time > self.now.uptime {
            self.deadline = Some(self.deadline.map_or(time, |deadline| deadline.min(time)));
        }
        time <= self.now.uptime
    }
}
