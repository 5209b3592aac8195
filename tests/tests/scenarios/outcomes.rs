//! A state is a fact, from start-up to the last word.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Setup};
use serde_json::json;

#[test]
fn a_result_keeps_what_the_turn_did() {
    let script = "say 'Looking. '; plan completed=Look; tool e kind=edit path=/a old=x new=y; tool-end e; \
                  tool t; tool-end t status=failed; usage 10 100; say Done.";
    let result = Home::new().json(&["run", script]);
    let statuses = [&result["tool_calls"][0]["status"], &result["tool_calls"][1]["status"]];
    assert_eq!(
        json!([
            result["final_message"],
            result["text"],
            statuses,
            result["files_changed"],
            result["plan"]["steps"][0]["text"],
            result["usage"]["context_used"]
        ]),
        json!(["Done.", "Looking. \nDone.", ["completed", "failed"], ["/a"], "Look", 10])
    );
}

#[test]
fn an_empty_turn_fails_with_the_stderr_tail() {
    let home = Home::new();
    home.run(&["run", "-n", "a", "stderr 'no credit left'"]).exits(1).says("no credit left");
    assert_eq!(home.states("a"), ["failed/no_output"]);
}

#[test]
fn only_end_turn_is_completed() {
    let home = Home::new();
    for (reason, cause) in [
        ("refusal", "refusal"),
        ("max_tokens", "max_tokens"),
        ("max_turn_requests", "max_turn_requests"),
        ("invented", "agent_error"),
        ("cancelled", "agent_error"),
    ] {
        home.run(&["run", "-n", reason, &format!("say some; end {reason}")]).exits(1);
        assert_eq!(home.states(reason), [format!("failed/{cause}")]);
    }
    assert!(home.turn("invented", 1)["message"].to_string().contains("invented"));
}

#[test]
fn a_missing_interpreter_fails_at_once_with_the_path() {
    let config = "[harness.broken]\ncommand = ['broken-agent']".into();
    let home = Home::with(Setup { config, ..Setup::default() });
    let program = home.bin.join("broken-agent");
    fs::write(&program, "#!/usr/bin/env no-such-node\n").unwrap();
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    home.run(&["run", "-n", "a", "-a", "broken", "x"])
        .exits(1)
        .says("no-such-node")
        .says(home.bin.to_str().unwrap());
    assert_eq!(home.turn("a", 1)["lane"], 1, "it was started only once");
}

#[test]
fn an_agent_that_wants_a_login_says_so() {
    let home = Home::new();
    home.agent_flags(&["--auth", "browser"]);
    home.run(&["run", "-n", "a", "say x"]).exits(1).says("browser");
    assert_eq!(home.states("a"), ["failed/auth_required"]);
    home.configure(&Setup {
        harness_config: "authenticate = 'browser'".into(),
        ..Setup::default()
    });
    home.ok(&["send", "a", "say y"]);
}

#[test]
fn copies_that_die_of_starting_together_both_run() {
    let home = Home::new();
    home.agent_flags(&["--on-start", "lock or-exit; note holding; gate started"]);
    home.start("a", "say a");
    home.until_noted("holding");
    home.start("b", "say b");
    home.until("a copy to die", || {
        home.ledger().entries.iter().any(|entry| matches!(entry.event, Event::Exit { .. }))
    });
    home.open_gate("started");
    home.ok(&["wait", "a", "b"]);
}

#[test]
fn an_agent_that_always_dies_gets_three_tries_while_others_go_on() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.agent_flags(&["--on-start", "stderr broken; exit 1"]);
    home.start("a", "say x");
    home.ok(&["run", "-a", "shell", "true"]);
    home.run(&["wait", "a"]).exits(1);
    assert_eq!(home.ledger().count(&Event::Start), 3);
    assert_eq!(home.turn("a", 1)["stderr_tail"], "broken");
}

#[test]
fn an_agent_gets_the_senders_environment_and_lanes_keeps_none_of_it() {
    let harness_config = "env = { FIXED = 'config' }".into();
    let home = Home::with(Setup { harness_config, ..Setup::default() });
    let run = |args: &[&str], secret| {
        let mut command = home.command(args);
        command.env("SECRET", secret).env("CLAUDECODE", "1").env("FIXED", "shell");
        lanes_tests::home::Running::start(&mut command).finish().exits(0).stdout.trim().to_owned()
    };
    let probe = "sh 'echo ${#SECRET} ${CLAUDECODE:-unset} $FIXED'";
    assert_eq!(run(&["run", "-q", "-n", "a", probe], "hunter2-first"), "13 unset config");
    assert_eq!(run(&["send", "-q", "a", probe], "hunter2-second"), "14 unset config");
    let mut search = home.program("grep");
    search
        .args(["-rlD", "skip", "hunter2"])
        .arg(&home.paths.state)
        .arg(format!("/proc/{}/environ", home.scheduler_pid()));
    assert_eq!(lanes_tests::home::Running::start(&mut search).finish().stdout, "");
}
