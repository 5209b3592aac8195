//! The wall clock jumps, as it does after a suspend. libfaketime moves it for Lanes alone.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use lanes_tests::home::{Home, Running, Setup};
use serde_json::Value;

/// A home whose scheduler, and so its workers, read the wall clock's offset from a file.
fn serving(config: &str) -> (Home, Running) {
    let home = Home::with(Setup { lanes: Some(8), config: config.into(), ..Setup::default() });
    set_clock(&home, "+0");
    let library =
        Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library = String::from_utf8(library.expect("install faketime").stdout).unwrap();
    let mut serve = home.command(&["serve"]);
    serve
        .env("LD_PRELOAD", library.trim())
        .env("FAKETIME_TIMESTAMP_FILE", home.root().join("clock"));
    serve.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let scheduler = Running::start(&mut serve);
    scheduler.until_printed("serving");
    (home, scheduler)
}

fn set_clock(home: &Home, offset: &str) {
    let staged = home.root().join("clock.new");
    fs::write(&staged, offset).unwrap();
    fs::rename(staged, home.root().join("clock")).unwrap();
}

/// Has the scheduler take some steps, and gives the time that it took it to be.
fn time_of_a_turn(home: &Home) -> SystemTime {
    let result = home.json(&["run", "-C", "../user", "say tick"]);
    humantime::parse_rfc3339(result["turn"]["create_time"].as_str().unwrap()).unwrap()
}

fn guest(home: &Home) -> Value {
    let sessions = home.json(&["presence", "--all"]);
    sessions.as_array().unwrap().iter().find(|session| session["agent"] == "guest").unwrap().clone()
}

const TWO_HOURS: Duration = Duration::from_secs(2 * 3600);

#[test]
fn a_jump_of_three_hours_ends_nothing() {
    let (home, _scheduler) = serving("");
    home.init_git();
    home.ok(&["checkin", "-a", "guest", "--lease"]);
    home.start("behind-the-lease", "say never");
    let outside = |name: &str, script: &str| {
        home.ok(&["run", "-d", "-C", "../user", "--timeout", "hard=1h", "-n", name, script]);
    };
    outside("server", "tool t; spawn setsid; tool-end t");
    outside("warm", "say one");
    outside("silent", "note silent; gate go; say done");
    home.until_task("server", "a background process", |task| task["lane_state"] == "background");
    home.until_task("warm", "a warm lane", |task| task["lane_state"] == "warm");
    home.until_noted("silent");
    let processes = home.survivors();

    set_clock(&home, "+3h");
    assert!(time_of_a_turn(&home) > SystemTime::now() + TWO_HOURS, "the clock did not jump");
    for is_restarted in [false, true] {
        if is_restarted {
            home.ok(&["restart"]);
            time_of_a_turn(&home);
        }
        let found = [
            &guest(&home)["status"],
            &home.show("behind-the-lease")["waiting_for"],
            &home.show("server")["lane_state"],
            &home.show("warm")["lane_state"],
            &home.show("silent")["state"],
        ]
        .map(Value::clone);
        let expected = ["active", "checkout", "background", "warm", "running"];
        assert_eq!(found, expected, "after a restart: {is_restarted}");
    }
    assert!(processes.iter().all(|&pid| home.is_alive(pid)));
    home.open_gate("go");
    home.ok(&["wait", "silent"]);
}

#[test]
fn a_lease_that_nobody_renews_still_ends_after_a_jump_either_way() {
    for offset in ["+3h", "-3h"] {
        let (home, _scheduler) = serving("[timeouts]\nstale = '2s'");
        home.init_git();
        home.ok(&["checkin", "-a", "guest", "--lease"]);
        set_clock(&home, offset);
        home.ok(&["run", "say mine"]);
        assert_eq!(guest(&home)["status"], "stale", "after {offset}");
    }
}
