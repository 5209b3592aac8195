//! A task keeps its conversation, or says that it is lost.

use lanes_tests::agent::Event;
use lanes_tests::home::Home;

/// Runs a turn and ends its lane, so that the next turn must load the session.
fn closed_task(home: &Home) -> String {
    home.ok(&["run", "-n", "a", "say old"]);
    home.json(&["close", "a"])["session_id"].as_str().unwrap().to_owned()
}

#[test]
fn a_load_that_fails_or_comes_back_empty_is_a_lost_session() {
    for (flags, cause) in [(&[][..], "load_refused"), (&["--load-unknown"], "history_missing")] {
        let home = Home::new();
        home.agent.delete_session(&closed_task(&home)).unwrap();
        home.agent_flags(flags);
        home.run(&["send", "a", "say new"]).exits(6);
        assert_eq!(home.states("a")[1], format!("session_lost/{cause}"));
        assert_eq!(
            (home.ledger().count(&Event::New), home.ledger().prompts()),
            (1, vec!["say old"])
        );
    }
}

#[test]
fn a_later_send_tries_the_load_again() {
    let home = Home::new();
    closed_task(&home);
    home.agent_flags(&["--on-load", "error gone"]);
    home.run(&["send", "a", "say new"]).exits(6);
    home.agent_flags(&[]);
    assert!(home.ok(&["send", "-q", "a", "print history"]).contains("say old"));
}

#[test]
fn a_login_error_at_a_load_is_not_a_lost_session() {
    let home = Home::new();
    closed_task(&home);
    home.agent_flags(&["--on-load", "error code=-32000 Log in"]);
    home.run(&["send", "a", "say new"]).exits(1);
    assert_eq!(home.states("a")[1], "failed/auth_required");
}

#[test]
fn a_late_or_huge_replay_is_not_output() {
    for replay in ["end; sleep 100ms; replay", "replay; flood 1 size=30M"] {
        let home = Home::new();
        closed_task(&home);
        home.agent_flags(&["--on-load", replay]);
        assert_eq!(home.json(&["send", "a", "say new"])["text"], "new");
    }
}

#[test]
fn a_session_that_never_had_a_prompt_is_replaced_and_the_history_says_so() {
    let home = Home::new();
    home.agent_flags(&["--save-at-prompt"]);
    home.run(&["run", "-n", "a", "exit 1"]).exits(1);
    let first = home.show("a")["session_id"].take();
    // Whether or not that prompt was saved, the session produced nothing.
    let _ = home.agent.delete_session(first.as_str().unwrap());
    home.ok(&["send", "a", "say runs"]);
    let task = home.show("a");
    assert!(
        task["session_id"] != first && task["notes"].to_string().contains("session"),
        "{task:#}"
    );
}

#[test]
fn the_mode_and_model_are_set_again_after_a_load_or_the_turn_fails() {
    let home = Home::new();
    home.agent_flags(&[
        "--option",
        "model=small,large",
        "--modes",
        "auto,careful",
        "--reset-on-load",
    ]);
    home.run(&["run", "--model", "huge", "say x"]).exits(1).says("small, large");
    home.ok(&["run", "-n", "a", "--model", "large", "--mode", "careful", "say one"]);
    home.ok(&["close", "a"]);
    assert_eq!(home.ok(&["send", "-q", "a", "print option model; print mode"]), "largecareful");
    home.ok(&["close", "a"]);
    home.agent_flags(&[]);
    home.run(&["send", "a", "say never"]).exits(1);
    assert!(home.ledger().delivery("say never").is_none());
}

#[test]
fn a_session_has_one_owner_and_closing_frees_it() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say old"]);
    let listed = home.json(&["sessions", "scripted"])[0].take();
    assert_eq!(listed["task"], "a");
    let adopt = [
        "run",
        "-q",
        "-n",
        "b",
        "-C",
        "/",
        "--session",
        listed["id"].as_str().unwrap(),
        "print history",
    ];
    home.run(&adopt).exits(1).says("belongs to a");
    home.ok(&["close", "a"]);
    assert!(home.ok(&adopt).contains("say old"));
    assert_eq!(home.show("b")["directory"], home.project.to_str().unwrap());
    home.run(&["send", "a", "say mine"]).exits(1).says("belongs to b");
    home.run(&["run", "--session", "unknown", "say x"]).exits(4);
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_listing_never_waits_for_a_place() {
    let home = Home::with(lanes_tests::home::Setup { lanes: Some(1), ..Default::default() });
    home.start_hanging("a", "");
    home.run(&["sessions", "scripted"]).exits(1).says("no place free");
    assert_eq!(home.states("a"), ["running"]);
}

#[test]
fn rm_deletes_the_record_but_not_the_session() {
    let home = Home::new();
    home.start_hanging("a", "say one");
    home.run(&["rm", "a"]).exits(1);
    home.ok(&["interrupt", "a"]);
    home.ok(&["rm", "a"]);
    home.run(&["show", "a"]).exits(4);
    assert_eq!(std::fs::read_dir(home.paths.tasks()).unwrap().count(), 0);
    assert_eq!(home.json(&["sessions", "scripted"]).as_array().unwrap().len(), 1);
}
