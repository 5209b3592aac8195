//! The suite on Qwen, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::{Value, json};

use super::policies::{
    assert_keeps_the_deny_rule, assert_takes_only_a_name, fails_with, plain_choices,
};
use super::{UNATTENDED, assert_holds};

suite!(Qwen, ignore);

fn with_setting(name: &str, value: Value) -> Rig {
    let rig = Rig::new(Harness::Qwen);
    let file = rig.scratch.home.join(".qwen/settings.json");
    let mut settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    settings[name] = value;
    fs::write(file, settings.to_string()).unwrap();
    rig
}

#[test]
#[ignore]
fn no_policy_loosens_a_deny_rule() {
    let rules = json!({"deny": ["Bash(touch forbidden)"]});
    assert_keeps_the_deny_rule(&with_setting("permissions", rules));
}

#[test]
#[ignore]
fn a_prompt_that_a_hook_blocks_fails() {
    let hook = json!({"type": "command", "command": "echo No secrets >&2; exit 2"});
    let rig = with_setting("hooks", json!({"UserPromptSubmit": [{"hooks": [hook]}]}));
    let result = fails_with(&rig, "a", "say Hello.", "refusal");
    assert_holds(&result["turn"]["message"], "No secrets");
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

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool agent '{"description": "Help", "prompt": "script: sh true", "run_in_background": false}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Qwen, call);
}

#[test]
#[ignore]
fn a_reply_that_stopped_partway_fails() {
    super::policies::assert_sees_why_a_reply_ended(&Rig::new(Harness::Qwen));
}
