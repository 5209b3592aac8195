//! The agent's own changes of its mode and options.

use lanes_tests::agent::Event;
use lanes_tests::home::Home;

const OFFER: [&str; 5] =
    ["--modes", "careful,auto", "--option", "model=large,small", "--reset-on-load"];

fn offering() -> Home {
    let home = Home::new();
    home.agent_flags(&OFFER);
    home
}

#[test]
fn a_mode_that_the_person_chose_by_name_is_shown_and_kept_across_a_reload() {
    let home = offering();
    let plan = "ask p kind=switch_mode options=allow_always:auto,allow_once:careful,reject_once";
    home.start("a", &format!("{plan}; switch mode auto; switch model small"));
    let id = home.until_approval("a");
    assert_ne!(home.run(&["approve", "a", &id, "--always"]).code, 0);
    home.ok(&["approve", "a", &id, "--option", "auto"]);
    home.ok(&["wait", "a"]);
    let task = home.json(&["close", "a"]);
    assert!(task["options"]["mode"] == "auto" && task["never_asks"] == true, "{task:#}");
    assert_eq!(home.ok(&["send", "-q", "a", "print mode; print model"]), "autosmall");
}

#[test]
fn a_mode_that_nobody_chose_is_set_back_during_the_turn() {
    let home = offering();
    home.ok(&["run", "-d", "-n", "a", "--approve", "ask", "switch mode auto; gate go; print mode"]);
    let set_back = Event::Set { option: "mode".into(), value: "careful".into() };
    home.until("the mode to be set back", || home.ledger().count(&set_back) == 1);
    home.until_task("a", "a note", |task| task["notes"].to_string().contains("set it back"));
    home.open_gate("go");
    home.ok(&["wait", "a"]);
    assert_eq!(home.ok(&["result", "a"]), "careful");
    assert_ne!(home.show("a")["never_asks"], true);
}

#[test]
fn a_changed_option_that_is_no_longer_offered_does_not_stop_the_task() {
    let home = offering();
    home.ok(&["run", "-n", "a", "switch model small; say one"]);
    assert_eq!(home.json(&["close", "a"])["options"]["model"], "small");
    home.agent_flags(&["--option", "model=large", "--reset-on-load"]);
    assert_eq!(home.ok(&["send", "-q", "a", "print model"]), "large");
    assert_eq!(home.show("a")["options"]["model"], "large");
}
