//! How a prompt waits, and how it ends.

use std::fs;
use std::time::{Duration, SystemTime};

use lanes_tests::agent::Refusal;

use super::*;

#[test]
fn every_failure_is_an_error_and_the_session_goes_on() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    for (script, cause) in [
        ("error Broken", "agent_error"),
        ("say Hi; crash", "agent_crashed"),
        ("say Hi; end max_tokens", "max_tokens"),
    ] {
        let prompt = editor.prompt(script);
        assert_has(&editor.outcome(prompt), &["error: ", cause, "lanes retry"]);
        assert_eq!(editor.response(prompt)["error"]["data"]["cause"], cause);
    }
    let [first, behind] =
        ["gate go; error Broken", "say Later"].map(|script| editor.prompt(script));
    editor.until_said("turn 4 goes first");
    home.open_gate("go");
    assert_has(&editor.outcome(first), &["error: ", "Broken"]);
    assert_has(&editor.outcome(behind), &["error: ", "held", "lanes resume"]);
    assert_eq!(editor.turn("say Fine"), "end_turn");
}

#[test]
fn a_queued_turn_says_what_it_waits_for_and_a_cancel_drops_it() {
    let home = one_lane("");
    home.start_hanging("busy", "say Hi");
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt("say Never");
    editor.until_said("the one lane is in use");
    editor.cancel();
    assert_eq!(editor.outcome(prompt), "cancelled");
    assert_eq!(home.states(&editor.task()), ["cancelled/user"]);
    assert_eq!(home.states("busy"), ["running"]);
}

#[test]
fn a_cancel_stops_the_editors_own_turns_or_else_the_one_that_it_watches() {
    let home = Home::new();
    home.start_hanging("a", "say Hi");
    let mut editor = Editor::load(&home, "a");
    let behind = editor.prompt("say Never");
    editor.cancel();
    assert_eq!(editor.outcome(behind), "cancelled");
    assert_eq!(home.states("a"), ["running", "cancelled/user"]);
    editor.cancel();
    editor.until_said("turn 1 interrupted");

    let prompts = ["ask rm", "say Never"].map(|script| editor.prompt(script));
    let request = editor.until_sent(PERMISSION, 0);
    editor.cancel();
    editor.reply(&request, json!({"outcome": {"outcome": "cancelled"}}));
    assert_eq!(prompts.map(|prompt| editor.outcome(prompt)), ["cancelled"; 2]);
    assert!(!editor.conversation().contains("waits for an answer"));
    assert_eq!(home.states("a")[2..], ["interrupted/user", "cancelled/user"]);
}

#[test]
fn a_prompt_waits_out_a_limit_and_ends_as_its_continuation_does() {
    let home = Home::new();
    home.agent_flags(&["--on-prose", "call; say Done."]);
    let reset = SystemTime::now() + Duration::from_secs(5 * 3600);
    home.agent.refuse(Some(Refusal::Limit(Some(reset)))).unwrap();
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt("call; say Done.");
    editor.until_said("scripted is at a usage limit until ");
    home.agent.refuse(None).unwrap();
    home.ok(&["harness", "resume", "scripted"]);
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_has(&editor.conversation(), &["turn 1 failed (rate_limited)", "Done."]);
}

#[test]
fn a_project_must_be_trusted_and_its_check_decides_the_outcome() {
    let home = Home::new();
    let project = "setup = 'echo Set up'\ncheck = '! grep -H bug *.txt'\nrepairs = 1";
    fs::write(home.project.join(".lanes.toml"), project).unwrap();
    home.init_git();
    home.agent_flags(&["--on-prose", "sh 'echo mended > a.txt'"]);
    let mut editor = Editor::open(&home, &["--worktree"]);
    assert_has(&editor.turn("say Hi"), &["error: ", "lanes trust"]);
    home.ok(&["trust"]);

    assert_eq!(editor.turn("sh 'echo bug > a.txt'"), "end_turn");
    assert_has(&editor.conversation(), &["turn 2 (repair) starts", "check passed after 1 repair"]);
    let calls = json!([editor.updates("tool_call"), editor.updates("tool_call_update")]);
    let shown = ["Lanes runs the set-up", "Lanes runs the check", "a.txt:bug", r#""failed""#];
    assert_has(&calls.to_string(), &shown);
    assert_has(&editor.turn("sh 'echo bug > b.txt'"), &["error: The check failed", "--check"]);
}

#[test]
fn a_failed_set_up_is_an_error_and_a_cancel_stops_a_check() {
    let home = Home::new();
    home.init_git();
    let mut editor = Editor::open(&home, &["--setup", "exit 3"]);
    assert_has(&editor.turn("say Never"), &["error: ", "held", "set-up"]);

    let mut editor = Editor::open(&home, &["--check", "sleep 600"]);
    let prompt = editor.prompt("say Done");
    editor.until_nth(0, |message| message.to_string().contains("Lanes runs the check"));
    editor.cancel();
    assert_eq!(editor.outcome(prompt), "cancelled");
    assert_eq!(home.show(&editor.task())["settled"], true);
}
