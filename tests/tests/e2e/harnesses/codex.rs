//! The suite on Codex, and what only it does.

use std::fs;

use lanes_tests::home::Running;
use lanes_tests::real::{Harness, Rig};

use super::assert_holds;
use super::limits::a_plan_is_used_up;

suite!(Codex, cfg(test));
suite!(@tests Codex, cfg(test),
    conversation::a_steer_reaches_the_model_and_lets_the_tool_end,
    conversation::a_steer_that_meets_no_further_tool_is_heard_once,
    conversation::a_steer_whose_turn_is_cut_off_is_heard_once,
    conversation::a_parked_turn_frees_its_lane_and_its_command_runs_once,
    conversation::an_mcp_servers_secret_reaches_it_and_stays_out_of_lanes
);

#[test]
fn a_question_outlasts_the_scheduler() {
    let call = r#"tool request_user_input '{"questions": [{"id": "store", "question": "Which store?", "header": "Store", "options": [{"label": "Redis", "description": "Shared"}, {"label": "Disk", "description": "Slow"}]}]}'"#;
    super::conversation::a_question_outlasts_the_scheduler(
        Harness::Codex,
        &["-o", "collaboration_mode=plan"],
        call,
    );
}

#[test]
fn a_configured_method_logs_in() {
    let rig = Rig::new(Harness::Codex);
    let config = rig.scratch.home.join(".codex/config.toml");
    let keyless = fs::read_to_string(&config).unwrap();
    fs::write(config, keyless.replace("env_key = \"MOCK_KEY\"", "requires_openai_auth = true"))
        .unwrap();
    rig.begin("a", &["--mode", "read-only", "--on-limit", "fail"], "say Hello.");
    let turn = &rig.ends("a", "failed")["turn"];
    assert_eq!(turn["cause"], "auth_required", "{turn:#}");
    assert_holds(&turn["message"], "authenticate = \"api-key\"");

    rig.write_config("[harness.codex]\nauthenticate = 'api-key'\nenv.CODEX_API_KEY = 'dummy'");
    assert_eq!(rig.follow_up("a", "say Hello.", "completed")["text"], "Hello.");
    let request = rig.model.request_for("Hello.").unwrap();
    assert!(request.mentions("`sandbox_mode` is `read-only`"), "--mode did not reach Codex");
}

#[test]
fn its_login_line_is_a_command_that_it_has() {
    let rig = Rig::new(Harness::Codex);
    let hint = Harness::Codex.facts().login.unwrap();
    let line: Vec<_> = hint.split('`').nth(1).unwrap().split(' ').collect();
    let mut help = rig.program(line[0]);
    let usage = Running::start(help.args(&line[1..]).arg("--help")).finish().exits(0).stdout;
    assert!(usage.contains("codex login"), "{usage}");
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool spawn_agent '{"message": "script: sh \"touch helped\""}'; sh 'until [ -e helped ]; do sleep 1; done; sleep 1'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Codex, call);
}

#[test]
fn a_subscriptions_limit_pauses_it_until_the_reset() {
    let status = a_plan_is_used_up(&Rig::new(Harness::Codex), "five_hour", 4);
    assert_eq!(status["quotas"][0]["meters"][0]["used_percent"], 100.0, "{status:#}");
}

#[test]
fn a_task_goes_on_by_itself_at_the_reset() {
    let rig = Rig::new(Harness::Codex);
    rig.write_config("[timeouts]\nbackoff = '1h'");
    rig.begin("a", &[], "fail limit 10s plan=five_hour");
    assert_eq!(rig.ends("a", "completed")["text"], "Noted.");
    let time = |seq, key| humantime::parse_rfc3339(rig.turn("a", seq)[key].as_str().unwrap());
    assert!(time(2, "start_time").unwrap() >= time(1, "reset_time").unwrap());
}

/// At any hour, it is still today in one of these zones an hour later.
#[test]
fn a_reset_that_only_its_words_give_is_read_in_its_time_zone() {
    for (zone, hours) in [("EAST-5:30", 1), ("WEST+8", 1), ("WEST+8", 50)] {
        let rig = Rig::new(Harness::Codex);
        rig.write_config(&format!("[harness.codex]\nenv.TZ = '{zone}'"));
        a_plan_is_used_up(&rig, "unmetered", hours);
    }
}
