//! The suite on Qwen, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::{Value, json};

use super::UNATTENDED;
use super::policies::{assert_keeps_the_deny_rule, assert_takes_only_a_name, plain_choices};

suite!(Qwen, ignore);

#[test]
#[ignore]
fn no_policy_loosens_a_deny_rule() {
    let rig = Rig::new(Harness::Qwen);
    let file = rig.scratch.home.join(".qwen/settings.json");
    let mut settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    settings["permissions"] = json!({"deny": ["Bash(touch forbidden)"]});
    fs::write(file, settings.to_string()).unwrap();
    assert_keeps_the_deny_rule(&rig);
}

#[test]
#[ignore]
fn a_plan_and_a_saved_rule_need_a_name() {
    let rig = Rig::new(Harness::Qwen);
    let flags = [UNATTENDED, &["--mode", "plan"]].concat();
    rig.begin("a", &flags, r#"tool exit_plan_mode '{"plan": "Do it."}'"#);
    assert_takes_only_a_name(&rig, "a", "Yes, and manually approve edits");
    rig.ends("a", "completed");
    let tools = rig.model.request_for("exit_plan_mode").unwrap().tools;
    assert!(tools.iter().all(|tool| tool.name != "ask_user_question"));

    rig.begin("b", &["--approve", "ask"], "sh 'touch file'");
    assert_eq!(plain_choices(&rig.until_asked("b")), ["proceed_once", "cancel"]);
}
