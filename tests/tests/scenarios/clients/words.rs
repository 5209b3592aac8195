//! What the command line says, and what it takes.

use lanes_tests::home::Home;

#[test]
fn show_names_the_policy_also_of_an_agent_that_never_asks() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "-a", "shell", "--approve", "all", "true"]);
    let shown = home.ok(&["show", "a"]);
    assert!(shown.contains("--approve all") && shown.contains("never asks"), "{shown}");
}

#[test]
fn every_duration_refuses_an_ambiguous_unit() {
    let home = Home::new();
    for args in [
        &["run", "--ttl", "10M", "say Hi"][..],
        &["run", "--timeout", "idle=10M", "say Hi"],
        &["wait", "a", "--timeout", "10M"],
        &["prune", "--older-than", "10M"],
        &["harness", "probe", "absent", "--patience", "10M"],
    ] {
        home.run(args).exits(2).says("minutes or months");
    }
}

#[test]
fn a_usage_error_spells_out_what_a_refusal_does() {
    let home = Home::new();
    let (word, spelled) = ("a\x1b[2J\u{200b}\r", r"a\u{1b}[2J\u{200b}\r");
    home.run(&["show", word]).exits(4).says(spelled);
    home.run(&["show", "a", word]).exits(2).says(spelled);
    home.run(&["log", "a", "--turn", word]).exits(2).says(spelled);
}

#[test]
fn a_failure_leads_with_its_cause_and_leaves_the_rest_to_log() {
    let home = Home::new();
    let script = r"stderr '    at deep (frame.js:1)\n'; sleep 100ms; error 'Out of credit'";
    let run = home.run(&["run", "-n", "a", script]).exits(1).says("lanes log a");
    let outcome = run.stderr.lines().find(|line| line.starts_with("a: turn 1 failed"));
    assert!(outcome.is_some_and(|line| line.contains("Out of credit")), "{run:?}");
    assert!(!run.stderr.contains("frame.js"), "{run:?}");
    assert!(!home.ok(&["show", "a"]).contains("  at deep (frame.js:1)\n"));
    assert!(home.ok(&["log", "a"]).ends_with("last errors:\n  at deep (frame.js:1)"));
}

#[test]
fn show_gives_a_failed_commands_exit_status() {
    let home = Home::new();
    home.run(&["run", "-n", "a", "-a", "shell", "exit 42"]).exits(1).says("42");
    assert!(home.ok(&["show", "a"]).contains("Exit status  42"));
}

#[test]
fn an_expiry_is_no_success_for_any_command_that_waits() {
    let home = Home::new();
    home.start_hanging("holder", "say Hi");
    home.run(&["send", "holder", "--ttl", "50ms", "say Late"]).exits(5).says("expired");

    home.start("a", "gate go; say One");
    home.until_state("a", "running");
    home.ok(&["send", "-d", "a", "--ttl", "50ms", "say Late"]);
    home.until_task("a", "the expiry", |task| task["turns"][1]["cause"] == "expired");
    home.open_gate("go");
    assert!(home.run(&["wait", "a"]).exits(5).stdout.contains("cancelled (expired)"));
    home.run(&["attach", "a"]).exits(5);
}

#[test]
fn only_a_place_that_was_named_counts_as_a_place() {
    let home = Home::new();
    home.init_git();
    home.sh("mkdir sub");
    home.ok(&["run", "-n", "w", "--worktree", "say Hi"]);
    let worktree = home.show("w")["directory"].take();
    let place = |args: &[&str]| home.ok(&[args, &["-q", "-a", "shell", "pwd"]].concat());
    home.run(&["run", "--after", "w", "say Hi"]).exits(1).says("--in");
    assert_eq!(place(&["run", "--after", "w", "--in", "w"]), worktree);
    assert_eq!(place(&["run", "--after", "w", "-C", "."]), home.project.to_str().unwrap());

    let handed = |args: &[&str]| home.ok(&[&["handoff", "w", "-d"], args].concat());
    assert_eq!(home.show(&handed(&["-n", "same"]))["directory"], worktree);
    let moved = home.show(&handed(&["-n", "moved", "-C", "sub"]))["directory"].take();
    assert_eq!(moved, home.project.join("sub").to_str().unwrap());
}
