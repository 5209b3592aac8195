//! Sessions as tasks: starting, listing, loading, and outlasting the editor and the scheduler.

use super::*;

#[test]
fn a_session_is_a_task_with_the_standing_settings() {
    let home = Home::new();
    home.init_git();
    let mut editor = Editor::open(&home, &["--worktree", "--approve", "all"]);
    assert_eq!(home.json(&["ls"]), json!([]));
    assert_eq!([editor.turn("ask edit"), editor.turn("say Two")], ["end_turn"; 2]);
    assert_has(&editor.conversation(), &["It works in ", "\n\nedit: allow_once\nTwo"]);
    assert_eq!(home.states(&editor.task()), ["completed"; 2]);
    assert_eq!(home.show(&editor.task())["checkout"], "worktree");

    home.ok(&["run", "-C", home.bin.to_str().unwrap(), "say Elsewhere"]);
    let listed = editor.call("session/list", json!({"cwd": home.project}));
    let [session] = &listed["result"]["sessions"].as_array().unwrap()[..] else {
        panic!("{listed}")
    };
    assert_eq!(
        json!([session["sessionId"], session["title"], session["cwd"]]),
        json!([editor.session, "ask edit", home.project])
    );
    assert_eq!(editor.call("session/list", json!({}))["result"]["sessions"][1], *session);
}

#[test]
fn a_load_replays_every_turn_and_then_follows_those_from_elsewhere() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say One"]);
    home.run(&["send", "a", "error Broken"]).exits(1);
    home.queue("a", "say Half; note half; gate go; say Whole");
    home.until_noted("half");
    home.until("the first half", || home.ok(&["log", "a"]).contains("\nHalf"));
    let mut editor = Editor::load(&home, "a");
    let replayed = editor.conversation();
    assert_has(&replayed, &["<say One>One<error Broken>", "turn 2 failed", "say Whole>Half"]);

    home.open_gate("go");
    editor.until_said("turn 3 completed");
    home.queue("a", "say Four");
    editor.until_said("turn 4 completed");
    assert_eq!(editor.turn("say Five"), "end_turn");
    let live = editor.conversation().split_off(replayed.len());
    let done = |turn| format!("\n\n> Lanes: a: turn {turn} completed\n\n");
    assert_eq!(live, format!("Whole{}<say Four>Four{}Five", done(3), done(4)));
}

#[test]
fn a_resume_repeats_nothing_and_a_load_counts_as_seeing_a_failure() {
    let home = Home::new();
    home.run(&["run", "-n", "a", "say One; error Broken"]).exits(1);
    assert_eq!(home.json(&["ls"])[0]["attention"], "failed");
    drop(Editor::load(&home, "a"));
    assert_eq!(home.json(&["ls"])[0]["attention"], Value::Null);

    let mut editor = Editor::start(&home, &[]);
    editor.reopen(&home, "session/resume", "a");
    assert_eq!(editor.turn("say Two"), "end_turn");
    assert_eq!(editor.conversation(), "Two");
}

#[test]
fn closing_the_editor_stops_nothing_and_its_approval_waits_for_the_next() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let task = editor.task();
    editor.prompt("ask rm; say Done");
    editor.until_sent(PERMISSION, 0);
    assert_eq!(editor.close(&home), Some(0));
    assert_eq!(home.states(&task), ["waiting_for_approval"]);

    let mut editor = Editor::load(&home, &task);
    let request = editor.until_sent(PERMISSION, 0);
    editor.select(&request, "allow_once");
    editor.until_said("turn 1 completed");
    assert_has(&editor.conversation(), &["rm: allow_once\nDone"]);
}

#[test]
fn it_carries_on_through_a_restart_and_a_kill_with_nothing_repeated() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt("say One; gate a; say Two; ask rm; say Three");
    editor.until_said("One");
    home.ok(&["restart"]);
    home.open_gate("a");
    let request = editor.until_sent(PERMISSION, 0);
    home.kill(home.scheduler_pid());
    editor.select(&request, "allow_once");
    assert_eq!(editor.outcome(prompt), "end_turn");
    home.kill(home.scheduler_pid());
    assert_eq!(editor.turn("say Four"), "end_turn");
    assert_has(&editor.conversation(), &["\n\nOneTworm: allow_once\nThreeFour"]);
    assert_eq!(editor.seen.iter().filter(|it| it["method"] == PERMISSION).count(), 1);
    assert_eq!(home.ledger().prompts().len(), 2);
}

#[test]
fn a_shutdown_fails_the_prompt_and_only_the_next_starts_a_scheduler() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt("say One; hang");
    editor.until_said("One");
    home.ok(&["shutdown"]);
    assert_has(&editor.outcome(prompt), &["error: "]);
    home.until("no scheduler", || home.processes().iter().all(|it| it.pid == editor.pid()));
    assert_eq!(editor.turn("say Two"), "end_turn");
    assert_eq!(home.states(&editor.task()), ["interrupted/scheduler_stopped", "completed"]);
}

#[test]
fn an_editor_that_does_not_read_costs_no_memory_and_holds_nothing_up() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    assert_eq!(editor.turn("say Warm"), "end_turn");
    editor.seen.clear();
    let before = lane_shared::tree::memory(editor.pid());
    let prompt = editor.prompt("flood 300 size=100k");
    home.until_task(&editor.task(), "its end", |task| task["turn"] == 2 && task["settled"] == true);
    let grown = lane_shared::tree::memory(editor.pid()).saturating_sub(before);
    assert!(grown < 20_000_000, "it grew by {grown} bytes");
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_eq!(editor.conversation().len(), 30_000_000);
}
