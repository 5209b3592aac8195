//! `--ttl`, and how durations are read.

use std::fs;
use std::time::SystemTime;

use lanes_tests::home::{Home, Setup};

use super::within_a_limit;
use crate::children::{assert_has, delegate, prompts, spawn, with_lanes};

/// The task `t`, whose first turn has completed and whose second expired meanwhile.
/// `meanwhile` runs before the expiry.
fn with_an_expired_backup(meanwhile: impl Fn(&Home)) -> Home {
    let home = within_a_limit(|ttl| {
        let home = Home::new();
        home.start("t", "gate go; say one");
        home.ok(&["send", "-d", "--ttl", ttl, "t", "say backup"]);
        meanwhile(&home);
        (home.turn("t", 2)["state"] == "queued").then_some(home)
    });
    home.until_task("t", "the expiry", |task| task["turns"][1]["cause"] == "expired");
    home.open_gate("go");
    home
}

#[test]
fn an_expiry_holds_what_follows() {
    let home = with_an_expired_backup(|home| home.queue("t", "say delete"));
    assert_eq!(home.outcomes("t"), ["completed", "cancelled/expired", "queued/held"]);
    assert_ne!(home.run(&["wait", "t"]).code, 0);
    assert_eq!(home.show("t")["attention"], "held");
    home.ok(&["resume", "t"]);
    home.ok(&["wait", "t"]);
    assert_eq!(home.ledger().prompts(), ["gate go; say one", "say delete"]);
}

#[test]
fn an_expiry_is_no_success_for_wait() {
    let home = with_an_expired_backup(|_| ());
    home.run(&["wait", "t"]).exits(5);
    home.ok(&["restart"]);
    home.run(&["wait", "t"]).exits(5);
    assert_eq!(home.show("t")["attention"], "failed");
    home.ok(&["send", "t", "say backup"]);
    home.ok(&["wait", "t"]);
}

#[test]
fn an_expiry_is_no_success_for_after() {
    let follow = |home: &Home, name: &str| {
        home.ok(&["run", "-d", "-n", name, "--after", "t", "say delete"]);
    };
    let home = with_an_expired_backup(|home| follow(home, "early"));
    home.run(&["wait", "t"]);
    follow(&home, "late");
    for task in ["early", "late"] {
        assert_eq!(home.outcomes(task), ["queued/held"], "{task}");
    }
}

#[test]
fn a_parent_hears_of_a_childs_expiry_though_an_earlier_turn_completed() {
    let home = Home::new();
    delegate(&home, &[], &spawn("kid", "note working; gate go; say one"));
    home.until_noted("working");
    home.ok(&["send", "-d", "--ttl", "1ms", "kid", "say backup"]);
    home.until_task("kid", "the expiry", |task| task["turns"][1]["cause"] == "expired");
    home.open_gate("go");
    home.ok(&["wait", "boss"]);
    assert_has(&prompts(&home, "boss")[1], &["expired"]);
}

#[test]
fn an_expiry_while_no_scheduler_runs_is_announced_by_the_next() {
    let (home, expiry) = within_a_limit(|ttl| {
        let config = "notify = ['notifier']".into();
        let home = Home::with(Setup { lanes: Some(1), config, ..Setup::default() });
        home.stand_in("notifier", "cat >> $HOME/events");
        home.start_hanging("busy", "");
        let turn = &home.json(&["run", "-d", "-n", "late", "--ttl", ttl, "say never"])["turn"];
        let expiry = humantime::parse_rfc3339(turn["expire_time"].as_str()?).unwrap();
        home.ok(&["shutdown"]);
        (SystemTime::now() < expiry).then_some((home, expiry))
    });
    home.until("the time to pass", || SystemTime::now() > expiry);
    // Events come in order, so the expiry's is not later than this one's.
    home.ok(&["run", "-n", "marker", "say now"]);
    let events = home.until_some("the events", || {
        let events = fs::read_to_string(home.root().join("user/events")).ok()?;
        events.contains("marker: turn 1").then_some(events)
    });
    assert_eq!(events.matches("late: turn 1 cancelled (expired)").count(), 1, "{events}");
}

#[test]
fn a_ttl_of_zero_is_no_limit() {
    let home = with_lanes(1);
    home.start("busy", "gate go");
    home.ok(&["run", "-d", "-n", "t", "--ttl", "0", "say one"]);
    home.ok(&["send", "-d", "t", "--ttl", "0s", "say two"]);
    assert!(home.turn("t", 1)["expire_time"].is_null());
    home.open_gate("go");
    assert_eq!(home.outcomes("t"), ["completed", "completed"]);
}

#[test]
fn a_unit_that_may_be_minutes_or_months_is_refused_wherever_a_duration_is_read() {
    let home = Home::new();
    home.ok(&["run", "-n", "t", "say one"]);
    for command in [
        &["run", "--ttl", "10M", "say never"][..],
        &["send", "--ttl", "1h10M", "t", "say never"],
        &["run", "--timeout", "hard=10M", "say never"],
        &["wait", "--timeout", "10M", "t"],
        &["prune", "--older-than", "10M"],
    ] {
        assert_has(&home.run(command).exits(2).stderr, &["10M", "month"]);
    }
    home.configure(&Setup { config: "[timeouts]\nidle = '10M'".into(), ..Setup::default() });
    home.run(&["run", "say never"]).exits(1).says("10M").says("month");
    assert_eq!(home.ledger().prompts(), ["say one"]);
}
