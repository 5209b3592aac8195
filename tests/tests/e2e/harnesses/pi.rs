//! The suite on Pi, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::ENDLESS;

suite!(Pi, cfg(test));

#[test]
fn tasks_run_queue_and_stop_without_touching_each_other() {
    super::side_by_side::tasks_run_queue_and_stop_without_touching_each_other(Harness::Pi);
}

#[test]
fn with_no_login_it_says_how_and_the_next_turn_works() {
    super::turns::with_no_login_it_says_how_and_the_next_turn_works(
        Harness::Pi,
        ".pi/agent/models.json",
        "\"apiKey\"",
    );
}

#[test]
fn a_banner_is_not_output() {
    let rig = Rig::new(Harness::Pi);
    let loud = json!({"defaultProvider": "mock", "defaultModel": "m1"});
    fs::write(rig.scratch.home.join(".pi/agent/settings.json"), loud.to_string()).unwrap();
    fs::write(rig.file("AGENTS.md"), "The banner lists this file.").unwrap();
    rig.begin("a", &[], "say Hello.");
    assert_eq!(rig.ends("a", "completed")["text"], "Hello.");
}

#[test]
fn a_dead_inner_process_fails_the_turn() {
    let rig = Rig::new(Harness::Pi);
    let kill_inner = || {
        let processes = rig.agent_processes();
        let inner = processes.iter().find(|process| process.name == "pi");
        let pid = inner.unwrap_or_else(|| panic!("no pi in {processes:#?}")).pid;
        rig.kill(pid);
    };
    rig.begin("a", &[], "say Hello.");
    rig.ends("a", "completed");

    // Between turns it costs only a reload.
    kill_inner();
    rig.ok(&["send", "-d", "a", &format!("script: {ENDLESS}")]);
    rig.until_made("a", "started");

    kill_inner();
    assert_eq!(rig.ends("a", "failed")["turn"]["cause"], "agent_crashed");
    assert!(rig.agent_processes().is_empty());
}

#[test]
fn a_model_or_policy_that_it_lacks_is_refused() {
    let rig = Rig::new(Harness::Pi);
    rig.run(&["run", "--approve", "ask", "Hello."])
        .exits(1)
        .says("pi has no mode in which it asks");
    rig.run(&["run", "--model", "m3", "Hello."]).exits(1).says("it offers mock/m1, mock/m2");
    assert!(rig.model.requests().is_empty());
}
