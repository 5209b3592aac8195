//! The suite on Vibe, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::policies::{assert_keeps_the_deny_rule, begin_an_edit, finish_the_edit, plain_choices};

suite!(Vibe, ignore);

#[test]
#[ignore]
fn a_question_outlasts_the_scheduler() {
    let call = r#"tool ask_user_question '{"questions": [{"question": "Which store?", "header": "Store", "options": [{"label": "Redis", "description": "Shared"}, {"label": "Disk", "description": "Slow"}]}]}'"#;
    super::conversation::a_question_outlasts_the_scheduler(Harness::Vibe, &[], call);
}

#[test]
#[ignore]
fn no_policy_loosens_a_deny_rule() {
    let rig = Rig::new(Harness::Vibe);
    let file = rig.scratch.home.join(".vibe/config.toml");
    let rule = "tools.bash.denylist = ['touch forbidden']";
    fs::write(&file, fs::read_to_string(&file).unwrap() + rule).unwrap();
    assert_keeps_the_deny_rule(&rig);
}

#[test]
#[ignore]
fn an_edit_waits_and_only_a_name_saves_a_rule() {
    let rig = Rig::new(Harness::Vibe);
    let request = begin_an_edit(&rig, "write_file", "path", "content");
    assert_eq!(plain_choices(&request), ["allow_once", "allow_always", "reject_once"]);
    finish_the_edit(&rig);
}

#[test]
#[ignore]
fn each_turn_has_its_own_cost_and_a_bound_stops_it() {
    super::usage::each_turn_has_its_own_cost_and_a_bound_stops_it(&Rig::new(Harness::Vibe), "m2");
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let helper = json!({"name": "help", "message": "script: sh touch helped"});
    let code =
        json!({"code": format!("async function main() {{ await tools.agents.spawn({helper}) }}")});
    let wait = "sh 'until [ -e helped ]; do sleep 1; done; sleep 1'";
    let call = format!("tool run_typescript '{code}'; {wait}");
    super::usage::a_subagents_calls_are_counted(Harness::Vibe, &call);
}
