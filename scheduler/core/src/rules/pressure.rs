//! Whether the machine has room for a new lane.

use crate::rows::*;
use crate::world::{Reading, Room, Shortage, Survey, Wait, World};

/// How often a reading is taken for a turn that waits for room.
const POLL: u64 = 2000;
/// After this long, a lane has taken what it is going to for now, and the readings show it.
const GROWING: u64 = 30_000;
/// Expected of a harness until it has been measured.
const GUESS: u64 = 256 << 20;

impl World {
    /// Asks once in every step that could open a lane, since a tool can fill a disk between two,
    /// and in no other.
    pub(crate) fn read_room(&mut self, measure: &mut Option<impl FnOnce() -> Room>) {
        if let Some(measure) = measure.take_if(|_| self.lanes.len() < self.settings.cap) {
            self.reading = Reading { room: measure(), time: self.now.uptime };
        }
    }

    pub(crate) fn has_line(&self) -> bool {
        self.index.line.heads().next().is_some()
    }

    /// Nothing tells of memory or disk that another program frees.
    pub(crate) fn await_room(&mut self, survey: &Survey) {
        if survey.waits.values().any(|wait| matches!(wait, Wait::Memory | Wait::Disk)) {
            self.has_come(self.reading.time + POLL);
        }
    }

    /// At work, and not waiting for a person, which it may do for ever.
    pub fn is_busy(&self, lane: &Lane) -> bool {
        self.is_at_work(lane) && self.health(lane.id).is_none_or(|it| it.pending_approvals == 0)
    }

    /// Notes what the lanes that are busy, or have just been opened ahead, mean for a new one.
    pub(crate) fn weigh_lanes(&self, survey: &mut Survey) {
        for lane in self.lanes.values().filter(|lane| self.is_busy(lane) || lane.ahead.is_some()) {
            survey.is_busy |= self.is_busy(lane);
            let opened = self.vitals.get(&lane.id).and_then(|vitals| vitals.opened);
            if opened.is_some_and(|opened| self.reading.time < opened + GROWING) {
                let held = self.held_by(lane).unwrap_or(0);
                survey.promised += self.expected_of(&lane.harness).saturating_sub(held);
            }
        }
    }

    fn held_by(&self, lane: &Lane) -> Option<u64> {
        Some(self.health(lane.id)?.footprint?.memory_bytes).filter(|&bytes| bytes > 0)
    }

    pub(crate) fn expected_of(&self, harness: &str) -> u64 {
        let lanes = self.lanes.values().filter(|lane| lane.harness == harness);
        let largest = || lanes.filter_map(|lane| self.held_by(lane)).max();
        self.appetites.of(harness).or_else(largest).unwrap_or(GUESS)
    }

    /// As of the last step.
    pub fn shortage(&self, harness: &str) -> Option<Shortage> {
        self.shortage_given(harness, &self.survey)
    }

    pub(crate) fn shortage_given(&self, harness: &str, survey: &Survey) -> Option<Shortage> {
        let (Room { memory, disk }, reserves) = (self.reading.room, self.settings.reserves);
        let of_disk = disk.and_then(|disk| {
            let (free, reserve) = (disk.free, reserves.of_disk(disk));
            (free < reserve).then_some(Shortage::Disk { free, reserve })
        });
        let of_memory = memory.and_then(|memory| {
            let (free, reserve) = (memory.free, reserves.of_memory(memory));
            let (expected, promised) = (self.expected_of(harness), survey.promised);
            let is_short = reserve > 0 && free < reserve + expected + promised;
            is_short.then_some(Shortage::Memory { free, reserve, expected, promised })
        });
        of_disk.or(of_memory)
    }

    /// A sentence for a lane that was lost, if it had enough of the memory to be killed for that.
    pub(crate) fn suspicion_of_memory(&self, lane: &Lane) -> Option<String> {
        let (held, total) = (self.held_by(lane)?, self.reading.room.memory?.total);
        let [held_size, total_size] = [held, total].map(lanes_proto::size);
        (held > total / 4).then(|| {
            format!(
                ". The lane last held {held_size} of the machine's {total_size}, and systemd-oomd and \
                 its like kill for that"
            )
        })
    }
}
