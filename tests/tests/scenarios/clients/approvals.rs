//! What a request shows in a terminal, and what may answer it.

use std::time::Instant;

use lanes_client::approval::READING_TIME;
use lanes_tests::home::Home;
use serde_json::json;

use crate::cli_terminal::Terminal;

/// A step that asks where to deploy. The agent then says the id of the option that it got.
fn choice_of_targets() -> String {
    let option = |id, name, kind| json!({ "optionId": id, "name": name, "kind": kind });
    let request = json!({
        "toolCall": { "toolCallId": "t", "title": "Deploy" },
        "options": [
            option("first", "production", "allow_once"),
            option("second", "staging area", "allow_once"),
            option("third", "Not today", "reject_once"),
            option("fourth", "Never", "reject_always"),
        ],
    });
    format!("request session/request_permission '{request}'")
}

#[test]
fn a_request_shows_all_that_it_says() {
    let home = Home::new();
    let input = r#"{"command":"ls\u200b -l\r\npwd","cwd":"/etc","dangerouslyDisableSandbox":true}"#;
    home.start(
        "a",
        &format!("ask t title=Look output='This will DROP TABLE users' input='{input}'"),
    );
    home.until_approval("a");
    let directory = format!("Task directory: {}", home.project.display());
    for shown in [home.ok(&["approvals"]), home.ok(&["show", "a"])] {
        for part in [
            "This will DROP TABLE users",
            r"ls\u{200b} -l\r",
            r#"cwd: "/etc""#,
            "dangerouslyDisableSandbox: true",
            &directory,
        ] {
            assert!(shown.contains(part), "{part} is not in\n{shown}");
        }
    }
}

#[test]
fn a_refusal_whose_id_is_another_options_name_allows_nothing() {
    let home = Home::new();
    home.start("a", "ask t options=allow_once:option-1,reject_once:No");
    home.until_approval("a");
    home.ok(&["deny", "a", "--option", "option-1"]);
    home.ok(&["wait", "a"]);
    assert_eq!(home.ok(&["result", "a"]), "t: reject_once:No");
}

#[test]
fn the_command_that_is_shown_for_an_option_chooses_it() {
    let home = Home::new();
    home.start("a", &choice_of_targets());
    let id = home.until_approval("a");
    let shown = home.ok(&["approvals"]);
    let commands = shown.lines().map(str::trim).filter(|line| line.starts_with("lanes "));
    let commands: Vec<_> = commands.collect();
    let expected = [
        format!("lanes approve a {id} --option production"),
        format!("lanes approve a {id} --option 'staging area'"),
        format!("lanes deny a {id}"),
        format!("lanes deny a {id} --option Never"),
    ];
    assert_eq!(commands, expected);
    let choices = &home.json(&["approvals"])[0]["choices"];
    assert!(shown.contains(&format!("production: {}", choices[0]["effect"].as_str().unwrap())));

    home.run(&["deny", "a", &id, "--option", "production"]).exits(1).says("would allow");
    assert!(home.sh(commands[1]).contains("chosen: staging area"));
    home.ok(&["wait", "a"]);
    assert!(home.ok(&["result", "a"]).contains("second"));
    assert!(home.ok(&["log", "a"]).contains("chosen: staging area"));
}

#[test]
fn the_question_takes_no_bare_yes_among_alternatives() {
    let home = Home::new();
    let mut terminal = Terminal::run(&home, &["run", &choice_of_targets()]);
    terminal.expect("[2] staging area: ");
    for typed in ["y\n", "a\n", "2\n"] {
        terminal.expect("Allow? [1], [2], [3], [n]o:");
        terminal.press(typed);
    }
    terminal.expect("second");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn a_yes_that_comes_as_a_request_appears_does_not_answer_it() {
    let home = Home::new();
    let mut attempt = 0;
    // On a busy machine the test's own keys may come late enough to count.
    let mut terminal = home.until_some("keys that come in haste", || {
        attempt += 1;
        let script = format!("say Ready; gate go{attempt}; ask t title=Wipe");
        let mut terminal = Terminal::run(&home, &["run", &script]);
        terminal.expect("Ready");
        let before_request = Instant::now();
        home.open_gate(&format!("go{attempt}"));
        terminal.expect(": Wipe");
        terminal.press("y\n");
        (before_request.elapsed() < READING_TIME).then_some(terminal)
    });
    terminal.expect("[n]o:");
    terminal.press("n\n");
    terminal.expect("t: ");
    terminal.expect("reject_once");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn approve_replaces_a_withdrawn_request_with_the_next() {
    let home = Home::new();
    home.start(
        "a",
        "bg ask one title=First; gate ask; bg ask two title=Second; gate go; withdraw one; join",
    );
    home.until_approval("a");
    let mut terminal = Terminal::run(&home, &["approve", "a"]);
    terminal.expect("First");
    terminal.expect("[n]o:");
    home.open_gate("ask");
    home.until_task("a", "two requests", |task| task["approvals"] == 2);
    home.open_gate("go");
    terminal.expect("no longer waits");
    terminal.expect("Second");
    terminal.expect("[n]o:");
    terminal.press("y\n");
    assert_eq!(terminal.exit_code(), Some(0));
    home.ok(&["wait", "a"]);
    assert!(home.ok(&["result", "a"]).contains("two: allow_once"));
}
