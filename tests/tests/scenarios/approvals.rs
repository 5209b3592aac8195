//! Permission requests, and who answers them.

use lanes_tests::agent::Event;
use lanes_tests::home::Home;

fn answer(name: &str, answer: &str) -> Event {
    Event::Answer { name: name.into(), answer: answer.into() }
}

#[test]
fn an_answer_reaches_only_the_request_it_names() {
    let home = Home::new();
    home.start("a", "ask first kind=edit path=/x old=before new=after");
    home.start("b", "ask second");
    let (a, b) = (home.until_approval("a"), home.until_approval("b"));
    assert!(home.ok(&["approvals", "a"]).contains("+after"));
    home.run(&["approve", "a", &b]).exits(4);
    home.ok(&["deny", "b", &b]);
    home.ok(&["wait", "b"]);
    assert_eq!(home.states("a"), ["waiting_for_approval"]);
    home.ok(&["approve", "a", &a]);
    home.ok(&["approve", "a", &a]);
    home.run(&["deny", "a", &a]).exits(1).says("already allowed");
    home.ok(&["wait", "a"]);
    assert_eq!(
        [home.ok(&["result", "a"]), home.ok(&["result", "b"])],
        ["first: allow_once", "second: reject_once"]
    );
}

#[test]
fn an_answer_is_never_wider_than_what_was_given() {
    let home = Home::new();
    home.start(
        "a",
        "ask one options=allow_always,reject_always; ask two options=allow_always,reject_always",
    );
    let id = home.until_approval("a");
    home.run(&["approve", "a", &id]).exits(1).says("--always");
    home.ok(&["approve", "a", &id, "--always"]);
    home.ok(&["deny", "a", &home.until_approval("a")]);
    home.run(&["wait", "a"]);
    let ledger = home.ledger();
    assert_eq!(
        (ledger.count(&answer("one", "allow_always")), ledger.count(&answer("two", "cancelled"))),
        (1, 1)
    );
}

#[test]
fn a_withdrawn_request_takes_no_late_answer() {
    let home = Home::new();
    home.start("a", "bg ask one; gate go; withdraw one; hang");
    let id = home.until_approval("a");
    home.open_gate("go");
    home.until_state("a", "running");
    home.run(&["approve", "a", &id]).exits(1).says("expired");
}

#[test]
fn an_interrupt_cancels_a_pending_request() {
    let home = Home::new();
    home.start("a", "on-cancel ignore; ask one; end cancelled");
    let id = home.until_approval("a");
    home.ok(&["interrupt", "a"]);
    home.run(&["approve", "a", &id]).exits(1).says("expired");
    assert_eq!(home.ledger().count(&answer("one", "cancelled")), 1);
}

#[test]
fn a_policy_decides_by_the_kind_of_tool() {
    let home = Home::new();
    assert_eq!(home.ok(&["run", "-q", "--approve", "all", "ask x kind=execute"]), "x: allow_once");
    assert_eq!(home.ok(&["run", "-q", "--approve", "none", "ask x kind=read"]), "x: reject_once");
    home.ok(&[
        "run",
        "-d",
        "-n",
        "a",
        "--approve",
        "reads",
        "ask look kind=read; ask change kind=edit",
    ]);
    home.until_approval("a");
    assert_eq!(home.json(&["approvals"])[0]["tool"]["kind"], "edit");
    assert_eq!(home.ledger().count(&answer("look", "allow_once")), 1);
}
