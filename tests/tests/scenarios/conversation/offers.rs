use lanes_tests::agent::Event;
use lanes_tests::home::Home;

fn home() -> Home {
    let home = Home::new();
    home.agent_flags(&["--models", "small,large", "--modes", "build,plan", "--commands", "review"]);
    home
}

#[test]
fn what_a_harness_last_offered_is_listed_and_completed() {
    let home = home();
    assert!(home.ok(&["harness", "ls", "scripted"]).contains("once it has run"));
    home.ok(&["run", "say Hi"]);
    home.ok(&["shutdown"]);
    let listed = home.ok(&["harness", "ls", "scripted"]);
    for text in ["small (default)", "large", "plan", "/review text", "can be steered"] {
        assert!(listed.contains(text), "{listed}");
    }
    let words = ["--", "lanes", "run", "-a", "scripted", "--model", "l"];
    assert!(home.run_with("LANES_COMPLETE=fish", &words).stdout.starts_with("large"));
    home.run(&["run", "-d", "--model", "huge", "say Hi"]).says("small, large");
}

#[test]
fn a_follow_up_changes_the_model_for_good_and_a_wrong_one_changes_nothing() {
    let home = home();
    home.ok(&["run", "-n", "a", "say Hi"]);
    home.ok(&["send", "a", "--model", "large", "--mode", "plan", "say Two"]);
    let set = Event::Set { option: "model".into(), value: "large".into() };
    assert_eq!(home.ledger().count(&set), 1);
    home.run(&["send", "a", "--model", "huge", "say Never"]).exits(1).says("small, large");
    home.run(&["send", "a", "--model", "small", "--mode", "nope", "say Never"]).exits(1);
    home.ok(&["retry", "a"]);
    home.run(&["wait", "a"]).exits(1);
    home.ok(&["send", "a", "say Three"]);
    let options = &home.show("a")["options"];
    assert_eq!((&options["model"], &options["mode"]), (&"large".into(), &"plan".into()));
    assert_eq!(home.ledger().prompts(), ["say Hi", "say Two", "say Three"]);
}

#[test]
fn a_task_that_began_with_a_wrong_model_goes_on_with_a_right_one() {
    let home = home();
    home.run(&["run", "-n", "a", "--model", "huge", "say Hi"]).exits(1);
    home.ok(&["send", "a", "--model", "large", "say Two"]);
    home.ok(&["close", "a"]);
    home.ok(&["send", "a", "say Three"]);
}
