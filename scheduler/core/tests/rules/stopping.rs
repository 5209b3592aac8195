use lanes_core::*;
use lanes_proto::worker::Health;
use lanes_proto::worker::record::Fact;

use crate::bench::Bench;

#[test]
fn an_expiry_holds_what_follows_and_is_no_success() {
    let mut bench = Bench::with_lanes(1);
    bench.submit(1, "many", None);
    bench.send(1, NewTurn { ttl: Some(500), ..NewTurn::default() });
    bench.send(1, NewTurn { ttl: Some(0), ..NewTurn::default() });
    bench.pass(500);
    bench.complete(1, 0);
    assert_eq!(bench.wait(1), Wait::Held("turn 2 expired".into()));
    let standing = bench.world.task_state(bench.task(1));
    assert_eq!(standing, Ending { seq: 2, state: State::Cancelled, cause: Cause::Expired });
    assert_eq!(bench.task(1).attention, Attention::Held);
}

#[test]
fn an_interrupt_that_cannot_be_stored_stops_the_turn_and_is_stored_later() {
    let mut bench = Bench::with_lanes(1);
    bench.submit(1, "many", None);
    bench.report(1, vec![Fact::Delivering(1)], Health::default());
    bench.disk_is_full = true;
    bench.call(Verb::Interrupt { task: TaskId(1), turn: None }).unwrap();
    let halts = |effect: &Effect| matches!(effect, Effect::Direct(_, to) if to.halt.is_some());
    assert!(bench.effects.iter().any(halts));
    assert_eq!(bench.world.active_turn(TaskId(1)).unwrap().halt(), None);
    bench.disk_is_full = false;
    bench.pass(1000);
    assert!(bench.world.active_turn(TaskId(1)).unwrap().halt().is_some());
}

#[test]
fn a_send_that_cannot_be_stored_stops_nothing() {
    let mut bench = Bench::with_lanes(1);
    bench.submit(1, "many", None);
    bench.disk_is_full = true;
    bench.send(1, NewTurn { now: true, ..NewTurn::default() });
    assert_eq!(bench.world.task_state(bench.task(1)).state, State::Starting);
}
