use lanes_core::*;
use lanes_proto::Timeout;
use lanes_proto::worker::{Health, Phase};

use crate::bench::Bench;

fn in_environment(fingerprint: u64) -> NewTurn {
    let environment =
        EnvironmentRef { file: Some(EnvironmentId(fingerprint)), fingerprint, login: 0 };
    NewTurn { environment, ..NewTurn::default() }
}

#[test]
fn a_free_place_goes_to_the_longest_waiting_and_a_task_that_ends_a_turn_goes_to_the_back() {
    let mut bench = Bench::with_lanes(1);
    [9, 5, 2].into_iter().for_each(|id| bench.submit(id, "many", None));
    bench.send(9, NewTurn::default());
    let mut order = Vec::new();
    while let [id] = bench.active()[..] {
        order.push(id);
        bench.complete(id, 0);
        if bench.world.lanes[bench.lane(id)].stopping {
            bench.lane_ends(bench.lane(id));
        }
    }
    assert_eq!(order, [9, 5, 2, 9]);
}

#[test]
fn a_blocked_task_blocks_no_other() {
    let mut bench = Bench::with_lanes(4);
    bench.submit(1, "solo", Some("/a"));
    bench.submit(2, "solo", None);
    bench.submit(3, "many", Some("/a"));
    bench.submit(4, "many", Some("/a"));
    bench.submit(5, "many", Some("/b"));
    assert_eq!(bench.active(), [1, 5]);
    assert_eq!(bench.wait(2), Wait::Harness(Occupants { tasks: vec![TaskId(1)], approval: None }));
    let held = Wait::Checkout { holder: Holder::Task(TaskId(1)), approval: None };
    assert_eq!([bench.wait(3), bench.wait(4)], [held.clone(), held]);
}

#[test]
fn the_longest_idle_lane_gives_way_and_counts_until_it_is_gone() {
    let mut bench = Bench::with_lanes(2);
    [1, 2].into_iter().for_each(|id| bench.submit(id, "many", None));
    bench.complete(2, 0);
    bench.pass(10);
    bench.complete(1, 0);
    bench.submit(3, "many", None);
    bench.submit(4, "solo", None);
    assert_eq!([bench.wait(3), bench.wait(4)], [Wait::Vacating, Wait::Vacating]);
    bench.lane_ends(bench.lane(2));
    assert_eq!((bench.active(), bench.world.lanes.len()), (vec![3], 2));
}

#[test]
fn a_background_process_gives_way_only_after_its_time_and_no_suspend_counts() {
    let mut bench = Bench::with_lanes(1);
    bench.submit(1, "many", None);
    bench.complete(1, 1);
    bench.submit(2, "many", None);
    bench.suspend(3 * 60 * 60 * 1000);
    let patience = Timeout::Background.default_millis();
    let pulse = Health { phase: Phase::Idle.into(), background_processes: 1, ..Health::default() };
    bench.pass(patience - 1);
    bench.report(1, Vec::new(), pulse);
    assert!(matches!(bench.wait(2), Wait::Lane(_)));
    assert_eq!(bench.world.deadline(), Some(Uptime(patience)));
    bench.pass(1);
    assert_eq!(bench.wait(2), Wait::Vacating);
}

#[test]
fn another_environment_replaces_the_adapter_and_its_file_goes_with_the_last_need() {
    let mut bench = Bench::with_lanes(1);
    bench.submit(1, "many", None);
    bench.send(1, in_environment(7));
    bench.complete(1, 1);
    assert_eq!(bench.wait(1), Wait::Reloading);
    assert!(bench.task(1).notes[0].text.contains("background processes"));
    bench.lane_ends(bench.lane(1));
    assert_eq!(bench.world.lanes[bench.lane(1)].environment.fingerprint, 7);
    assert!(bench.world.uses_environment(EnvironmentId(7)));
    bench.complete(1, 0);
    assert!(bench.effects.contains(&Effect::DeleteEnvironment(EnvironmentId(7))));
}

#[test]
fn while_no_worker_can_start_turns_wait_and_lose_no_try() {
    let mut bench = Bench::with_lanes(1);
    bench.submit(1, "many", None);
    let obstacle = Some("missing".to_owned());
    bench.step(Command::NeverStarted { lane: bench.lane(1), obstacle }).unwrap();
    assert_eq!(bench.wait(1), Wait::Obstacle("missing".into()));
    bench.step(Command::CanStart).unwrap();
    assert_eq!(bench.world.active_turn(TaskId(1)).map(|turn| turn.tries), Some(0));
}

#[test]
fn a_listing_takes_an_idle_place_and_waits_for_no_busy_one() {
    let mut bench = Bench::with_lanes(1);
    let listing = || Box::new(Listing { harness: "many".into(), ..Listing::default() });
    bench.submit(1, "many", None);
    bench.call(Verb::ListSessions(ListingId(1), listing())).unwrap();
    let is_refusal = |effect: &Effect| {
        matches!(
            effect,
            Effect::Announce(Event::Listed(_, Err(ListingFailure::NoPlace(Wait::Lane(_)))))
        )
    };
    assert!(bench.effects.iter().any(is_refusal));
    bench.complete(1, 0);
    bench.call(Verb::ListSessions(ListingId(2), listing())).unwrap();
    bench.lane_ends(bench.lane(1));
    assert_eq!(Vec::from_iter(bench.world.lanes.values().map(|lane| lane.task)), [None]);
}

#[test]
fn a_turn_concerns_as_many_tasks_behind_a_long_line_as_behind_a_short_one() {
    let concerned = |queued: u64| {
        let mut bench = Bench::with_lanes(1);
        (0..queued).for_each(|id| bench.submit(id, "many", Some(&format!("/worktree/{id}"))));
        bench.complete(0, 0);
        let mut effects = bench.effects.clone();
        bench.lane_ends(bench.lane(0));
        effects.extend(bench.effects.clone());
        assert!(!effects.contains(&Effect::Announce(Event::LineChanged)));
        assert_eq!(
            bench.wait(queued - 1),
            Wait::Lane(Occupants { tasks: Vec::new(), approval: None })
        );
        effects.len()
    };
    assert_eq!(concerned(20), concerned(2000));
}

#[test]
fn each_ttl_of_a_task_gets_its_own_step() {
    let mut bench = Bench::with_lanes(0);
    bench.submit(1, "solo", None);
    for ttl in [1000, 5000] {
        bench.send(1, NewTurn { ttl: Some(ttl), ..NewTurn::default() });
    }
    bench.pass(1000);
    assert_eq!(bench.world.alarm(), Some(Millis(5000)));
}
