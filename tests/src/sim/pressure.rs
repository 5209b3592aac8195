//! The machine's memory and disk: who takes them, and whether Lanes heeds that.

use lane_worker::machine::{Member, Reading};
use lanes_core::{Lane, Reserves, Room, Supply, Turn, World};
use lanes_proto::v1::LaneState;

use super::agent::Agent;
use super::disk::Disk;
use super::run::Run;

const M: u64 = 1 << 20;
/// What an adapter takes, and a tool that has swollen. Only the two together pass the bound.
const ADAPTER: u64 = 250 * M;
const HOG: u64 = 2000 * M;
pub const BOUND: u64 = 2100 * M;
pub const HOG_PID: u32 = 2;
const RESERVE: u64 = 500 * M;
pub const RESERVES: Reserves = Reserves { memory: Some(RESERVE), disk: Some(RESERVE) };
/// The oldest reading that a start may rest on.
const FRESH: u64 = 250;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scarce {
    Memory,
    Disk,
}

#[derive(Default)]
pub struct Pressure {
    /// Other programs leave none of this until then.
    pub squeeze: Option<(Scarce, u64)>,
    /// The last reading that the scheduler took, and when.
    seen: (Room, u64),
}

impl Agent {
    /// `is_swollen`: a tool of its takes far too much.
    pub fn reading(&self, is_swollen: bool) -> Reading {
        let member = |pid, memory| Member { pid, name: String::new(), memory };
        let all = [is_swollen.then(|| member(HOG_PID, HOG)), Some(member(1, ADAPTER))];
        let members: Vec<_> = all.into_iter().flatten().filter(|_| self.alive).collect();
        let memory = members.iter().map(|member| member.memory).sum();
        Reading { memory, peak: memory, members, ..Reading::default() }
    }
}

impl Run {
    /// `held` is what all lanes hold.
    pub(super) fn measure(&mut self, held: u64) -> Room {
        let Some(megabytes) = self.setup.memory else { return Room::default() };
        let squeezed = self.pressure.squeeze.filter(|(_, until)| self.now < *until);
        let supply = |what, total: u64, taken| {
            let is_squeezed = squeezed.is_some_and(|(scarce, _)| scarce == what);
            Some(Supply { free: if is_squeezed { 0 } else { total.saturating_sub(taken) }, total })
        };
        let memory = supply(Scarce::Memory, megabytes * M, held);
        let room = Room { memory, disk: supply(Scarce::Disk, 10 * RESERVE, 0) };
        self.pressure.seen = (room, self.now);
        room
    }

    /// `world` holds a step that `disk` is about to take.
    pub(super) fn judge_admissions(&mut self, world: &World, disk: &Disk) {
        let is_new = |lane: &&Lane| !disk.lanes.contains_key(&lane.id);
        let opened = world.lanes.values().filter(is_new).count() as u64;
        let (Room { memory: Some(memory), disk: Some(room) }, time) = self.pressure.seen else {
            let is_blind = opened > 0 && self.setup.memory.is_some();
            return require!(self, !is_blind, "a lane is opened with no reading of the machine");
        };
        if opened == 0 {
            return;
        }
        require!(self, self.now < time + FRESH, "a lane is opened on a reading from {time}");
        if room.free >= RESERVE && memory.free >= RESERVE + opened * ADAPTER {
            return;
        }
        let is_ahead = world.lanes.values().filter(is_new).any(|lane| lane.ahead.is_some());
        require!(self, !is_ahead, "a lane that does not fit is opened ahead of its prompt");
        self.tally.count("lanes.opened_alone");
        require!(self, opened == 1, "{opened} lanes are opened at once, and do not fit");
        for lane in world.lanes.values().filter(|lane| !is_new(lane)) {
            let was_running = |it: &Turn| disk.turns.get(&it.key).is_some_and(Turn::is_active);
            let asks = world.health(lane.id).is_some_and(|it| it.pending_approvals > 0);
            let runs = world.lane_turn(lane).is_some_and(was_running) && !asks;
            require!(self, !runs, "a lane that does not fit is opened while {} runs", lane.id);
            let is_warm = world.lane_state(lane) == LaneState::Warm && !lane.is_irreplaceable();
            require!(self, !is_warm, "a lane that does not fit is opened beside warm {}", lane.id);
        }
    }
}
