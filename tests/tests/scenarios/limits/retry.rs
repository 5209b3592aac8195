//! `lanes retry`.

use serde_json::json;

use super::*;
use crate::children::{assert_has, prompts};

#[test]
fn it_continues_the_failed_turn_and_then_runs_all_that_was_held() {
    let home = home("");
    home.start("a", "gate go; say Half.; error Broken");
    home.queue("a", "say Later.");
    home.start("unrelated", "error Broken");
    for (task, earlier) in [("b", "a"), ("c", "b")] {
        home.ok(&["run", "-d", "-n", task, "--after", earlier, "say Next."]);
    }
    home.ok(&["run", "-d", "-n", "both", "--after", "a", "--after", "unrelated", "say Never."]);
    home.open_gate("go");
    home.run(&["wait", "c", "both", "unrelated"]).exits(7);
    assert_has(&home.ok(&["ls"]), &["lanes retry a; resume skips turn 1"]);
    assert_has(
        &home.ok(&["show", "a"]),
        &["`lanes retry a` continues turn 1 first, `lanes resume a` skips turn 1"],
    );

    assert_eq!(home.ok(&["retry", "a"]), "a: turn 3 continues turn 1");
    home.run(&["wait", "a", "b", "c"]).exits(0);
    let heard = prompts(&home, "a");
    assert!(
        heard[1].starts_with("[Lanes]") && !heard[1].contains("Half") && heard[2] == "say Later.",
        "{heard:?}"
    );
    assert_eq!(home.states("both"), ["queued/held"]);
    home.run(&["retry", "a"]).exits(1).says("a has no turn that did not complete");
    home.ok(&["retry", "unrelated"]);
    home.run(&["wait", "both"]).exits(0);
}

#[test]
fn a_continuation_that_fails_holds_the_queue_again() {
    let home = home("");
    home.agent_flags(&["--on-prose", "error Still broken"]);
    home.start("t", "gate go; error Broken");
    home.queue("t", "say Later.");
    home.until_state("t", "running");
    home.run(&["retry", "t"]).exits(1).says("still at work");
    home.open_gate("go");
    home.run(&["wait", "t"]).exits(1);
    home.ok(&["retry", "t"]);
    assert_eq!(home.outcomes("t"), ["failed/agent_error", "queued/held", "failed/agent_error"]);
}

#[test]
fn a_prompt_that_never_left_is_sent_as_it_is_and_a_command_is_run_again() {
    let home = home("");
    home.agent_flags(&["--on-new", "error Broken"]);
    home.run(&["run", "-n", "t", "say Mine."]).exits(1);
    home.run(&["run", "-n", "sh", "-a", "shell", "cat later"]).exits(1);
    home.agent_flags(&[]);
    home.sh("echo there > later");
    home.ok(&["retry", "t", "sh"]);
    home.run(&["wait", "t", "sh"]).exits(0);
    assert_eq!(home.ledger().prompts(), ["say Mine."]);
    assert_eq!(home.ok(&["result", "sh"]), "there");
}

#[test]
fn failed_takes_what_a_reboot_cut_off_and_nothing_that_a_person_stopped() {
    let home = home("");
    assert_eq!(home.ok(&["retry", "--failed"]), "No task has failed lately.");
    home.run(&["run", "-n", "seen", "error Broken"]).exits(1);
    home.ok(&["show", "seen"]);
    home.run(&["run", "-n", "closed", "error Broken"]).exits(1);
    home.ok(&["close", "closed"]);
    home.run(&["run", "-n", "sh", "-a", "shell", "false"]).exits(1);
    home.start_hanging("stopped", "");
    home.ok(&["interrupt", "stopped"]);
    home.start_hanging("cut", "say Half.");
    home.queue("cut", "say Later.");
    home.processes()
        .iter()
        .for_each(|it| _ = home.signal(it.pid, lanes_tests::home::Signal::SIGSTOP));
    home.processes().iter().for_each(|it| home.kill(it.pid));
    assert_eq!(home.outcomes("cut"), ["interrupted/lane_lost", "queued/held"]);

    let response = home.json(&["retry", "--failed"]);
    let names: Vec<_> =
        response["retried"].as_array().unwrap().iter().map(|it| &it["task"]["name"]).collect();
    assert_eq!(json!(names), json!(["seen", "cut"]));
    assert_has(response["skipped"][0].as_str().unwrap(), &["`lanes retry sh`"]);
    assert_eq!(home.outcomes("cut"), ["interrupted/lane_lost", "completed", "completed"]);
    home.run(&["retry"]).exits(2);
    home.run(&["retry", "nobody"]).exits(4);
}

#[test]
fn after_a_failed_set_up_it_runs_that_and_then_the_first_prompt() {
    let home = home("");
    home.run(&["run", "-n", "t", "--setup", "test -e ready", "say Mine."]).exits(1);
    home.sh("touch ready");
    home.ok(&["retry", "t"]);
    assert_eq!(home.outcomes("t"), ["completed"]);
}
