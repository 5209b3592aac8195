//! The suite on Hermes, and what only it does.

use lanes_tests::real::{Harness, Rig};

use super::{UNATTENDED, assert_holds, choice};

suite!(Hermes, ignore);
suite!(@tests Hermes, ignore,
    conversation::a_steer_reaches_the_model_and_lets_the_tool_end,
    conversation::a_steer_that_meets_no_further_tool_is_heard_once,
    conversation::a_steer_whose_turn_is_cut_off_is_heard_once,
    conversation::a_parked_turn_frees_its_lane_and_its_command_runs_once
);

#[test]
#[ignore]
fn with_no_login_it_says_how_and_the_next_turn_works() {
    super::turns::with_no_login_it_says_how_and_the_next_turn_works(
        Harness::Hermes,
        ".hermes/config.yaml",
        "\"model\"",
    );
}

/// Like a failure, it ends with no usage.
#[test]
#[ignore]
fn its_own_command_is_no_failure() {
    let rig = Rig::new(Harness::Hermes);
    assert!(rig.ok(&["run", "-q", "-n", "a", "/version"]).contains("Hermes"));
    assert!(rig.ok(&["send", "-q", "a", "/queue later"]).contains("Queued"));

    // This one goes to the model.
    rig.model.force(Some("fail 400"));
    rig.run(&["send", "a", "/steer left"]).exits(1).says("scripted failure 400");
}

#[test]
#[ignore]
fn its_cap_on_calls_and_an_empty_reply_fail_the_turn() {
    let rig = Rig::new(Harness::Hermes);
    let calls: String = (0..95).map(|count| format!("sh 'echo {count}'; ")).collect();
    rig.begin("a", UNATTENDED, &calls);
    let turn = &rig.ends("a", "failed")["turn"];
    assert_eq!(turn["cause"], "max_turn_requests", "{turn:#}");
    assert_holds(&turn["message"], "90");

    // After tool calls it nudges the model, in a message that holds no script.
    rig.model.force(Some("say ''"));
    let message = &rig.follow_up("a", "say ''", "failed")["turn"]["message"];
    assert_holds(message, "empty");
    assert!(!message.to_string().contains("[INFO]"), "its routine log is quoted: {message}");
}

#[test]
#[ignore]
fn always_lasts_for_the_lane_and_saves_nothing() {
    let rig = Rig::new(Harness::Hermes);
    let config = || std::fs::read_to_string(rig.scratch.home.join(".hermes/config.yaml")).unwrap();
    let before = config();
    rig.begin("a", &["--approve", "ask"], "ask 'touch one'; ask 'touch two'");
    assert_holds(&choice(&rig.until_asked("a"), "Allow always")["effect"], "outlives the task");
    rig.answer("a", &["approve", "--always"]).exits(0);
    rig.ends("a", "completed");
    assert!(rig.file("two").exists());
    assert_eq!(config(), before);
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool delegate_task '{"goal": "script: sh \"touch helped\""}'; sh 'until [ -e helped ]; do sleep 1; done; sleep 1'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Hermes, call);
}

#[test]
#[ignore]
fn a_retry_after_that_it_does_not_cut_is_the_reset() {
    let rig = Rig::new(Harness::Hermes);
    let turn = &super::policies::fails_with(&rig, "a", "fail limit 5m", "rate_limited")["turn"];
    let time = |key: &str| humantime::parse_rfc3339(turn[key].as_str().unwrap()).unwrap();
    let wait = time("reset_time").duration_since(time("end_time")).unwrap();
    assert!((240..=300).contains(&wait.as_secs()), "{turn:#}");
}
