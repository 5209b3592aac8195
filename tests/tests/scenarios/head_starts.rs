//! How far a queued task goes ahead, with the scripted agent in the place of a real harness.

use std::fs;

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Setup};
use serde_json::json;

/// Pi's adapter has a child, and OpenCode's plugin says that it is there.
const AS_EITHER: &str = r#"spawn; stdout '{"method": "_lanes/ready"}\n'"#;

fn standing_in_for(harness: &str) -> Home {
    let home = Home::new();
    let command = json!([home.binaries.join("scripted-agent"), "--dir", home.agent.path()]);
    let config = format!("[harness.{harness}]\ncommand = {command}\nreads_at_start = []");
    home.configure(&Setup { config, ..Setup::default() });
    home.agent_flags(&["--on-start", AS_EITHER, "--option", "model=small,large"]);
    home.init_git();
    home
}

/// Has `a` take the checkout, and play these steps when the gate opens.
fn hold_checkout(home: &Home, steps: &str) {
    home.start("a", &format!("note holds; gate go; {steps}"));
    home.until_noted("holds");
}

fn queue_behind(home: &Home, harness: &str, script: &str) {
    home.ok(&["run", "-d", "-n", "b", "-a", harness, "--model", "large", script]);
    home.until_task("b", "a lane", |task| task["lane_state"] == "warm");
}

/// Of `a` and `b` together.
fn starts_and_sessions(home: &Home) -> [usize; 2] {
    [Event::Start, Event::New].map(|event| home.ledger().count(&event))
}

fn until_opened_ahead(home: &Home) {
    home.until("its session", || starts_and_sessions(home) == [2, 2]);
}

fn write(home: &Home, file: &str, text: &str) {
    let file = home.root().join(file);
    fs::create_dir_all(file.with_file_name("")).unwrap();
    fs::write(file, text).unwrap();
}

#[test]
fn a_session_that_only_reads_opens_ahead_and_is_the_tasks_only_in_its_turn() {
    let home = standing_in_for("pi");
    write(&home, "project/.pi/skills/one/SKILL.md", "A skill.");
    hold_checkout(&home, "append other x; say one");
    queue_behind(&home, "pi", "print model");
    until_opened_ahead(&home);
    let set = Event::Set { option: "model".into(), value: "large".into() };
    assert_eq!((&home.show("b")["session_id"], home.ledger().count(&set)), (&"".into(), 0));
    home.open_gate("go");
    assert_eq!(home.outcomes("b"), ["completed"]);
    assert_eq!((&*home.ok(&["result", "b"]), starts_and_sessions(&home)), ("large", [2, 2]));
}

#[test]
fn a_session_that_read_what_has_changed_is_dropped_without_a_trace() {
    let files = [".pi/skills/one/SKILL.md", ".pi/SYSTEM.md", "../user/.pi/agent/AGENTS.md"];
    for file in files {
        let home = standing_in_for("pi");
        write(&home, "project/.pi/skills/one/SKILL.md", "A skill.");
        write(&home, "user/.pi/agent/settings.json", r#"{"packages": []}"#);
        hold_checkout(&home, &format!("append {file} x; say one"));
        queue_behind(&home, "pi", "print session");
        until_opened_ahead(&home);
        home.open_gate("go");
        assert_eq!(home.outcomes("b"), ["completed"]);
        assert_eq!((starts_and_sessions(&home), home.ledger().count(&Event::Load)), ([3, 3], 0));
        let task = home.show("b");
        assert_eq!(task["session_id"], home.ok(&["result", "b"]));
        assert_eq!(task["notes"], json!([]));
    }
}

#[test]
fn what_may_run_or_write_waits_for_its_turn() {
    let cases = [
        ("pi", "user/.pi/agent/extensions/own.ts", "", 2),
        ("pi", "user/.pi/agent/settings.json", r#"{"packages": ["npm:own"]}"#, 2),
        ("pi", "user/.pi/agent/auth.json", r#"{"own": {"key": "!pass show own"}}"#, 2),
        ("pi", "project/.pi/settings.json", "{}", 2),
        ("opencode", "user/.config/opencode/plugins/own.js", "", 1),
        ("opencode", "user/.config/opencode/opencode.jsonc", r#"{"plugin": ["own"]}"#, 1),
    ];
    for (harness, file, text, starts) in cases {
        let home = standing_in_for(harness);
        write(&home, file, text);
        hold_checkout(&home, "sleep 200ms; note done; gate end; say one");
        queue_behind(&home, harness, "say two");
        let lane = home.show("b")["lane"].take();
        home.until("its adapter", || starts_and_sessions(&home)[0] == starts);
        home.open_gate("go");
        home.until_noted("done");
        assert_eq!(starts_and_sessions(&home), [starts, 1], "{file}");
        home.open_gate("end");
        assert_eq!(home.outcomes("b"), ["completed"]);
        assert_eq!((&home.show("b")["lane"], starts_and_sessions(&home)), (&lane, [2, 2]));
    }
}

/// Gemini's home is above the project, and it reads what the real one does.
fn standing_in_for_gemini(variable: &str) -> Home {
    let home = standing_in_for("gemini");
    let agent = home.binaries.join("scripted-agent");
    // The agent would refuse the flag that Gemini is given.
    let command = json!(["sh", "-c", r#"exec "$0" --dir "$1""#, agent, home.agent.path()]);
    let reads = json!(lane_harnesses::facts("gemini").reads_at_start);
    let own = format!("env.GEMINI_CLI_HOME = {:?}", home.root());
    let env = if variable.contains("CLI_HOME") { variable } else { &format!("{own}\n{variable}") };
    let config = format!("[harness.gemini]\ncommand = {command}\nreads_at_start = {reads}\n{env}");
    home.configure(&Setup { config, ..Setup::default() });
    home
}

#[test]
fn gemini_starts_ahead_and_again_if_what_it_keeps_has_changed() {
    let cases = [("other", 2), (".env", 3), ("../.gemini/settings.json", 3)];
    for (file, starts) in cases {
        let home = standing_in_for_gemini("env.GEMINI_API_KEY = 'dummy'");
        write(&home, ".gemini/settings.json", r#"{"ui": {}, "general": {"vimMode": true}}"#);
        write(&home, "project/.gemini/skills/one/SKILL.md", "A skill.");
        write(&home, "project/.env", "GEMINI_MODEL=own\nOTHER=1\n");
        hold_checkout(&home, &format!("append {file} x; say one"));
        queue_behind(&home, "gemini", "note sent; gate end");
        home.until("its adapter", || starts_and_sessions(&home) == [2, 1]);
        home.open_gate("go");
        home.until_noted("sent");
        assert_eq!(starts_and_sessions(&home), [starts, 2], "{file}");
    }
}

#[test]
fn gemini_waits_for_its_turn_unless_all_of_its_set_up_is_plain() {
    let own = ".gemini/settings.json";
    let cases = [
        (own, r#"{"mcpServers": {"own": {"command": "own"}}}"#, ""),
        (own, r#"{"general": {"checkpointing": {"enabled": true}}}"#, ""),
        (own, r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#, ""),
        (own, "{} // A comment.", ""),
        (own, "{}", "env.GEMINI_WRITE_SYSTEM_MD = '1'"),
        (own, "{}", "env.GEMINI_CLI_HOME = '/nowhere'"),
        (".gemini/extensions/own/gemini-extension.json", "{}", ""),
        (".git/HEAD", "ref: refs/heads/main", ""),
        ("project/.gemini/settings.json", "{}", ""),
        ("project/.env", "export GEMINI_SANDBOX=docker", ""),
        ("project/.env/pyvenv.cfg", "", ""),
    ];
    for (file, text, variable) in cases {
        let home = standing_in_for_gemini(variable);
        write(&home, file, text);
        hold_checkout(&home, "sleep 200ms; note done; gate end; say one");
        queue_behind(&home, "gemini", "note sent; gate never");
        home.open_gate("go");
        home.until_noted("done");
        assert_eq!(starts_and_sessions(&home), [1, 1], "{file} {text} {variable}");
        home.open_gate("end");
        home.until_noted("sent");
        assert_eq!(starts_and_sessions(&home), [2, 2]);
    }
}

#[test]
fn a_lane_ends_with_its_queued_turn_however_far_it_went() {
    for harness in ["pi", "opencode"] {
        let home = standing_in_for(harness);
        write(&home, "user/.config/opencode/plugins/own.js", "");
        hold_checkout(&home, "say one");
        queue_behind(&home, harness, "say two");
        home.ok(&["cancel", "b"]);
        let task = home.until_task("b", "no lane", |task| task["lane"] == 0);
        assert_eq!(task["session_id"], "");
    }
}

#[test]
fn only_opencode_itself_starts_elsewhere_and_not_a_wrapper() {
    let wrappers = [
        ("ln -s AGENT scripted-agent", "scripted-agent", true),
        ("ln -s AGENT shim", "shim", false),
        (r#"printf '#!/bin/sh\nexec AGENT "$@"' > script; chmod +x script"#, "script", false),
    ];
    for (make, program, starts_elsewhere) in wrappers {
        let home = standing_in_for("opencode");
        let agent = home.binaries.join("scripted-agent");
        home.sh(&make.replace("AGENT", agent.to_str().unwrap()));
        let command = json!([home.project.join(program), "--dir", home.agent.path()]);
        let config = format!("[harness.opencode]\ncommand = {command}\nreads_at_start = []");
        home.configure(&Setup { config, ..Setup::default() });
        home.ok(&["run", "-a", "opencode", "say one"]);
        let folder = fs::read_link(format!("/proc/{}/cwd", home.ledger().pids()[0])).unwrap();
        assert_eq!(folder != home.project, starts_elsewhere, "{program}");
    }
}
