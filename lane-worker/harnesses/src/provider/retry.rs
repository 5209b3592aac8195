//! A harness that sleeps before it asks its model again. Lanes can wait without holding a lane.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Fault, retry_after};
use crate::dialect::Interjection;

/// Harnesses back off for no longer than this by themselves, so a longer wait is the provider's word.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Retry {
    /// The error with which the turn ends, and how many ticks from now.
    doom: Option<(Value, u64)>,
}

impl Retry {
    /// The harness says that it will wait so long after this error.
    pub fn waits(&mut self, mut error: Value, wait: Duration) {
        if wait > PATIENCE {
            retry_after(&mut error, wait);
            self.waits_long(error);
        }
    }

    /// It will wait for longer than is worth a lane, but not until the provider's own time.
    pub fn waits_long(&mut self, error: Value) {
        let is_outage = Fault::of(&error) == Fault::Outage;
        self.doom = Some((if is_outage { error } else { Fault::Limit.mark(error) }, 0));
    }

    /// It may be waiting after this error, and does not say for how long.
    pub fn waits_untold(&mut self, error: Value) {
        self.doom = (Fault::of(&error) != Fault::Neither).then_some((error, PATIENCE.as_secs()));
    }

    /// The model has answered after all.
    pub fn is_over(&mut self) {
        self.doom = None;
    }

    pub fn is_pending(&self) -> bool {
        self.doom.is_some()
    }

    pub fn tick(&mut self) -> Vec<Interjection> {
        let due = self.doom.take_if(|(_, ticks)| *ticks == 0);
        self.doom.iter_mut().for_each(|(_, ticks)| *ticks -= 1);
        Vec::from_iter(due.map(|(error, _)| Interjection::Settle(json!({"error": error}))))
    }
}
