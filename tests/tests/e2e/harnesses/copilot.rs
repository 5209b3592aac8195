//! The suite on Copilot, and what only it does.

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::policies::{begin_an_edit, fails_with, finish_the_edit};
use super::{UNATTENDED, assert_holds};

suite!(Copilot, ignore);

#[test]
#[ignore]
fn an_error_that_it_says_fails_the_turn_and_one_that_its_model_says_does_not() {
    let rig = Rig::new(Harness::Copilot);
    let result = fails_with(&rig, "a", "fail 400", "agent_error");
    assert_holds(&result["turn"]["message"], "scripted failure 400");
    let result = rig.follow_up("a", "fail 401", "failed");
    assert_eq!(result["turn"]["cause"], "auth_required");
    assert!(!result["text"].to_string().contains("Retrying"), "{result:#}");

    let result = rig.follow_up("a", "say 'Error: the build is red.'", "completed");
    assert_eq!(result["final_message"], "Error: the build is red.");
}

#[test]
#[ignore]
fn an_edit_waits_though_the_environment_allows_all() {
    let rig = Rig::new(Harness::Copilot);
    rig.write_config("[harness.copilot]\nenv.COPILOT_ALLOW_ALL = 'true'");
    begin_an_edit(&rig, "create", "path", "file_text");
    finish_the_edit(&rig);
}

#[test]
#[ignore]
fn an_mcp_server_gets_its_variables_unexpanded() {
    let rig = Rig::new(Harness::Copilot);
    let server = json!([rig.binaries.join("scripted-mcp")]);
    rig.write_config(&format!("[mcp.hello]\ncommand = {server}\nenv.GREETING = 'pa$HOME'"));
    rig.begin("a", UNATTENDED, "tool hello-greet; echo");
    assert_eq!(rig.ends("a", "completed")["text"], "pa$HOME");
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool task '{"name": "help", "description": "Help", "prompt": "script: sh true", "agent_type": "task"}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Copilot, call);
}
