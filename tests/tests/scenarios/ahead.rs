//! Lanes that are opened, and adapters that are started, ahead of their prompts.

use std::fs;

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

/// In a checkout, with an agent that may start early.
fn with_lanes(lanes: u32) -> Home {
    let harness_config = "reads_at_start = ['agent.toml']".into();
    let home = Home::with(Setup { lanes: Some(lanes), harness_config, ..Setup::default() });
    home.init_git();
    home
}

fn count(home: &Home, event: Event) -> usize {
    home.ledger().count(&event)
}

fn until_lane(home: &Home, task: &str, state: &str) -> Value {
    home.until_task(task, state, |task| task["lane_state"] == state)["lane"].take()
}

fn until_laneless(home: &Home, task: &str) {
    home.until_task(task, "no lane", |task| task["lane"] == 0);
}

/// The next load of `a`'s session plays these steps.
fn interrupt_and_load(home: &Home, steps: &str) {
    home.start_hanging("a", "say one");
    home.agent_flags(&["--on-load", steps]);
    home.ok(&["interrupt", "a"]);
    home.until("the load", || count(home, Event::Load) == 1);
}

/// A load that writes until it is killed.
const WRITING: &str = "ignore eof; note writes; repeat every=2ms append hook x";

#[test]
fn after_an_interrupt_the_next_turn_finds_its_session_loaded() {
    let mut home = with_lanes(1);
    home.env.insert("COLOUR".into(), "green".into());
    interrupt_and_load(&home, "replay");
    until_lane(&home, "a", "warm");
    assert_eq!(home.states("a"), ["interrupted/user"]);
    let files = || fs::read_dir(home.paths.environments()).unwrap().count();
    home.until("the environment's file to go", || files() == 0);

    assert_eq!(home.ok(&["send", "a", "print env COLOUR"]), "green");
    assert_eq!([Event::Start, Event::New, Event::Load].map(|it| count(&home, it)), [2, 1, 1]);
    assert!(home.ledger().overlaps().is_empty());
}

#[test]
fn a_turn_with_another_environment_replaces_it() {
    let home = with_lanes(1);
    interrupt_and_load(&home, "replay");
    let sent = home.run_with("COLOUR=red", &["send", "a", "print env COLOUR"]).exits(0);
    assert_eq!(sent.stdout.trim(), "red");
    assert!(home.ledger().overlaps().is_empty());
}

#[test]
fn a_load_that_fails_ahead_changes_nothing_and_the_next_turn_meets_the_fault() {
    let faults = [
        ("error Session not found", "session_lost/load_refused"),
        ("end", "session_lost/history_missing"),
        ("crash", "failed/startup_failed"),
    ];
    for (steps, outcome) in faults {
        let home = with_lanes(2);
        interrupt_and_load(&home, steps);
        until_laneless(&home, "a");
        assert_eq!(home.states("a"), ["interrupted/user"]);
        assert_eq!((count(&home, Event::Start), &home.show("a")["notes"]), (2, &json!([])));
        home.queue("a", "say two");
        assert_eq!(home.outcomes("a"), ["interrupted/user", outcome]);
        assert_eq!(count(&home, Event::New), 1);
    }
}

#[test]
fn a_load_that_hangs_ahead_is_given_up() {
    let home = Home::with_timeouts("startup = '5s'");
    interrupt_and_load(&home, "hang");
    until_laneless(&home, "a");
    assert_eq!(home.states("a"), ["interrupted/user"]);
}

#[test]
fn instructions_or_settings_that_are_mended_after_an_interrupt_get_a_new_adapter() {
    for file in ["AGENTS.md", "agent.toml"] {
        let home = with_lanes(1);
        interrupt_and_load(&home, "replay");
        until_lane(&home, "a", "warm");
        fs::write(home.project.join(file), "Never do that.").unwrap();
        assert_eq!(home.ok(&["send", "a", "say two"]), "two");
        assert_eq!(count(&home, Event::Load), 2);
        assert_eq!(count(&home, Event::Prompt { text: "say two".into() }), 1);
    }
}

#[test]
fn an_adapter_whose_directory_was_replaced_is_replaced_too() {
    let home = with_lanes(4);
    fs::create_dir(home.project.join("part")).unwrap();
    home.start("a", "gate go; sh 'rmdir part; mkdir part'; say one");
    home.ok(&["run", "-d", "-n", "b", "-C", "part", "append made x; say two"]);
    home.until("its adapter", || count(&home, Event::Start) == 2);
    home.open_gate("go");
    assert_eq!(home.outcomes("b"), ["completed"]);
    assert_eq!((count(&home, Event::Start), home.project.join("part/made").exists()), (3, true));
}

#[test]
fn what_a_load_asks_is_left_for_the_turn_to_ask() {
    let home = with_lanes(2);
    interrupt_and_load(&home, "ask trust; replay");
    until_laneless(&home, "a");
    home.queue("a", "say two");
    home.ok(&["approve", "a", &home.until_approval("a")]);
    assert_eq!(home.outcomes("a"), ["interrupted/user", "completed"]);
}

#[test]
fn what_a_load_writes_is_in_no_other_tasks_turn() {
    let home = with_lanes(2);
    interrupt_and_load(&home, WRITING);
    home.until_noted("writes");
    home.ok(&["run", "-n", "b", "sleep 50ms; append other x; say two"]);
    assert_eq!(home.json(&["result", "b"])["files_changed"], json!([home.project.join("other")]));
    assert_eq!(home.show("a")["lane"], 0);
}

#[test]
fn an_undo_and_a_removal_end_a_load_and_go_ahead() {
    let home = with_lanes(2);
    home.ok(&["run", "-n", "a", "say one"]);
    home.queue("a", "append own x; note written; hang");
    home.until_noted("written");
    home.agent_flags(&["--on-load", WRITING]);
    home.ok(&["interrupt", "a"]);
    home.until_noted("writes");
    home.ok(&["undo", "a"]);
    assert!(!home.project.join("own").exists() && home.survivors().is_empty());

    let home = with_lanes(2);
    interrupt_and_load(&home, "hang");
    home.ok(&["rm", "a"]);
    assert!(home.survivors().is_empty());
}

#[test]
fn a_session_whose_opening_writes_is_not_loaded_ahead_and_its_turn_can_be_undone() {
    let home = with_lanes(2);
    home.agent_flags(&["--on-new", "append hook x", "--on-load", "append hook x; replay"]);
    home.start_hanging("a", "say one");
    home.until_no_chores();
    home.ok(&["interrupt", "a"]);
    until_laneless(&home, "a");
    home.ok(&["undo", "a"]);
    assert_eq!((count(&home, Event::Start), home.project.join("hook").exists()), (1, false));
}

#[test]
fn a_session_with_no_output_yet_is_loaded_ahead_and_only_a_turn_replaces_it() {
    for (steps, loads, sessions) in [("replay", 1, 1), ("error Session not found", 2, 2)] {
        let home = with_lanes(1);
        home.start_hanging("a", "");
        home.until_no_chores();
        home.agent_flags(&["--on-load", steps]);
        home.ok(&["interrupt", "a"]);
        home.until("the load", || count(&home, Event::Load) == 1);
        let at_rest = |task: &Value| task["lane"] == 0 || task["lane_state"] == "warm";
        assert_eq!(home.until_task("a", "its end", at_rest)["notes"], json!([]));
        assert_eq!(count(&home, Event::New), 1);
        assert_eq!(home.ok(&["send", "a", "say two"]), "two");
        assert_eq!((count(&home, Event::Load), count(&home, Event::New)), (loads, sessions));
    }
}

#[test]
fn nothing_is_loaded_for_a_shell_nor_where_a_turn_waits() {
    let home = with_lanes(1);
    home.ok(&["run", "-d", "-a", "shell", "-n", "command", "echo one; sleep 1000"]);
    home.until_state("command", "running");
    home.ok(&["interrupt", "command"]);
    until_laneless(&home, "command");

    home.start_hanging("a", "say one");
    home.start("b", "say two");
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.outcomes("b"), ["completed"]);
    assert_eq!(count(&home, Event::Load), 0);
}

#[test]
fn the_next_for_a_checkout_starts_its_adapter_and_opens_its_session_only_in_its_turn() {
    let home = with_lanes(4);
    home.start("a", "gate go; say one");
    home.start("b", "say two");
    home.start("c", "say three");
    let lane = until_lane(&home, "b", "warm");
    home.until("its adapter", || count(&home, Event::Start) == 2);
    assert_eq!(home.states("b"), ["queued/checkout"]);
    assert_eq!((count(&home, Event::New), &home.show("c")["lane"]), (1, &0.into()));
    home.open_gate("go");
    assert_eq!(home.outcomes("c"), ["completed"]);
    assert_eq!((&home.show("b")["lane"], count(&home, Event::Start)), (&lane, 3));
}

#[test]
fn the_warm_lane_that_would_give_way_to_a_turn_does_so_ahead_and_no_other() {
    let home = with_lanes(3);
    for task in ["oldest", "newer"] {
        home.ok(&["run", "-n", task, "say one"]);
    }
    home.start("a", "gate go; say one");
    home.start("b", "say two");
    home.start("c", "say three");
    let lane = until_lane(&home, "b", "warm");
    assert_eq!(home.states("b"), ["queued/checkout"]);
    assert_eq!(home.show("oldest")["lane"], 0);
    assert_eq!(home.show("newer")["lane_state"], "warm");
    home.open_gate("go");
    assert_eq!(home.outcomes("c"), ["completed"]);
    assert_eq!((&home.show("b")["lane"], count(&home, Event::Start)), (&lane, 5));
}

#[test]
fn an_adapter_that_started_from_files_that_have_changed_is_replaced() {
    let home = with_lanes(4);
    home.start("a", "gate go; append agent.toml x; say one");
    home.ok(&["run", "-d", "-n", "b", "--after", "a", "say two"]);
    home.until("its adapter", || count(&home, Event::Start) == 2);
    home.open_gate("go");
    assert_eq!(home.outcomes("b"), ["completed"]);
    assert_eq!((count(&home, Event::Start), count(&home, Event::New)), (3, 2));
}

#[test]
fn a_queued_turn_gets_the_config_as_it_is_at_its_start() {
    let home = with_lanes(4);
    home.start("a", "gate go; say one");
    home.start("b", "print env COLOUR");
    home.until("its adapter", || count(&home, Event::Start) == 2);
    let harness_config = "reads_at_start = []\nenv = { COLOUR = 'red' }".into();
    home.configure(&Setup { harness_config, ..Setup::default() });
    home.ok(&["run", "-n", "c", "--worktree", "say three"]);
    home.open_gate("go");
    assert_eq!(home.outcomes("b"), ["completed"]);
    assert_eq!(home.ok(&["result", "b"]), "red");
}

#[test]
fn an_early_adapter_gives_way_ends_with_its_turn_and_is_not_started_twice() {
    let home = with_lanes(2);
    home.start_hanging("a", "say one");
    home.ok(&["run", "-d", "-n", "b", "--after", "a", "say two"]);
    until_lane(&home, "b", "warm");
    home.ok(&["cancel", "b"]);
    until_laneless(&home, "b");

    home.start("c", "say three");
    until_lane(&home, "c", "warm");
    home.ok(&["run", "-n", "d", "--worktree", "say four"]);
    home.ok(&["close", "d"]);
    assert_eq!(home.show("c")["lane"], 0);
    assert_eq!(home.states("c"), ["queued/checkout"]);
}

#[test]
fn an_adapter_that_may_write_as_it_starts_waits_for_its_turn() {
    let home = Home::new();
    home.init_git();
    home.start_hanging("a", "say one");
    home.start("b", "say two");
    assert_eq!(home.show("b")["lane"], 0);
}

#[test]
fn a_turns_adapter_starts_while_its_files_are_recorded_and_its_session_after() {
    let home = with_lanes(1);
    let [slow, git] = ["slow", "bin/git"].map(|name| home.root().join(name));
    let git = fs::canonicalize(git).unwrap();
    let wait =
        format!("case \"$*\" in *status*) while [ -e {slow:?} ]; do sleep 0.02; done;; esac");
    home.ok(&["run", "-n", "a", "say one"]);
    home.ok(&["close", "a"]);
    home.stand_in("git", &format!("{wait}; exec {git:?} \"$@\""));
    fs::write(&slow, "").unwrap();
    home.agent_flags(&["--on-load", "append hook x; replay"]);
    home.queue("a", "say two");
    home.until("its adapter", || count(&home, Event::Start) == 2);
    assert_eq!((home.states("a")[1].as_str(), count(&home, Event::Load)), ("starting", 0));
    fs::remove_file(&slow).unwrap();
    assert_eq!(home.outcomes("a"), ["completed", "completed"]);
    assert_eq!(home.json(&["result", "a"])["files_changed"], json!([home.project.join("hook")]));
}
