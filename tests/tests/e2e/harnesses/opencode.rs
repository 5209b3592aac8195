//! The suite on OpenCode, and what only it does.

use std::time::Duration;
use std::{fs, thread};

use lanes_tests::real::{Harness, Rig};
use serde_json::{Value, json};

use super::ahead::{hold_checkout, in_checkout, queue};
use super::assert_holds;

suite!(OpenCode, ignore);

/// One of the two usually dies on the database that both create.
#[test]
#[ignore]
fn two_first_starts_at_once_both_work() {
    let rig = Rig::new(Harness::OpenCode);
    rig.write_config("[harness.opencode]\nmax_concurrent = 2");
    rig.begin("a", &[], "say Aardvark.");
    rig.begin("b", &[], "say Badger.");
    assert_eq!(rig.ends("a", "completed")["text"], "Aardvark.");
    assert_eq!(rig.ends("b", "completed")["text"], "Badger.");
}

const ASK: &[&str] = &["--approve", "ask"];

#[test]
#[ignore]
fn a_denial_starts_no_dependant() {
    let rig = Rig::new(Harness::OpenCode);
    rig.begin("a", ASK, "say Trying.; sh 'touch denied'; say Done.");
    rig.ok(&["run", "-d", "-n", "b", "-a", "shell", "--after", "a", "touch followed"]);
    rig.answer("a", &["deny"]).exits(0);
    assert_eq!(rig.ends("a", "interrupted")["turn"]["cause"], "denied");
    rig.until_task("b", "its refusal", |task| task["settled"] == true);
    assert!(!rig.file("denied").exists() && !rig.file("followed").exists());
}

#[test]
#[ignore]
fn a_subagent_s_requests_wait_for_the_person() {
    let rig = Rig::new(Harness::OpenCode);
    let prompt = "script: sh \"touch allowed\"; sh \"touch denied\"";
    let task = json!({"description": "Help", "subagent_type": "general", "prompt": prompt});
    rig.begin("a", ASK, &format!("tool task '{task}'; say Helped."));
    for (file, verb) in [("allowed", "approve"), ("denied", "deny")] {
        assert_holds(&rig.until_asked("a")["tool"]["input"], &format!("touch {file}"));
        assert!(!rig.file(file).exists(), "it ran before it was answered");
        rig.answer("a", &[verb]).exits(0);
    }
    assert_eq!(rig.ends("a", "completed")["final_message"], "Helped.");
    assert!(rig.file("allowed").exists() && !rig.file("denied").exists());
}

/// It refuses that load with the same words as one of a deleted session.
#[test]
#[ignore]
fn a_bad_settings_file_loses_no_session() {
    let rig = in_checkout(Harness::OpenCode);
    rig.begin("a", &[], "say Aardvark.");
    rig.ends("a", "completed");
    rig.ok(&["close", "a"]);

    fs::write(rig.file("opencode.json"), "{ broken").unwrap();
    let turn = &rig.follow_up("a", "say Badger.", "failed")["turn"];
    assert_eq!(turn["cause"], "startup_failed", "{turn:#}");
    assert_holds(&turn["message"], "opencode.json");

    fs::remove_file(rig.file("opencode.json")).unwrap();
    rig.follow_up("a", "say Coyote.", "completed");
    assert!(rig.model.request_for("Coyote.").unwrap().mentions("Aardvark."));
}

fn with_config(config: Value) -> Rig {
    let rig = Rig::new(Harness::OpenCode);
    fs::write(rig.file("opencode.json"), config.to_string()).unwrap();
    rig
}

#[test]
#[ignore]
fn asking_tightens_what_the_person_allows_and_never_loosens_what_they_deny() {
    let rig = with_config(json!({
        "permission": {"*": "allow", "bash": {"touch *": "allow", "touch common": "deny"}, "web*": "deny"},
        "agent": {"build": {"permission": {"bash": {"touch free": "allow", "touch own": "deny"}}}},
    }));
    rig.begin("a", ASK, "sh 'touch common'; sh 'touch own'; sh 'touch free'");
    let request = rig.until_asked("a");
    assert_holds(&request["tool"]["input"], "touch free");
    // That would allow `touch *`, over both rules.
    assert_eq!(request["options"], json!(["allow_once", "reject_once"]));
    rig.answer("a", &["approve"]).exits(0);
    rig.ends("a", "completed");
    assert_eq!(["common", "own", "free"].map(|name| rig.file(name).exists()), [false, false, true]);
    let tools = rig.model.request_for("touch").unwrap().tools;
    assert!(tools.iter().all(|tool| tool.name != "webfetch"), "a denied tool is on offer");
}

#[test]
#[ignore]
fn asking_leaves_its_plan_agent_unable_to_edit() {
    let rig = Rig::new(Harness::OpenCode);
    let write = json!({"filePath": rig.file("edited"), "content": "text"});
    let script = format!("tool write '{write}'; sh 'touch asked'");
    rig.begin("a", &[ASK, &["--mode", "plan"]].concat(), &script);
    assert_holds(&rig.until_asked("a")["tool"]["input"], "touch asked");
    assert!(!rig.file("edited").exists());
}

#[test]
#[ignore]
fn a_slash_starts_a_command_only_if_there_is_one() {
    let rig =
        with_config(json!({"command": {"greet": {"template": "script: say Hello $ARGUMENTS"}}}));
    assert_eq!(rig.ok(&["run", "-q", "-n", "a", "/greet you"]), "Hello you");
    rig.ok(&["send", "a", "/tmp is full"]);
    assert_eq!(rig.model.request_for("is full").unwrap().prompt(), "/tmp is full");
}

#[test]
#[ignore]
fn it_keeps_the_person_s_inline_config_and_never_runs_without_the_plugin() {
    let rig = Rig::new(Harness::OpenCode);
    let inline = r#"{"model":"mock/m2"}"#;
    // Nor may it wait for a registry that it cannot reach.
    let env = format!("env.OPENCODE_CONFIG_CONTENT = '{inline}'\nenv.npm_config_offline = 'false'");
    rig.write_config(&format!("[harness.opencode]\n{env}"));
    rig.begin(
        "a",
        &[],
        "sh 'printf %s \"$OPENCODE_CONFIG_CONTENT$npm_config_fetch_retries\"'; echo",
    );
    assert_eq!(rig.ends("a", "completed")["text"], inline);
    assert_eq!(rig.model.request_for("printf").unwrap().body["model"], "m2");

    rig.write_config("[harness.opencode]\nenv.OPENCODE_PURE = '1'");
    rig.begin("b", ASK, "sh 'touch unasked'");
    assert_holds(&rig.ends("b", "failed")["turn"]["message"], "did not load the plugin");
    assert!(!rig.file("unasked").exists());
}

#[test]
#[ignore]
fn each_turn_has_its_own_cost_and_a_bound_stops_it() {
    super::usage::each_turn_has_its_own_cost_and_a_bound_stops_it(
        &Rig::new(Harness::OpenCode),
        "mock/m2",
    );
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool task '{"description": "Help", "prompt": "script: sh true", "subagent_type": "general"}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::OpenCode, call);
}

#[test]
#[ignore]
fn it_starts_ahead_without_touching_the_project_and_reads_its_settings_in_its_turn() {
    let rig = in_checkout(Harness::OpenCode);
    let release = hold_checkout(&rig);
    rig.sh("echo {} > opencode.json; mkdir .opencode; rm -f .git/opencode");
    let lane = queue(&rig, &["run", "-d", "-n", "b", "-a", "opencode", "/where"]);
    rig.until("both adapters to be in the project", || {
        let agents = rig.agent_processes().into_iter().filter(|it| it.name == "opencode");
        let folders = agents.flat_map(|it| fs::read_link(format!("/proc/{}/cwd", it.pid)));
        folders.filter(|folder| *folder == rig.project).count() == 2
    });
    // Nothing shows when it has read its list of models, which must leave the project alone too.
    thread::sleep(Duration::from_secs(4));
    assert_eq!(rig.sh("cat opencode.json; ls -A .opencode; find .git -name opencode").trim(), "{}");

    let own = rig.scratch.home.join(".config/opencode/opencode.json");
    fs::write(&own, fs::read_to_string(&own).unwrap().replace("mock/m1", "mock/m2")).unwrap();
    let project = json!({"command": {"where": {"template": "script: sh pwd; echo"}}});
    fs::write(rig.file("opencode.json"), project.to_string()).unwrap();
    release();
    assert_holds(&rig.ends("b", "completed")["text"], rig.project.to_str().unwrap());
    assert_eq!(rig.model.request_for("sh pwd").unwrap().body["model"], "m2");
    assert_eq!(rig.show("b")["lane"], lane);
}
