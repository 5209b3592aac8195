//! While no commit succeeds, stopping still works and nothing false is said.
//! `cargo xtask chaos` does the same on a disk that is really full.

use lanes_proto::v1::WatchRequest;
use lanes_tests::home::Home;

use super::within_a_limit;
use crate::children::{delegate, spawn, with_lanes};

/// Steps of an agent that leaves a process and would never end.
const RUNAWAY: &str = "spawn setsid; note running; hang";

#[test]
fn interrupt_stops_an_agent_and_the_outcome_is_stored_later() {
    let home = Home::new();
    home.start("t", RUNAWAY);
    home.queue("t", "say next");
    home.until_noted("running");
    let full = home.refuse_commits();
    home.ok(&["interrupt", "t"]);
    home.until("its processes to end", || home.survivors().is_empty());
    drop(full);
    assert_eq!(home.outcomes("t"), ["interrupted/user", "queued/held"]);
}

#[test]
fn interrupt_stops_a_whole_tree_and_spares_the_rest() {
    let home = Home::new();
    home.start("other", "note waiting; gate go; say fine");
    home.until_noted("waiting");
    let spared = home.survivors();
    delegate(&home, &[], &(spawn("kid", RUNAWAY) + "hang"));
    home.until_noted("running");
    let full = home.refuse_commits();
    home.ok(&["interrupt", "-d", "boss"]);
    home.until("the tree's processes to end", || home.survivors() == spared);
    drop(full);
    home.open_gate("go");
    assert_eq!(home.outcomes("other"), ["completed"]);
    assert_eq!(home.outcomes("boss"), ["interrupted/user"]);
    assert_eq!(home.outcomes("kid"), ["interrupted/user"]);
}

#[test]
fn close_stops_a_process_that_a_finished_turn_left() {
    let home = Home::new();
    home.ok(&["run", "-n", "t", "tool t; spawn setsid; tool-end t"]);
    home.until_task("t", "a background process", |task| task["lane_state"] == "background");
    let _full = home.refuse_commits();
    home.run(&["close", "t"]);
    home.until("its processes to end", || home.survivors().is_empty());
}

#[test]
fn the_hard_limit_fires() {
    let (full, home) = within_a_limit(|limit| {
        let home = Home::new();
        home.ok(&["run", "-d", "-n", "t", "--timeout", &format!("hard={limit}"), RUNAWAY]);
        home.until("a start", || {
            home.ledger().noted("running") || home.show("t")["settled"] == true
        });
        let full = home.refuse_commits();
        (home.show("t")["state"] == "running").then_some((full, home))
    });
    home.until("its processes to end", || home.survivors().is_empty());
    drop(full);
    assert_eq!(home.outcomes("t"), ["failed/hard_timeout"]);
}

#[test]
fn shutdown_stops_everything_and_the_next_scheduler_says_so() {
    let home = Home::new();
    home.start("t", RUNAWAY);
    home.queue("t", "say next");
    home.until_noted("running");
    let full = home.refuse_commits();
    home.ok(&["shutdown"]);
    home.until("every process to end", || home.processes().is_empty());
    drop(full);
    assert_eq!(home.outcomes("t"), ["interrupted/scheduler_stopped", "queued/held"]);
}

#[tokio::test]
async fn a_failed_commit_does_not_make_watch_report_a_task_as_removed() {
    // With the one lane taken, the refused turns would have had to wait.
    let home = with_lanes(1);
    home.ok(&["run", "-n", "t", "say one"]);
    home.start_hanging("busy", "");
    let mut events = home.client().await.watch(WatchRequest::default()).await.unwrap().into_inner();
    let full = home.refuse_commits();
    home.run(&["send", "-d", "t", "say refused"]).exits(1);
    home.run(&["run", "-d", "--after", "t", "say refused"]).exits(1);
    home.run(&["handoff", "-d", "t"]).exits(1);
    home.run(&["rm", "t"]).exits(1);
    drop(full);
    home.start("marker", "say now");
    loop {
        let event = events.message().await.unwrap().unwrap();
        assert!(event.removed.is_empty(), "{event:#?}");
        if event.tasks.iter().any(|task| task.name == "marker") {
            break;
        }
    }
    assert_eq!(home.ok(&["result", "t"]), "one");
}
