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

fn input_tokens(events: &[Event]) -> u64 {
    let count = |event: &Event| match event {
        Event::Spent { usage, .. } => usage.input_tokens,
        _ => None,
    };
    events.iter().filter_map(count).sum()
}

fn prompted(dialect: &str, home: &Path) -> Agent {
    let mut agent = initialized(dialect, Launch::default(), home, json!({}));
    agent.answer("session/new", json!({"sessionId": "old"}));
    agent.session.prompt(&Prompt::default(), "");
    agent
}

#[test]
fn a_call_of_claude_counts_once_however_its_record_is_split_or_late() {
    let home = tempfile::tempdir().unwrap();
    let project = home.path().join(".claude/projects/project");
    fs::create_dir_all(&project).unwrap();
    let line = |id: &str| {
        let message = json!({"id": id, "usage": {"input_tokens": 100}});
        format!("{}\n", json!({"type": "assistant", "message": message}))
    };
    let mut record = line("earlier");
    fs::write(project.join("old.jsonl"), &record).unwrap();
    let mut claude = prompted("claude", home.path());
    let mut after = |more: &str, message: Value| {
        record += more;
        fs::write(project.join("old.jsonl"), &record).unwrap();
        let frame = json!({"method": "_claude/sdkMessage", "params": {"message": message}});
        input_tokens(&claude.send(frame))
    };
    let first = line("first");
    assert_eq!(after(&first[..20], json!({})), 0);
    assert_eq!(after(&first[20..], json!({})), 100);
    assert_eq!(after(&first, json!({})), 0);
    assert_eq!(after("", json!({"type": "result", "usage": {"input_tokens": 200}})), 100);
    assert_eq!(after(&line("second"), json!({})), 0);
}

#[test]
fn a_file_that_cline_has_compacted_counts_no_call_again() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join(".cline/data/sessions/old");
    fs::create_dir_all(&folder).unwrap();
    let mut cline = prompted("cline", home.path());
    let mut with = |times: &[u64]| {
        let reply = |ts| json!({"id": format!("m{ts}"), "ts": ts, "metrics": {"inputTokens": 100}});
        let file = json!({"messages": Vec::from_iter(times.iter().map(reply)), "system": "Help."});
        fs::write(folder.join("old.messages.json"), format!("{file:#}")).unwrap();
        input_tokens(&cline.update("session_info_update", json!({})))
    };
    assert_eq!(
        [with(&[1]), with(&[1, 2, 3]), with(&[3, 4]), with(&[3, 4, 5])],
        [100, 200, 100, 100]
    );
}

#[test]
fn the_last_words_of_hermes_tell_of_no_limit_or_login() {
    let home = tempfile::tempdir().unwrap();
    let mut hermes = prompted("hermes", home.path());
    hermes.update(
        "agent_message_chunk",
        json!({"content": {"text": "HTTP 429 is not unauthorized."}}),
    );
    let events = hermes.answer("session/prompt", json!({"stopReason": "end_turn"}));
    assert_failed(&events, Cause::AgentError, "HTTP 429");
}

#[test]
fn codex_is_given_up_only_if_nothing_follows_its_retry() {
    let home = tempfile::tempdir().unwrap();
    for (status, is_answered, ends) in [(429, false, true), (429, true, false), (403, false, false)]
    {
        let mut codex = prompted("codex", home.path());
        let kind = json!({"responseStreamDisconnected": {"httpStatusCode": status}});
        let error = json!({"message": "Reconnecting", "codexErrorInfo": kind, "willRetry": true});
        codex.update("session_info_update", json!({"_meta": {"codex": {"error": error}}}));
        assert!((1..60).all(|second| codex.session.tick(second * 1000).is_empty()));
        if is_answered {
            codex.update("agent_thought_chunk", json!({"content": {"text": "Hm"}}));
        }
        let events: Vec<_> =
            (60..70).flat_map(|second| codex.session.tick(second * 1000)).collect();
        match ends {
            true => assert_failed(&events[1..], Cause::RateLimited, "Reconnecting"),
            false => assert_eq!((events, codex.session.deadline()), (Vec::new(), None)),
        }
    }
}
