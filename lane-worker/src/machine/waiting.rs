//! Whether a lane does nothing but wait for a person, so that parking its turn would cost no work.

use super::state::Stage;
use super::{Effect, Machine};

/// An agent that has been quiet for this long, or for `park`, is not at work beside its request.
const QUIET: u64 = 60_000;
const LEAST_QUIET: u64 = 100;

/// What is known of the agent's other work. Any progress makes it `Unknown`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtherWork {
    Unknown { since: u64 },
    Sought,
    None,
}

impl Default for OtherWork {
    fn default() -> Self {
        Self::Unknown { since: 0 }
    }
}

impl Machine {
    pub(super) fn only_waits(&self) -> bool {
        self.waits() && self.other_work == OtherWork::None
    }

    fn waits(&self) -> bool {
        self.stage == Stage::Open && !self.asks.is_empty()
    }

    pub(super) fn look_deadline(&self) -> Option<u64> {
        let OtherWork::Unknown { since } = self.other_work else { return None };
        let may_park = self.limits.park > 0 && self.waits();
        may_park.then_some(since + self.limits.park.clamp(LEAST_QUIET, QUIET))
    }

    pub(super) fn look_for_work(&mut self) {
        self.other_work = OtherWork::Sought;
        self.effects.push(Effect::LookForWork);
    }

    /// Nothing tells of a tool's process that ends, so it looks again while one runs.
    pub(super) fn found_work(&mut self, any: bool) {
        if self.other_work == OtherWork::Sought {
            self.other_work =
                if any { OtherWork::Unknown { since: self.now } } else { OtherWork::None };
        }
    }
}
