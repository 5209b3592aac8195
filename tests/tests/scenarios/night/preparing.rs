//! What a task starts with: copied files, its set-up, its ports and its base.

use lanes_tests::home::Setup;

use super::*;

#[test]
fn a_new_worktree_is_ready_before_the_first_prompt() {
    let setup = "mkdir deps; cat .env > deps/seen; echo $LANES_PORT > deps/port; echo Installed";
    let home = project(&format!("copy = ['.env', '.typo']\nsetup = '{setup}'"));
    let port = "test $LANES_PORT = $(cat deps/port)";
    let script = does(&format!("cat deps/seen; {port} && echo ports: $LANES_PORT_COUNT"));
    let run = home.run(&["run", "-n", "a", "--check", port, &script]).exits(0);
    assert_eq!(run.stderr.matches(".typo is not copied").count(), 1, "{run:#?}");
    assert_in_order(&run.stdout, &["KEY=1", "ports: 10"]);
    assert_in_order(&run.stderr, &["the set-up runs", "the check runs", "the check passed"]);
    assert_eq!(home.ok(&["diff", "a"]), "");

    more(&home, "a", "true").exits(0);
    let log = home.ok(&["log", "a"]);
    assert_in_order(&log, &["[the set-up]", "\nInstalled", "turn 1", "[the check]", "turn 2"]);
    assert_eq!(log.matches("[the set-up]").count(), 1);
    assert!(!home.ok(&["log", "a", "--setup"]).contains("turn 1"));

    work(&home, "b", "true").exits(0);
    let [a, b] = ["a", "b"].map(|task| home.show(task)["port"].as_u64().unwrap());
    assert!(a.abs_diff(b) >= 10, "{a} and {b}");
    assert!(home.ok(&["show", "a"]).contains(&format!("{a} to {}", a + 9)));
    home.run(&["log", "b", "--check"]).exits(4).says("no check");
}

#[test]
fn a_failed_set_up_sends_no_prompt_and_can_be_resumed() {
    let home = project("setup = 'test -e ~/mended || { echo No $((6 * 7)) here; exit 3; }'");
    let run =
        home.run(&["run", "-n", "t", "note prompted; say Hi"]).exits(1).says("lanes resume t");
    assert_eq!(run.stderr.matches("No 42 here").count(), 1, "{run:#?}");
    let task = home.show("t");
    assert_eq!([&task["state"], &task["cause"]], ["failed", "setup_failed"]);
    assert!(!home.ledger().noted("prompted"));
    assert!(home.ok(&["show", "t"]).contains("lanes log t --setup"));
    home.run(&["wait", "t"]).exits(1);
    home.run(&["run", "--json", "say Hi"]).exits(1).json();

    home.sh("touch ~/mended");
    home.ok(&["resume", "t"]);
    home.ok(&["wait", "t"]);
    assert!(home.ledger().noted("prompted"));
}

#[test]
fn jobs_count_against_the_cap_and_answer_to_the_watchdog() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.ok(&["run", "-d", "-n", "first", "--setup", &gate("setup"), "say Hi"]);
    until_reached(&home, "setup");
    assert!(home.ok(&["show", "first"]).starts_with("first: setting_up\n"));
    home.start("second", "say Hi");
    assert_eq!(home.show("second")["waiting_for"], "lane");
    open(&home, "setup");
    home.ok(&["wait", "first", "second"]);

    let silent = ["--check", "sleep 600", "--repairs", "0", "--timeout", "tool=300ms"];
    home.run(&[&["run", "-n", "silent", "say Hi"], &silent[..]].concat()).exits(8);
    assert_eq!(home.show("silent")["jobs"][0]["cause"], "tool_timeout");
}

#[test]
fn a_check_holds_the_checkout() {
    let home = untrusted("");
    home.ok(&["run", "-d", "-n", "first", "--check", &gate("check"), "say Hi"]);
    until_reached(&home, "check");
    home.start("second", "say Hi");
    assert_eq!(home.show("second")["waiting_for"], "checkout");
    open(&home, "check");
    home.ok(&["wait", "first", "second"]);
}

#[test]
fn a_base_is_taken_as_it_is_when_the_task_starts() {
    let home = checked("true");
    home.start("first", &format!("gate go; {}", does("echo edited > a.txt; echo new > c.txt")));
    let script = does("cat a.txt c.txt > seen.txt");
    home.ok(&["run", "-d", "-n", "second", "--base", "first", "--after", "first", &script]);
    home.open_gate("go");
    home.ok(&["wait", "second"]);
    assert_eq!(inside(&home, "second", "cat seen.txt .env"), "edited\nnew\nKEY=1");
    assert_eq!(inside(&home, "first", "git status --short"), "M a.txt\n?? c.txt");
    assert_in_order(&home.ok(&["diff", "second", "--stat"]), &["seen.txt", "1 file, +2 -0"]);

    home.ok(&["land", "first", "second"]);
    assert_eq!(home.sh("cat a.txt c.txt seen.txt"), "edited\nnew\nedited\nnew");
    let old = home.ok(&["run", "-q", "-a", "shell", "--base", "main~2", "cat a.txt"]);
    assert_eq!(old, "a");
    assert_ne!(home.run(&["run", "--base", "nowhere", "say Hi"]).says("nowhere").code, 0);
}
