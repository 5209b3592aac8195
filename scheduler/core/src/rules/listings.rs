//! The end of a request for a harness's sessions. Planning gives it its lane.

use lanes_proto::v1::Session;

use crate::command::ListingId;
use crate::rows::*;
use crate::world::{ListingFailure, World};

/// How often a harness is started before it is given up on.
pub(super) const TRIES: u32 = 3;

impl World {
    fn listing_in(&self, lane: LaneId) -> Option<ListingId> {
        self.listings.iter().find(|(_, state)| state.lane == Some(lane)).map(|(&id, _)| id)
    }

    /// With `retry`, another start might work. The first outcome stands.
    pub(crate) fn end_listing(&mut self, lane: LaneId, outcome: Outcome, retry: bool) {
        if let Some(id) = self.listing_in(lane).filter(|&id| self.listings[id].outcome.is_none()) {
            let state = self.listings.edit(id);
            state.outcome = Some(outcome);
            state.tries = if retry { state.tries + 1 } else { TRIES };
        }
        self.retire(lane);
    }

    /// Its lane is gone, so the place is free by the time that the answer is given.
    pub(crate) fn answer_listing(&mut self, lane: LaneId, sessions: Vec<Session>) {
        let Some(id) = self.listing_in(lane) else { return };
        let state = self.listings.edit(id);
        state.lane = None;
        state.answer = match state.outcome.take() {
            Some(outcome) if outcome.state == State::Completed => Some(Ok(sessions)),
            Some(outcome) if state.tries >= TRIES => {
                Some(Err(ListingFailure::Failed(outcome.detail)))
            }
            _ => None,
        };
    }
}
