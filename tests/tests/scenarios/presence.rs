//! Who is at work where, and leases.

use std::fs;

use lanes_tests::home::{Home, Setup};
use serde_json::Value;

use crate::children::{assert_has, delegate, spawn};

/// The one entry of `presence --all` that has this value in this field.
fn entry(home: &Home, field: &str, value: &str) -> Value {
    let all = home.json(&["presence", "--all"]);
    let found = all.as_array().unwrap().iter().find(|entry| entry[field] == value);
    found.unwrap_or_else(|| panic!("no {field} {value} in {all:#}")).clone()
}

#[test]
fn a_session_is_found_from_its_project_when_that_is_unambiguous() {
    let home = Home::new();
    home.init_git();
    fs::create_dir(home.project.join("src")).unwrap();
    home.run(&["heartbeat"]).exits(4).says("lanes checkin");
    let first = home.ok(&["checkin", "-a", "mine", "-C", "src", "--role", "tester"]);
    assert_eq!(home.json(&["heartbeat"])["session"], first);

    let second = home.ok(&["checkin", "-a", "mine"]);
    home.ok(&["checkin", "-a", "mine", "-C", "../user"]);
    home.run(&["checkout"]).exits(1).says(&first).says(&second);
    home.run(&["checkin", "-a", "another", "--session", &first]).exits(1).says("is that of mine");
    home.ok(&["checkout", "--session", &second]);
    home.run(&["heartbeat", "--session", &second]).exits(1).says("has checked out");
    home.kill(home.scheduler_pid());

    let here = home.json(&["presence", "-C", "src"]);
    let [session] = &here.as_array().unwrap()[..] else { panic!("{here:#}") };
    assert!(session["status"] == "active" && session["roles"][0] == "tester", "{session:#}");
    assert!(
        session["pid"] == std::process::id()
            && session["project"] == home.project.to_str().unwrap()
    );
    assert!(entry(&home, "session", &second)["finish_time"].is_string());
    assert_eq!(fs::read_dir(&home.project).unwrap().count(), 2, "only .git and src");
}

#[test]
fn the_mode_of_a_guest_follows_from_its_tree_and_its_run() {
    let home = Home::new();
    let check_in = |agent, session, more: &[&str]| {
        home.json(&[&["checkin", "-a", agent, "--session", session], more].concat())["mode"].clone()
    };
    assert_eq!(check_in("x", "top", &[]), "single");
    assert_eq!(check_in("x", "sub", &["--parent", "top"]), "subagents");
    assert_eq!(check_in("y", "other", &["--parent", "top"]), "orchestrated");
    assert_eq!(entry(&home, "session", "top")["mode"], "orchestrated");
    assert_eq!(check_in("x", "one", &["--run", "night"]), "single");
    assert_eq!(check_in("x", "two", &["--run", "night"]), "chain");
    assert_eq!(check_in("x", "loop", &["--parent", "loop"]), "single");
}

#[test]
fn tasks_appear_by_themselves() {
    let home = Home::new();
    home.run(&["run", "-n", "done", "say Hi."]).exits(0);
    home.start("first", "hang");
    home.ok(&["run", "-d", "-n", "next", "--after", "first", "say Hi."]);
    delegate(&home, &[], &spawn("kid", "hang"));
    home.until_state("boss", "waiting_for_children");
    ["kid", "first"].into_iter().for_each(|task| drop(home.until_state(task, "running")));
    for (task, status, mode) in [
        ("done", "finished", "single"),
        ("first", "active", "chain"),
        ("next", "waiting", "chain"),
        ("boss", "waiting", "subagents"),
        ("kid", "active", "subagents"),
    ] {
        let entry = entry(&home, "task", task);
        assert!(entry["status"] == status && entry["mode"] == mode, "{entry:#}");
    }
    let kid = entry(&home, "task", "kid");
    assert!(kid["run"] == "boss" && kid["parent"] == home.show("boss")["session_id"], "{kid:#}");
    assert_eq!(kid["pid"], home.worker_pid("kid"));
    assert!(!home.ok(&["presence"]).contains("done"));
}

#[test]
fn a_lease_is_the_hold_that_tasks_take() {
    let home = Home::new();
    let lease = ["checkin", "-a", "mine", "--session", "s1", "--lease"];
    home.run(&lease).exits(1).says("not in a git checkout");
    home.init_git();
    home.ok(&["checkin", "-a", "mine", "--session", "s1"]);
    home.start("early", "gate go; say Done.");
    home.until_state("early", "running");
    home.run(&lease).exits(1).says("early holds");
    home.open_gate("go");
    home.run(&["wait", "early"]).exits(0);

    home.until("the checkout to be free", || home.run(&lease).code == 0);
    home.run(&["checkin", "-a", "rival", "--lease"]).exits(1).says("mine (session s1) holds");
    home.start("late", "say Done.");
    home.ok(&["restart"]);
    assert_has(&home.ok(&["show", "late"]), &["queued (checkout)", "mine (session s1) holds"]);
    home.ok(&["checkout"]);
    home.run(&["wait", "late"]).exits(0);
}

#[test]
fn a_lease_lapses_with_the_heartbeat_and_is_not_given_back_unasked() {
    let home = Home::new();
    home.init_git();
    home.ok(&["checkin", "-a", "mine", "--lease"]);
    home.start("queued", "say Done.");
    assert_eq!(home.show("queued")["waiting_for"], "checkout");
    home.configure(&Setup { config: "[timeouts]\nstale = \"1s\"".into(), ..Setup::default() });
    home.ok(&["restart"]);
    home.run(&["wait", "queued"]).exits(0);

    assert_eq!(entry(&home, "agent", "mine")["status"], "stale");
    assert_has(&home.ok(&["presence"]), &["stale", "lease lapsed"]);
    let revived = home.run(&["heartbeat", "--json"]).exits(0).says("lease has lapsed").json();
    assert!(revived["status"] == "active" && revived["holds_checkout"] == false, "{revived:#}");
}
