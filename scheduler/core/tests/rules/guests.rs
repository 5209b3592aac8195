use lanes_core::*;

use crate::bench::Bench;

const STALE: u64 = 1000;

fn check_in(session: impl ToString, lease: bool) -> Verb {
    Verb::CheckIn(Box::new(Guest { session: session.to_string(), lease, ..Guest::default() }))
}

fn has_lease(bench: &Bench) -> bool {
    bench.world.guest_presence(bench.now).iter().any(|guest| guest.holds_checkout)
}

#[test]
fn only_a_lease_sets_a_timer() {
    let mut bench = Bench::with_lanes(1);
    bench.call(check_in("a", false)).unwrap();
    assert_eq!(bench.world.deadline(), None);
    bench.pass(5);
    bench.call(check_in("a", true)).unwrap();
    assert_eq!(bench.world.deadline(), Some(Uptime(5 + STALE)));
    bench.suspend(100 * STALE);
    assert!(has_lease(&bench));
    bench.pass(STALE);
    assert_eq!((bench.world.deadline(), has_lease(&bench)), (None, false));
}

#[test]
fn finished_and_stale_sessions_are_forgotten_after_a_day() {
    let mut bench = Bench::with_lanes(1);
    bench.call(check_in("finished", false)).unwrap();
    bench.call(check_in("stale", false)).unwrap();
    bench.call(Verb::CheckOut("finished".into())).unwrap();
    bench.pass(REMEMBERED);
    assert_eq!(bench.world.guest_presence(bench.now).len(), 1);
    bench.pass(STALE);
    bench.call(check_in("new", false)).unwrap();
    assert_eq!(bench.world.guests.keys().collect::<Vec<_>>(), ["new"]);
}

#[test]
fn at_the_limit_only_a_session_that_has_ended_makes_room() {
    let mut bench = Bench::with_lanes(1);
    (0..GUEST_LIMIT).for_each(|number| bench.call(check_in(number, false)).unwrap());
    assert_eq!(bench.call(check_in("more", false)), Err(Refusal::TooManyGuests));
    bench.call(Verb::CheckOut("7".into())).unwrap();
    bench.call(check_in("more", false)).unwrap();
    assert!(bench.world.guests.len() == GUEST_LIMIT && !bench.world.guests.contains_key("7"));
}
