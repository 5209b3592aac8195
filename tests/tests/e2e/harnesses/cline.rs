//! The suite on Cline, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::policies::assert_takes_only_a_name;

suite!(Cline, ignore);

#[test]
#[ignore]
fn a_subagent_acts_unasked_and_so_needs_a_name() {
    let rig = Rig::new(Harness::Cline);
    let subagent = json!({"systemPrompt": "Help.", "task": "script: sh touch made"});
    rig.begin("a", &["--approve", "reads"], &format!("tool spawn_agent '{subagent}'"));
    assert_takes_only_a_name(&rig, "a", "Allow once");
    rig.ends("a", "completed");
    assert!(rig.file("made").exists());
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool spawn_agent '{"systemPrompt": "Help.", "task": "script: sh true"}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Cline, call);
}

/// It has prices only for the providers in its catalogue.
#[test]
#[ignore]
fn each_turn_has_its_own_cost_and_a_bound_stops_it() {
    let rig = Rig::new(Harness::Cline);
    let file = rig.scratch.home.join(".cline/data/settings/providers.json");
    let providers = fs::read_to_string(&file).unwrap();
    fs::write(file, providers.replace("openai-compatible", "deepseek")).unwrap();
    rig.write_config("[harness.cline]\nenv.CLINE_PROVIDER = 'deepseek'");
    super::usage::each_turn_has_its_own_cost_and_a_bound_stops_it(&rig, "deepseek-v4-pro");
}

#[test]
#[ignore]
fn a_reply_that_stopped_partway_fails() {
    super::policies::assert_sees_why_a_reply_ended(&Rig::new(Harness::Cline));
}
