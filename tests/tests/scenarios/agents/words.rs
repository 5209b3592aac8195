//! What the agent says is told truly: notices, causes, calls and loads.

use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

const NOTICE: &str =
    r#"update '{"sessionUpdate": "notice", "title": "Blocked", "description": "By a hook"}'"#;

#[test]
fn a_notice_keeps_its_description_and_is_never_the_answer() {
    let home = Home::new();
    let said = home.ok(&["run", "-q", "-n", "a", &format!("{NOTICE}; print client")]);
    let client: Value = serde_json::from_str(&said).unwrap();
    assert_eq!(client["clientCapabilities"]["session"]["notices"], json!({}));
    assert!(home.ok(&["log", "a"]).contains("Blocked: By a hook"));
    home.run(&["run", "-n", "b", NOTICE]).exits(1);
    assert!(home.turn("b", 1)["message"].to_string().contains("Blocked: By a hook"));
}

#[test]
fn a_failure_leads_with_its_cause_and_keeps_the_trace_apart() {
    let home = Home::new();
    let trace =
        r"'Error: no such model\n    at pick (a.js:1)\n    at run (a.js:2)\nload took 31ms\n'";
    for (name, script) in
        [("a", format!("error {trace}")), ("b", format!("stderr {trace}; exit 1"))]
    {
        home.run(&["run", "-n", name, &script]).exits(1);
        let turn = home.turn(name, 1);
        let message = turn["message"].to_string();
        assert!(message.contains("no such model"), "{message}");
        assert!(!message.contains("a.js") && !message.contains("31ms"), "{message}");
        assert!(turn["stderr_tail"].to_string().contains("a.js:2"));
    }
}

#[test]
fn a_heading_or_a_routine_log_line_is_not_quoted_as_the_cause() {
    let home = Home::new();
    let printed = r"'\x1b[1;91mError: \x1b[0mbad file\n--- Errors ---\n[INFO] errors=1\n'";
    home.run(&["run", "-n", "a", &format!("stderr {printed}; exit 1")]).exits(1);
    let turn = home.turn("a", 1);
    assert!(turn["message"].as_str().unwrap().contains("\"Error: bad file\""), "{turn:#}");
}

#[test]
fn a_load_refused_for_another_cause_has_lost_nothing() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say old"]);
    home.ok(&["close", "a"]);
    home.agent_flags(&["--on-load", "error 'settings.json is not valid JSON'"]);
    home.run(&["send", "a", "say new"]).exits(1).says("settings.json");
    assert_eq!(home.states("a")[1], "failed/startup_failed");
}

#[test]
fn a_replay_may_outlast_the_startup_limit_until_it_falls_silent() {
    let harness_config = "timeouts = { startup = '2s' }".into();
    let home = Home::with(Setup { harness_config, ..Setup::default() });
    home.ok(&["run", "-n", "a", "say old"]);
    home.ok(&["close", "a"]);
    home.agent_flags(&["--on-load", "repeat every=100ms for=4s replay"]);
    home.ok(&["send", "a", "say new"]);
    home.ok(&["close", "a"]);
    home.agent_flags(&["--on-load", "replay; hang"]);
    home.run(&["send", "a", "say never"]).exits(1);
    assert_eq!(home.states("a")[2], "failed/startup_timeout");
}

#[test]
fn a_failed_command_gives_its_exit_status() {
    let home = Home::new();
    for (name, command, status) in [("a", "exit 3", 3), ("b", "kill -9 $$", 137)] {
        home.run(&["run", "-n", name, "-a", "shell", command]);
        assert_eq!(home.turn(name, 1)["exit_status"], status);
    }
}

#[test]
fn a_reused_id_gives_two_calls_and_two_files() {
    let edit = |path| format!("tool e kind=edit path={path} old=x new=y; tool-end e; ");
    let result = Home::new().json(&["run", &(edit("/a") + &edit("/b"))]);
    assert_eq!(result["files_changed"], json!(["/a", "/b"]));
    assert_eq!(result["tool_calls"].as_array().unwrap().len(), 2);
}
