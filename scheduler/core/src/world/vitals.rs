//! What is known of a lane only while this scheduler runs, and what it wants of the lane.

use lanes_proto::worker::{Answer, Halt, Health, Steer};

use crate::rows::Outcome;
use crate::time::Uptime;

#[derive(Clone, Debug, Default)]
pub struct Vitals {
    pub health: Option<Health>,
    /// When it was given its place, if this scheduler did that.
    pub opened: Option<Uptime>,
    /// The agent went on after its turn, and has not been seen to stop.
    pub after_turn: bool,
    /// When it entered the phase that `health` tells of.
    pub phase_began: Uptime,
    /// When the next pulse counts as missed.
    pub pulse_due: Option<Uptime>,
    pub missed_pulses: u32,
    /// Why the worker is being killed, if it is.
    pub condemned: Option<String>,
    /// Its processes are gone, though that may not be stored yet.
    pub dead: bool,
    /// A turn's stop, and the lane's end, that were ordered when nothing could be stored.
    pub unstored_halt: Option<(u32, Outcome)>,
    pub unstored_retirement: bool,
    pub last_directions: Option<Directions>,
}

/// What a lane should be doing. Saying it twice changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directions {
    /// Start the adapter, and open no session.
    pub start: bool,
    pub launch: bool,
    pub turn: Option<u32>,
    pub halt: Option<Halt>,
    pub retire: bool,
    pub answers: Vec<Answer>,
    pub steers: Vec<Steer>,
    /// The worker cannot be asked: kill it and all that it started.
    pub kill: bool,
}
