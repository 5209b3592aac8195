//! Reads how much memory and disk there is for new lanes.

use lane_shared::supply;
use lanes_core::{Room, Supply};
use lanes_setup::home::Home;

pub fn measure(home: &Home) -> Room {
    let for_core = |supply::Supply { free, total }| Supply { free, total };
    Room { memory: supply::memory().map(for_core), disk: supply::disk(&home.state).map(for_core) }
}
