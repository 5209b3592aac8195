//! What the real harnesses do too seldom for their own suite to provoke.

use std::fs;
use std::path::Path;

use lane_worker::machine::{Event, Stop};
use lanes_proto::v1::{Cause, Environment, Prompt, entry::Item};
use lanes_proto::worker::Launch;
use serde_json::{Value, json};

use crate::session::{Agent, assert_failed};

fn initialized(dialect: &str, launch: Launch, home: &Path, login: Value) -> Agent {
    let environment: Environment = [("HOME".into(), home.into())].into_iter().collect();
    let mut agent = Agent::new(Launch { dialect: dialect.into(), ..launch }, &environment);
    let answer = json!({"agentCapabilities": {"loadSession": true}, "authMethods": [login]});
    agent.answer("initialize", answer);
    agent
}

fn prompted_pi(home: &Path) -> Agent {
    let mut pi = initialized("pi", Launch::default(), home, json!({}));
    pi.answer("session/new", json!({"sessionId": "old", "_meta": {"piAcp": {"startupInfo": "π"}}}));
    pi.session.prompt(&Prompt::default(), "");
    pi
}

#[test]
fn a_banner_of_pi_that_comes_after_the_prompt_is_dropped_once() {
    let home = tempfile::tempdir().unwrap();
    let mut pi = prompted_pi(home.path());
    let mut say = || pi.update("agent_message_chunk", json!({"content": {"text": "π"}})).len();
    assert_eq!([say(), say()], [0, 1]);
}

#[test]
fn an_error_of_pi_is_found_with_no_index_and_fails_only_its_own_turn() {
    let home = tempfile::tempdir().unwrap();
    let mut pi = prompted_pi(home.path());
    let project = home.path().join(".pi/agent/sessions/project");
    let entry = json!({"message": {"stopReason": "error", "errorMessage": "429: slow down"}});
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("today_old.jsonl"), format!("{entry}\n")).unwrap();
    let ended = json!({"stopReason": "end_turn"});
    assert_failed(&pi.answer("session/prompt", ended.clone()), Cause::RateLimited, "slow down");

    pi.session.prompt(&Prompt::default(), "");
    assert_eq!(pi.answer("session/prompt", ended), [Event::Finished(Stop::EndTurn)]);
}

#[test]
fn a_load_that_fails_for_want_of_a_program_or_a_login_has_lost_nothing() {
    let home = tempfile::tempdir().unwrap();
    let loading = |dialect, login| {
        let launch = Launch { session: "old".into(), has_history: true, ..Launch::default() };
        initialized(dialect, launch, home.path(), login)
    };
    let error = json!({"code": -32603, "message": "Could not start pi"});
    let events = loading("pi", json!({})).respond("session/load", "error", error);
    assert_failed(&events, Cause::StartupFailed, "Could not start pi");

    let events = loading("hermes", json!({"type": "terminal"})).answer("session/load", json!({}));
    assert_failed(&events, Cause::AuthRequired, "hermes-acp --setup");
    let events = loading("hermes", json!({"id": "custom"})).answer("session/load", json!({}));
    assert_failed(&events, Cause::LoadRefused, "is lost");
}

#[test]
fn a_warning_of_copilot_about_its_load_is_a_note_even_after_the_prompt() {
    let home = tempfile::tempdir().unwrap();
    let mut copilot = initialized("copilot", Launch::default(), home.path(), json!({}));
    copilot.answer("session/new", json!({"sessionId": "old"}));
    copilot.session.prompt(&Prompt::default(), "");
    let warning = "Warning: 1 tool call(s) had no recorded result at resume. \
        Verify the current state before continuing.";
    let events = copilot.update("agent_message_chunk", json!({"content": {"text": warning}}));
    assert_eq!(events, [Event::Output(Item::Note(warning.into()))]);
}
