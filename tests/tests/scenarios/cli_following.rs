//! Commands that wait, while the person or the scheduler goes away.

use lanes_tests::home::{Home, Signal};

#[test]
fn ctrl_c_detaches_and_the_turn_goes_on() {
    let home = Home::new();
    let mut run = home.spawn(&["run", "-n", "a", "say One; gate go; say Two"]);
    run.until_printed("One");
    run.signal(Signal::SIGINT);
    run.finish().exits(130).says("lanes interrupt a");
    home.open_gate("go");
    assert_eq!(home.ok(&["attach", "a"]), "OneTwo");
}

#[test]
fn followers_miss_and_repeat_nothing_through_a_restart_and_a_crash() {
    let home = Home::new();
    let run = home.spawn(&["run", "-n", "a", "say One; gate 2; say Two; gate 3; say Three"]);
    run.until_printed("One");
    let (wait, watch) = (home.spawn(&["wait", "a"]), home.spawn(&["ls", "--watch"]));
    watch.until_printed("running");

    home.ok(&["restart"]);
    home.open_gate("2");
    run.until_printed("Two");
    home.kill(home.scheduler_pid());
    home.open_gate("3");

    assert_eq!(run.finish().exits(0).stdout, "OneTwoThree\n");
    wait.finish().exits(0);
    watch.until_printed("completed");
}

#[test]
fn restarts_do_not_put_off_the_end_of_a_wait() {
    let home = Home::new();
    home.start("a", "hang");
    let mut wait = home.spawn(&["wait", "a", "--timeout", "2s"]);
    home.until("the wait to time out", || {
        home.ok(&["restart"]);
        !wait.is_running()
    });
    wait.finish().exits(3);
}

#[test]
fn followers_start_no_scheduler_after_a_shutdown() {
    let home = Home::new();
    let run = home.spawn(&["run", "-n", "a", "say One; hang"]);
    run.until_printed("One");
    let watch = home.spawn(&["ls", "--watch"]);
    watch.until_printed("running");

    assert!(home.ok(&["shutdown"]).contains("1 turn interrupted"));
    assert_ne!(run.finish().code, 0);
    watch.finish().exits(1);
    home.until("every process to end", || home.processes().is_empty());
}

#[test]
fn an_interrupt_also_waits_for_work_that_went_on_after_the_turn() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say Done; end; gate go; tool late; hang"]);
    home.open_gate("go");
    home.until_task("a", "work after the turn", |task| task["lane_state"] == "after_turn");
    assert!(home.ok(&["interrupt", "a"]).contains("what went on after it is interrupted"));
    assert_ne!(home.show("a")["lane_state"], "after_turn");
}

#[test]
fn inside_a_lane_nothing_waits() {
    let home = Home::new();
    let script = "sh 'lanes run -n child \"gate go; say Hi\" 2>&1; lanes attach child; echo back'";
    let said = home.ok(&["run", "--delegate", "-n", "parent", script]);
    assert!(said.contains("you will be woken") && said.contains("back"), "{said}");
    assert!(home.ok(&["ls"]).contains("└ child"));
}
