use lanes_tests::home::{Home, Setup};

use super::answers;

const DEED: &str = "ask deed kind=edit path=/x old=a new=b";

/// One lane, and what the agent does with a continuation.
fn home(park: &str, goes_on: &str) -> Home {
    let config = format!("[timeouts]\npark = '{park}'");
    let home = Home::with(Setup { lanes: Some(1), config, ..Setup::default() });
    home.agent_flags(&["--on-prose", goes_on]);
    home
}

/// Starts `a`, and has another task take its lane. Returns the request's id.
fn park(home: &Home, script: &str) -> String {
    home.start("a", script);
    let id = home.until_approval("a");
    assert_eq!(home.ok(&["run", "-q", "-a", "shell", "echo ran"]), "ran");
    home.until_task("a", "parked", |task| task["waiting_for"] == "answer");
    id
}

#[test]
fn a_parked_turn_frees_its_lane_and_goes_on_with_the_allowance() {
    let home = home("10ms", &format!("{DEED}; {DEED}"));
    let id = park(&home, DEED);
    home.queue("a", "say Follow-up");
    home.kill(home.scheduler_pid());
    let task = home.show("a");
    assert_eq!(
        (&task["state"], &task["attention"]),
        (&"waiting_for_approval".into(), &"approval".into())
    );
    assert_eq!(
        (&task["turns"][0]["cause"], &task["lane"].to_string().trim_matches('"')),
        (&"parked".into(), &"0")
    );
    assert!(home.ok(&["approvals"]).contains("It is parked"));

    home.ok(&["approve", "a", &id]);
    let again = home.until_approval("a");
    assert_eq!(
        (again == id, answers(&home)),
        (false, vec!["cancelled".to_owned(), "allow_once".to_owned()])
    );
    assert!(home.ledger().prompts()[1].contains("The user allowed it"));
    home.ok(&["deny", "a", &again]);
    home.ok(&["wait", "a"]);
    assert_eq!(home.ok(&["result", "a"]), "Follow-up");
    assert!(!home.ledger().prompts()[2].contains("allowed"));
}

#[test]
fn an_allowance_covers_no_other_request() {
    let home = home("10ms", "ask deed kind=edit path=/x old=a new=c");
    let id = park(&home, DEED);
    home.ok(&["approve", "a", &id]);
    assert_ne!(home.until_approval("a"), id);
    assert_eq!(answers(&home), ["cancelled"]);
}

#[test]
fn a_follower_stays_until_the_continuation_has_carried_the_answer() {
    let home = home("10ms", "say Thanks");
    let follower = home.spawn(&["run", "-n", "a", "question colour choices=Red,Blue"]);
    follower.until_printed("lanes answer a");
    home.ok(&["run", "say Second"]);
    home.ok(&["answer", "a", "blue"]);
    assert!(follower.finish().exits(0).stdout.contains("Thanks"));
    assert!(home.ledger().prompts().last().unwrap().contains("- answer: Blue"));
}

#[test]
fn a_parked_task_keeps_its_checkout() {
    let home = home("10ms", "say Done");
    home.init_git();
    let id = park(&home, DEED);
    home.start("b", "say B");
    assert_eq!(home.show("b")["waiting_for"], "checkout");
    home.ok(&["deny", "a", &id]);
    home.ok(&["wait", "a", "b"]);
    let prompts = home.ledger();
    assert!(prompts.prompts()[1].contains("The user denied"), "{:?}", prompts.prompts());
}

#[test]
fn an_interrupt_ends_a_parked_task_and_its_request() {
    let home = home("10ms", "say Done");
    let id = park(&home, DEED);
    home.queue("a", "say Follow-up");
    home.ok(&["interrupt", "a"]);
    home.run(&["approve", "a", &id]).exits(1).says("expired");
    home.run(&["wait", "a"]).exits(5);
    assert_eq!((home.show("a")["held"].as_u64(), home.ledger().prompts().len()), (Some(1), 1));
}

#[test]
fn what_would_lose_by_it_is_not_parked() {
    let cases = [
        ("0", DEED),
        ("10ms", "tool build; ask deed"),
        ("10ms", "tool serve; spawn setsid; tool-end serve; ask deed"),
        ("10ms", "question token secret"),
    ];
    for (park, script) in cases {
        let home = home(park, "say Done");
        home.start("a", script);
        home.until_approval("a");
        home.start("b", "say B");
        home.run(&["wait", "--timeout", "500ms", "b"]).exits(3);
        assert_eq!(home.states("a"), ["waiting_for_approval"], "{script}");
    }
}

#[test]
fn a_steer_goes_with_the_continuation_or_is_held_if_that_is_called_off() {
    let home = home("10ms", "say Done");
    let id = park(&home, DEED);
    assert!(home.ok(&["steer", "a", "Not after all"]).contains("goes with its continuation"));
    home.ok(&["approve", "a", &id]);
    home.ok(&["wait", "a"]);
    assert!(home.ledger().prompts()[1].contains("Not after all"));
    assert_eq!(home.states("a").len(), 2);

    home.ok(&["rm", "a"]);
    park(&home, DEED);
    home.ok(&["steer", "a", "say Later"]);
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.show("a")["held"], 1);
    home.ok(&["resume", "a"]);
    home.ok(&["wait", "a"]);
    assert_eq!(home.ok(&["result", "a"]), "Later");
}
