use lanes_tests::home::Home;

fn running(flags: &[&str], script: &str) -> Home {
    let home = Home::new();
    home.agent_flags(flags);
    home.start("a", script);
    home.until_state("a", "running");
    home
}

#[test]
fn words_go_into_the_running_turn_once() {
    let home = running(&[], "tool build; heed; gate go; tool-end build; say Done");
    let steer = ["steer", "a", "--request-id", "once", "Turn left"];
    assert_eq!(home.ok(&steer), "a: steered turn 1");
    home.kill(home.scheduler_pid());
    assert_eq!(home.json(&steer)["steered"], "into_turn");
    home.run(&["steer", "a", "--request-id", "once", "Turn right"]).exits(1).says("other content");
    home.open_gate("go");
    home.ok(&["wait", "a"]);
    assert_eq!(
        (home.states("a"), home.ledger().steers()),
        (vec!["completed".to_owned()], vec!["Turn left"])
    );
    let log = home.ok(&["log", "a"]);
    let places = ["● build", ">> Turn left", "\nDone"].map(|text| log.find(text).expect(&log));
    assert!(places.is_sorted(), "{log}");

    assert_eq!(home.json(&["ls", "--grep", "left"])[0]["name"], "a");
    home.run(&["handoff", "a", "-n", "b"]);
    assert!(home.ledger().prompts()[1].contains("Turn left"));
}

#[test]
fn where_the_agent_cannot_take_them_they_go_ahead_of_the_queue() {
    for manner in ["off", "refuse"] {
        let home = running(&["--steering", manner], "gate go; say First");
        home.queue("a", "say Queued");
        assert!(home.ok(&["steer", "a", "say One"]).contains("the next turn, 3"));
        assert_eq!(home.json(&["steer", "a", "say Two"])["steered"], "next_turn");
        home.open_gate("go");
        home.ok(&["wait", "a"]);
        assert_eq!(home.ledger().prompts()[1..], ["say One", "say Two", "say Queued"]);
    }
}

#[test]
fn after_the_turn_they_are_the_next() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say First"]);
    assert_eq!(home.json(&["steer", "a", "say Late"])["turn"]["seq"], 2);
    home.ok(&["wait", "a"]);
    assert_eq!(home.ok(&["result", "a"]), "Late");
    home.run(&["steer", "a", " "]).exits(1).says("empty");
}

#[test]
fn words_that_may_have_arrived_are_told_of_and_not_sent_again() {
    let home = running(&["--steering", "mute"], "say Working; hang");
    let steer = home.spawn(&["steer", "a", "Turn left"]);
    home.until("the steer to arrive", || home.ledger().steers().len() == 1);
    home.kill(home.worker_pid("a"));
    assert!(steer.finish().exits(1).stdout.contains("may have arrived"));
    home.run(&["wait", "a"]).exits(5);
    assert!(home.ok(&["show", "a"]).contains("Turn left"));
    assert_eq!(home.states("a").len(), 1);
}

#[test]
fn they_never_pass_the_request_that_they_are_meant_for() {
    let home = Home::new();
    home.ok(&["harness", "pause", "scripted"]);
    home.start("a", "say First");
    home.queue("a", "say Queued");
    home.ok(&["steer", "a", "say Steer"]);
    home.ok(&["harness", "resume", "scripted"]);
    home.ok(&["wait", "a"]);
    assert_eq!(home.ledger().prompts(), ["say First", "say Steer", "say Queued"]);
}
