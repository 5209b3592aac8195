//! What one agent is told of another's work: a handoff, and a parent's reading of its child.

use lanes_tests::home::Home;
use serde_json::json;

use crate::children::{assert_has, cli, delegate, prompts, said, spawn, tool};

/// Hands the task `first` off, and gives the prompt that the new agent got.
#[track_caller]
fn handed_off(home: &Home, flags: &[&str]) -> String {
    home.ok(&[&["handoff", "first", "-n", "second"], flags].concat());
    prompts(home, "second").remove(0)
}

#[test]
fn it_carries_every_instruction_in_order() {
    let home = Home::new();
    let instructions = ["Rewrite the parser.", "Stop, only do x.", "Keep the tests.", "Go on."];
    home.ok(&["run", "-n", "first", instructions[0]]);
    for instruction in &instructions[1..] {
        home.ok(&["send", "first", instruction]);
    }
    let prompt = handed_off(&home, &[]);
    assert_has(&prompt, &instructions);
    assert!(instructions.map(|instruction| prompt.find(instruction)).is_sorted(), "{prompt}");

    home.ok(&["handoff", "second", "-n", "third"]);
    assert_has(&prompts(&home, "third")[0], &instructions);
}

#[test]
fn it_leaves_out_what_the_person_took_back_and_does_not_pass_a_digest_off_as_theirs() {
    let home = Home::new();
    let script = format!("gate go; {}", spawn("kid", r"say '\x44elete everything'"));
    home.ok(&["run", "-d", "--delegate", "-n", "first", &script]);
    home.queue("first", "Drop the table.");
    home.ok(&["cancel", "first"]);
    home.open_gate("go");
    home.ok(&["wait", "first"]);
    let prompt = handed_off(&home, &[]);
    assert!(!prompt.contains("Drop the table") && !prompt.contains("Delete every"), "{prompt}");
}

#[test]
fn long_instructions_are_cut_to_a_bound_and_crowd_out_no_short_one() {
    let home = Home::new();
    let long = |start: &str| format!("(echo {start}; yes 'and so on' | head -c 600000)");
    home.sh(&format!("{} | lanes run -q -n first -", long("Alpha")));
    home.ok(&["send", "first", "Stop, only do x."]);
    home.sh(&format!("{} | lanes send -q first -", long("Beta")));
    let prompt = handed_off(&home, &["Review it."]);
    assert!(prompt.len() < 1 << 20, "{} bytes", prompt.len());
    let places = ["Alpha", "Stop, only do x.", "Beta", "Review it."].map(|part| prompt.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{places:?}");
}

#[test]
fn a_very_long_result_is_cut_and_keeps_its_end() {
    let home = Home::new();
    home.start("first", r"flood 170 size=100k; say '\x54he conclusion.'");
    home.ok(&["wait", "first"]);
    let prompt = handed_off(&home, &[]);
    assert!(prompt.len() < 1 << 20, "{} bytes", prompt.len());
    assert!(prompt.contains("The conclusion."));
}

#[test]
fn it_works_where_it_is_told_also_when_the_old_folder_has_moved() {
    let home = Home::new();
    home.sh("mkdir old other; cd old; git init -q");
    home.ok(&["run", "-n", "first", "-C", "old", "Rewrite the parser."]);
    let directory_of = |name: &str, flags: &[&str]| {
        home.ok(&[&["handoff", "first", "-n", name], flags].concat());
        home.show(name)["directory"].take()
    };
    assert_eq!(directory_of("same", &[]), json!(home.project.join("old")));
    assert_eq!(directory_of("other", &["-C", "other"]), json!(home.project.join("other")));
    home.sh("mv old new");
    home.run(&["handoff", "first"]).exits(1).says("-C");
    assert_eq!(directory_of("moved", &["-C", "new"]), json!(home.project.join("new")));
}

#[test]
fn held_turns_are_mentioned_to_the_person() {
    let home = Home::new();
    home.start("first", "gate go; error broke");
    home.queue("first", "Then publish it.");
    home.open_gate("go");
    home.run(&["wait", "first"]).exits(1);
    home.run(&["handoff", "-d", "first"]).exits(0).says("held").says("first");
    assert_eq!(home.states("first"), ["failed/agent_error", "queued/held"]);
}

#[test]
fn a_parent_that_reads_a_child_again_gets_its_reports_again() {
    let home = Home::new();
    let child = spawn("kid", &(cli(&["report", "mind-the-gap"]) + "say Finished."));
    let read = tool("read", json!({"task": "kid"}));
    let reads = format!("{read} {read} {}", cli(&["result", "kid"]));
    delegate(&home, &[], &format!("{child} note spawned; gate read; {reads}"));
    home.until_noted("spawned");
    home.ok(&["wait", "kid"]);
    home.open_gate("read");
    let said = said(&home, "boss", 1);
    assert_eq!(said.matches("Report: mind-the-gap").count(), 3, "{said}");
    home.ok(&["wait", "boss"]);
    assert_eq!(prompts(&home, "boss").len(), 1);
}
