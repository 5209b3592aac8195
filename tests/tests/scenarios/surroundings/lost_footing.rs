//! The state folder or the programs are taken away from under a scheduler.

use std::fs;

use lanes_tests::cargo::PROGRAMS;
use lanes_tests::home::{BINARIES, Home, Installation, Running, Setup};

use crate::children::assert_has;

/// With an agent at work in lane 1, which has left a process.
fn at_work() -> Home {
    let home = Home::new();
    home.start_hanging("old", "spawn setsid orphan");
    home
}

/// Takes the state folder away, and at once starts a new scheduler at the same path.
fn replace_the_state(home: &Home, removal: &str) {
    let old = home.processes();
    home.sh(&format!("{removal}; mkdir $LANES_HOME"));
    home.configure(&Setup::default());
    home.start("new", "note new-works; gate go; say fine");
    home.until_noted("new-works");
    let scheduler = home.scheduler_pid();

    home.until("the old processes to end", || !old.iter().any(|old| home.is_alive(old.pid)));
    assert_eq!(home.scheduler_pid(), scheduler, "the new scheduler lost its socket");
    home.open_gate("go");
    assert_eq!(home.outcomes("new"), ["completed"]);
    assert_eq!(home.ok(&["result", "new"]), "fine");
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 1);
}

#[test]
fn after_a_deletion_the_old_processes_stop_and_harm_nothing_of_the_new() {
    replace_the_state(&at_work(), "rm -rf $LANES_HOME");
}

#[test]
fn after_a_move_they_do_too_and_the_moved_folder_still_opens() {
    let mut home = at_work();
    replace_the_state(&home, "mv $LANES_HOME ../moved");
    home.ok(&["shutdown"]);
    home.env.insert("LANES_HOME".into(), home.root().join("moved").into());
    home.run(&["wait", "old"]).exits(5);
    assert_eq!(home.ok(&["send", "-q", "old", "say again"]), "again");
}

#[test]
fn workers_with_no_scheduler_stop_too() {
    let home = at_work();
    home.kill(home.scheduler_pid());
    replace_the_state(&home, "rm -rf $LANES_HOME");
}

#[test]
fn with_no_new_scheduler_everything_stops_and_the_folder_is_not_made_again() {
    for has_work in [true, false] {
        let home = if has_work { at_work() } else { Home::new() };
        home.ok(&["ls"]);
        home.sh("rm -rf $LANES_HOME");
        home.until("every process to end", || home.processes().is_empty());
        assert!(!home.paths.state.exists());
    }
}

#[test]
fn a_scheduler_whose_socket_was_deleted_can_still_be_reached() {
    let home = at_work();
    home.sh("rm $LANES_HOME/lanes.sock");
    home.ok(&["interrupt", "old"]);
    assert_eq!(home.states("old"), ["interrupted/user"]);
}

#[test]
fn a_copy_of_the_state_folder_harms_nothing_of_the_original() {
    let home = Home::new();
    home.init_git();
    home.ok(&["run", "-d", "-n", "t", "--worktree", "note started; gate go; sh ls"]);
    home.until_noted("started");
    let processes = home.survivors();
    home.sh("cp -R $LANES_HOME ../copy || true");
    let copy = format!("LANES_HOME={}", home.root().join("copy").display());
    home.run_with(&copy, &["wait", "t"]);
    home.run_with(&copy, &["rm", "--force", "t"]);
    home.run_with(&copy, &["shutdown"]);
    assert_eq!(home.survivors(), processes);
    assert!(home.paths.worktrees().join("t/.git").exists(), "its worktree was deleted");
    home.open_gate("go");
    assert_eq!(home.outcomes("t"), ["completed"]);
}

#[test]
fn with_the_programs_removed_queued_turns_stay_and_say_why_and_run_when_they_are_back() {
    let installed = Installation::of(&BINARIES, &BINARIES).unwrap();
    let binaries = Some(installed.path().to_owned());
    let home = Home::with(Setup { binaries, lanes: Some(1), ..Setup::default() });
    home.start("running", "note started; gate go; say fine");
    home.start("queued", "say later");
    home.until_noted("started");
    home.ok(&["doctor"]);
    let scheduler = home.scheduler_pid();
    for program in PROGRAMS {
        let _ = fs::remove_file(installed.path().join(program));
    }
    home.open_gate("go");

    // Another installation's client reaches the same scheduler.
    let lanes =
        |args: &[&str]| Running::start(home.program(BINARIES.join("lanes")).args(args)).finish();
    let task = home.until_some("the turn to say why it waits", || {
        let task = lanes(&["show", "--json", "queued"]).json();
        task.to_string().contains("lane-worker").then_some(task)
    });
    assert_eq!(task["state"], "queued", "{task:#}");
    assert_has(&task["waiting_detail"].to_string(), &["lane-worker"]);
    assert_has(&lanes(&["doctor"]).exits(1).stdout, &["lane-worker"]);
    lanes(&["restart"]).exits(1);
    assert!(home.is_alive(scheduler), "a restart with nothing to start ended the scheduler");

    installed.install(&BINARIES).unwrap();
    assert_eq!(home.outcomes("queued"), ["completed"]);
    assert_eq!(home.outcomes("running"), ["completed"]);
    home.ok(&["doctor"]);
}
