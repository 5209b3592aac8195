//! `run --after` and `handoff`.

use lanes_tests::home::Home;
use serde_json::json;

use crate::children::{assert_has, prompts};

fn after(home: &Home, name: &str, earlier: &[&str]) {
    let script = format!("say {name}");
    let flags = earlier.iter().flat_map(|&task| ["--after", task]);
    home.ok(&["run", "-d", "-n", name, &script].into_iter().chain(flags).collect::<Vec<_>>());
}

#[test]
fn a_chain_runs_in_order_and_once_across_a_restart_and_a_crash() {
    let home = Home::new();
    home.start("a", "gate go; say a");
    after(&home, "b", &["a"]);
    after(&home, "c", &["a", "b"]);
    home.until_state("a", "running");
    home.ok(&["restart"]);
    assert_eq!(home.show("c")["waiting_for"], "after");
    home.kill(home.scheduler_pid());
    home.open_gate("go");
    home.run(&["wait", "c"]).exits(0);
    home.ok(&["send", "a", "say again"]);
    assert_eq!(home.ledger().prompts(), ["gate go; say a", "say b", "say c", "say again"]);
}

#[test]
fn a_task_is_held_with_the_reason_when_an_earlier_one_fails_or_goes() {
    let home = Home::new();
    home.start("a", "gate go; error broke");
    after(&home, "b", &["a"]);
    after(&home, "c", &["b"]);
    home.open_gate("go");
    home.run(&["wait", "b", "c"]).exits(7);
    home.ok(&["rm", "a"]);
    assert_has(&home.ok(&["show", "b"]), &["it runs after a, which ended as failed"]);
    assert_has(&home.ok(&["show", "c"]), &["it runs after b, which has held turns"]);
    home.run(&["run", "--after", "a", "say Hi."]).exits(4);
    home.ok(&["resume", "b"]);
    home.run(&["wait", "b"]).exits(0);
}

#[test]
fn a_cancelled_task_does_not_wait_for_one_that_settled_meanwhile() {
    let home = Home::new();
    home.start("a", "gate go; say a");
    after(&home, "b", &["a"]);
    home.ok(&["cancel", "b"]);
    home.open_gate("go");
    home.run(&["wait", "a"]).exits(0);
    assert_eq!(home.ok(&["send", "-q", "b", "say Now."]), "Now.");
}

#[test]
fn a_handoff_is_a_new_session_with_the_request_result_and_files_of_the_first() {
    let home = Home::new();
    let script = "gate go; append notes.md x; tool e kind=edit path=parser.rs old=a new=b; tool-end e; say 'Fixed '; say it.";
    home.init_git();
    home.start("first", script);
    home.run(&["handoff", "first"]).exits(1).says("has not settled");
    home.open_gate("go");
    home.run(&["wait", "first"]).exits(0);
    home.run(&["handoff", "first", "-a", "shell"]).exits(1).says("would run it");
    home.ok(&["handoff", "first", "-a", "scripted", "-n", "second", "Review this."]);

    let prompt = &prompts(&home, "second")[0];
    assert_has(
        prompt,
        &["new session", script, "Fixed it.", "parser.rs\n", "\nnotes.md\n", "Review this."],
    );
    let first = home.show("first");
    let second = home.show("second");
    assert_eq!(
        (&first["handoff_to"], &second["handoff_from"]),
        (&json!([second["id"]]), &first["id"])
    );
    assert_eq!(first["directory"], second["directory"]);
    assert_ne!(first["session_id"], second["session_id"]);
}
