//! Admission while the machine is short of memory or disk.

use lanes_core::*;
use lanes_proto::v1::Footprint;
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Health, Phase};

use crate::bench::Bench;

const M: u64 = 1 << 20;

fn free(megabytes: u64) -> Option<Supply> {
    Some(Supply { free: megabytes * M, total: 16_384 * M })
}

fn with_memory(megabytes: u64) -> Bench {
    let mut bench = Bench::with_lanes(16);
    bench.room.memory = free(megabytes);
    bench
}

fn holding(megabytes: u64) -> Health {
    let footprint = Some(Footprint { memory_bytes: megabytes * M, cpu_percent: 0 });
    Health { phase: Phase::Running.into(), footprint, ..Health::default() }
}

#[test]
fn a_burst_starts_as_many_as_fit_by_what_their_harness_took_before() {
    let mut bench = with_memory(1024 + 3500);
    let peaks = vec![("many".into(), 500 * M), ("many".into(), 1500 * M)];
    let stored = Unfinished { peaks, ..Unfinished::default() };
    bench.world = World::restore(stored, bench.world.settings.clone());
    (1..=6).for_each(|id| bench.submit(id, "many", None));
    assert_eq!((bench.active(), bench.wait(4)), (vec![1, 2, 3], Wait::Memory));
    let figures = Shortage::Memory {
        free: 4524 * M,
        reserve: 1024 * M,
        expected: 1000 * M,
        promised: 3000 * M,
    };
    assert_eq!(bench.world.shortage("many"), Some(figures));

    // What a lane has taken shows in the reading, and does not count twice.
    bench.room.memory = free(1024 + 3500 - 200);
    bench.pass(1000);
    bench.report(1, vec![Fact::Delivering(1)], holding(200));
    assert_eq!(bench.active(), [1, 2, 3]);
    // They never took the rest.
    bench.pass(29_000);
    assert_eq!(bench.active(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_harness_that_has_ended_no_turn_is_judged_by_its_live_lanes() {
    let mut bench = with_memory(1024 + 300);
    (1..=4).for_each(|id| bench.submit(id, "many", None));
    assert_eq!(bench.active(), [1]);
    bench.report(1, vec![Fact::Delivering(1)], holding(120));
    assert_eq!(bench.active(), [1, 2, 3]);
}

#[test]
fn with_no_room_at_all_warm_lanes_give_way_and_turns_run_one_at_a_time() {
    for (room, wait) in [
        (Room { memory: free(0), disk: None }, Wait::Memory),
        (Room { memory: None, disk: free(511) }, Wait::Disk),
    ] {
        let mut bench = Bench::with_lanes(4);
        bench.room = room;
        (1..=3).for_each(|id| bench.submit(id, "many", None));
        assert_eq!((bench.active(), bench.wait(2)), (vec![1], wait.clone()));
        bench.complete(1, 0);
        assert_eq!([bench.wait(2), bench.wait(3)], [Wait::Vacating, wait]);
        bench.lane_ends(bench.lane(1));
        assert_eq!(bench.active(), [2]);

        bench.room = Room::default();
        assert_eq!(bench.world.deadline(), Some(bench.now.uptime + 2000));
        bench.pass(2000);
        assert_eq!(bench.active(), [2, 3]);
    }
}

#[test]
fn room_that_was_there_a_moment_ago_opens_no_lane() {
    let mut bench = Bench::with_lanes(4);
    bench.room.disk = free(10_000);
    bench.submit(1, "many", None);
    bench.room.disk = free(10);
    bench.submit(2, "many", None);
    assert_eq!((bench.active(), bench.wait(2)), (vec![1], Wait::Disk));
}

#[test]
fn nothing_waits_for_room_behind_a_lane_that_waits_for_a_person() {
    let mut bench = with_memory(0);
    (1..=3).for_each(|id| bench.submit(id, "many", None));
    bench.report(1, vec![Fact::Delivering(1)], Health { pending_approvals: 1, ..holding(100) });
    assert_eq!(bench.active(), [1, 2]);
}

#[test]
fn a_small_machine_keeps_a_small_reserve_and_the_config_can_keep_none() {
    let mut bench = Bench::with_lanes(4);
    let small = |free| Some(Supply { free: free * M, total: 1000 * M });
    bench.room = Room { memory: small(700), disk: small(60) };
    (1..=3).for_each(|id| bench.submit(id, "many", None));
    assert_eq!(bench.active(), [1, 2]);
    let reserves = Reserves { memory: Some(0), disk: None };
    bench.step(Command::Configure(Settings { reserves, ..bench.world.settings.clone() })).unwrap();
    assert_eq!(bench.active(), [1, 2, 3]);
}

#[test]
fn a_warm_turn_needs_neither_room_nor_a_reading() {
    let mut bench = with_memory(0);
    bench.submit(1, "many", None);
    bench.complete(1, 0);
    bench.pass(5000);
    bench.send(1, NewTurn::default());
    assert_eq!((bench.active(), bench.readings), (vec![1], 1));
}

#[test]
fn a_lost_lane_is_said_to_have_held_much_of_the_memory_only_if_it_did() {
    for (megabytes, is_said) in [(9000, true), (900, false)] {
        let mut bench = with_memory(16_000);
        bench.submit(1, "many", None);
        bench.report(1, vec![Fact::Delivering(1)], holding(megabytes));
        bench.lane_ends(bench.lane(1));
        assert_eq!(format!("{:?}", bench.effects).contains("last held 8.8G"), is_said);
    }
}
