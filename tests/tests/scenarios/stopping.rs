//! Interrupts, and what they leave behind: nothing.

use std::fs;

use lanes_tests::agent::Event;
use lanes_tests::home::Home;

/// A new adapter may be loading the session by now.
#[track_caller]
fn assert_gone(home: &Home, earlier: &[u32]) {
    let left = home.survivors();
    assert!(!earlier.is_empty() && !earlier.iter().any(|pid| left.contains(pid)), "{left:?}");
}

#[test]
fn no_kind_of_grandchild_survives_its_lane() {
    let home = Home::with_timeouts("cancel = '200ms'");
    home.start_hanging(
        "a",
        "on-cancel leave; spawn setsid; spawn orphan; spawn setsid orphan deaf keep-stdout",
    );
    let earlier = home.survivors();
    assert_eq!(earlier.len(), 4);
    home.ok(&["interrupt", "a"]);
    assert_gone(&home, &earlier);
    assert_eq!(home.states("a"), ["interrupted/user"]);
}

#[test]
fn a_late_interrupt_for_an_earlier_turn_reaches_nothing() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say one"]);
    home.queue("a", "note second; gate go; say two");
    home.until_noted("second");
    assert_eq!(home.json(&["interrupt", "a", "--turn", "1"])["already_finished"], true);
    home.open_gate("go");
    assert_eq!(home.outcomes("a"), ["completed", "completed"]);
    assert_eq!(home.ledger().count(&Event::Cancel), 0);
}

#[test]
fn an_agent_that_ignores_the_cancel_is_interrupting_until_it_is_dead() {
    let home = Home::with_timeouts("cancel = '1s'");
    home.start_hanging(
        "a",
        "on-cancel ignore; ignore eof; ignore term; bg repeat every=5ms append work.txt x",
    );
    let earlier = home.survivors();
    assert_eq!(home.json(&["interrupt", "-d", "a"])["turn"]["state"], "interrupting");
    home.until_state("a", "interrupted");
    let written = fs::read(home.project.join("work.txt")).unwrap();
    assert_gone(&home, &earlier);
    home.ok(&["send", "a", "say again"]);
    assert_eq!(fs::read(home.project.join("work.txt")).unwrap(), written);
}

#[test]
fn an_agent_that_wedges_on_a_cancel_works_again_next_turn() {
    let home = Home::new();
    home.start_hanging("a", "say one; on-cancel wedge");
    home.ok(&["interrupt", "a"]);
    home.ok(&["send", "a", "say two"]);
    assert_eq!(home.states("a"), ["interrupted/user", "completed"]);
}

#[test]
fn ten_interrupts_in_a_row_lose_no_input() {
    let home = Home::new();
    let script = |n| format!("say {n}; note {n}; hang");
    home.start("a", &script(0));
    (1..10).for_each(|n| home.queue("a", &script(n)));
    home.queue("a", "say last");
    for n in 0..10 {
        home.until_noted(&n.to_string());
        home.ok(&["interrupt", "a"]);
        home.ok(&["resume", "a"]);
    }
    assert_eq!(home.outcomes("a"), [vec!["interrupted/user"; 10], vec!["completed"]].concat());
    assert_eq!(home.ledger().prompts().len(), 11);
}

#[test]
fn a_turn_that_completes_as_the_interrupt_is_sent_is_completed() {
    let home = Home::new();
    home.start_hanging("a", "say done; on-cancel complete");
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.states("a"), ["completed"]);
}

#[test]
fn an_interrupt_during_start_up_sends_no_prompt() {
    let home = Home::new();
    home.agent_flags(&["--on-new", "note opening; hang"]);
    home.start("a", "say never");
    home.until_noted("opening");
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.states("a"), ["interrupted/user"]);
    assert_eq!((home.ledger().prompts().len(), home.survivors().len()), (0, 0));
}
