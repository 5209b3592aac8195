//! What needs a person, and what counts as their having looked.

use lanes_tests::home::Home;
use serde_json::Value;

use crate::cli_terminal::Terminal;

fn attention(home: &Home, task: &str) -> Value {
    home.show(task)["attention"].take()
}

#[test]
fn no_number_of_newer_tasks_hides_one_that_needs_a_person() {
    let home = Home::new();
    home.run(&["run", "-n", "broke", "error Broken"]).exits(1);
    home.start("stuck", "gate go; error Broken");
    home.queue("stuck", "say Next");
    home.open_gate("go");
    home.run(&["wait", "stuck"]).exits(1);
    for _ in 0..32 {
        home.ok(&["run", "-a", "shell", "true"]);
    }

    let watch = home.spawn(&["ls", "--watch"]);
    watch.until_printed("--all");
    for table in [home.ok(&["ls"]), watch.stdout()] {
        let rows: Vec<_> = table.trim().lines().skip(1).collect();
        assert!(rows[0].contains("lanes retry stuck"), "{table}");
        assert!(rows[1].contains("lanes show broke"), "{table}");
        assert_eq!(rows.iter().filter(|row| row.contains("completed")).count(), 20, "{table}");
    }
    home.ok(&["show", "broke"]);
    assert!(!home.ok(&["ls"]).contains("broke"));
}

#[test]
fn a_person_who_opens_a_failure_has_seen_it_and_a_program_has_not() {
    let home = Home::new();
    home.init_git();
    for verb in ["show", "log", "result", "attach", "diff"] {
        home.run(&["run", "-n", verb, "error Broken"]).exits(1);
        home.run(&[verb, verb, "--json"]);
        home.run(&["wait", verb]).exits(1);
        assert_eq!(attention(&home, verb), "failed", "{verb}");
        home.run(&[verb, verb]);
        assert_eq!(attention(&home, verb), Value::Null, "{verb}");
    }
}

#[test]
fn reading_an_earlier_turn_is_not_seeing_the_last_ones_failure() {
    let home = Home::new();
    home.run(&["run", "-n", "a", "error First"]).exits(1);
    home.run(&["send", "a", "error Second"]).exits(1);
    home.ok(&["log", "a", "--turn", "1"]);
    home.run(&["result", "a", "--turn", "1"]).exits(1);
    assert_eq!(attention(&home, "a"), "failed");
}

#[test]
fn a_failure_that_was_followed_on_a_terminal_has_been_seen() {
    let home = Home::new();
    home.run(&["run", "-n", "a", "error First"]).exits(1);
    assert_eq!(attention(&home, "a"), "failed");
    assert_eq!(Terminal::run(&home, &["send", "a", "error Second"]).exit_code(), Some(1));
    assert_eq!(attention(&home, "a"), Value::Null);
}
