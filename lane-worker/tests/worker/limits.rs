//! Which errors are a provider's limit or outage, and when they end.

use lane_worker::machine::{Event, Stop};
use lanes_proto::v1::{Cause, Environment, Prompt};
use lanes_proto::worker::{Launch, Outcome};
use serde_json::{Value, json};

use crate::session::{Agent, assert_failed};

/// 2027-01-15T08:00:00Z
const NOW: i64 = 1_800_000_000;

fn outcome(error: Value) -> Outcome {
    let mut agent = Agent::prompted();
    agent.session.epoch = NOW as u64 * 1000;
    match agent.respond("session/prompt", "error", error).pop() {
        Some(Event::Finished(Stop::Failed(outcome))) => outcome,
        other => panic!("{other:?}"),
    }
}

fn saying(message: &str) -> Outcome {
    outcome(json!({"code": -32603, "message": message}))
}

fn wait(outcome: &Outcome) -> Option<i64> {
    outcome.reset_time.map(|time| time.seconds - NOW)
}

#[test]
fn only_plain_words_make_a_limit_or_an_outage() {
    let limits = [
        "HTTP 429",
        "429 slow down",
        "Error code: 429 - no",
        "API Error: Request rejected (429)",
        "Rate limit reached for 500 requests",
        "You have hit your usage limit.",
        "403 You have reached your usage limit for this billing cycle",
    ];
    let outages = ["HTTP 503", "Internal error: 529 busy", "Overloaded", "Connection refused"];
    let others = [
        "Internal error",
        "HTTP 400: the limit is 500 tokens",
        "500 tokens is more than the model takes",
        "Error: 500,000 is too many",
        "400 the field `rate limit` is unknown",
        "HTTP 429: Request too large for this model",
        "HTTP 500: maximum context length exceeded",
        "HTTP 501: not implemented",
        "Cannot parse line 429",
        "Disk quota exceeded",
        "MCP server docs: connection refused",
        "The tool fetch failed",
        "Tool webfetch: HTTP 503",
        "Model stream ended with empty response text",
        "No overloaded function matches",
    ];
    let all = [
        (&limits[..], Cause::RateLimited),
        (&outages, Cause::ProviderUnavailable),
        (&others, Cause::AgentError),
    ];
    for (messages, cause) in all {
        for message in messages {
            let outcome = saying(message);
            assert_eq!((outcome.cause(), outcome.reset_time), (cause, None), "{message}");
        }
    }
}

#[test]
fn a_reset_is_taken_only_where_it_is_certain() {
    let cases = [
        ("Please try again in 20s.", Some(20)),
        ("Try again in 1h2m3.5s. See the docs.", Some(3723)),
        ("Resets in 2 days, 3 hours and 1 minute", Some(183_660)),
        ("Retry after 30 seconds or upgrade", Some(30)),
        ("Retry-After: 14400", Some(14_400)),
        ("It resets at 2027-01-15T12:00:00+02:00.", Some(7200)),
        ("It will reset at 2027-01-15 09:00:00 UTC", Some(3600)),
        ("It resets at 2027-01-15T12:00:00", None),
        ("It resets at 2027-01-14T12:00:00Z", None),
        ("Try again at 10:30:00", None),
        ("Try again in a moment", None),
        ("Retry after 3 attempts", None),
        ("Try again in 9000 days", None),
    ];
    for (words, expected) in cases {
        assert_eq!(wait(&saying(&format!("HTTP 429. {words}"))), expected, "{words}");
    }
    let data = json!({"resetsAt": "2027-01-15T13:00:00.000Z"});
    let outcome = outcome(json!({"code": -32003, "message": "Spent", "data": data}));
    assert_eq!((outcome.cause(), wait(&outcome)), (Cause::RateLimited, Some(5 * 3600)));
}

#[test]
fn neither_a_command_nor_a_start_fails_for_a_limit_by_its_words() {
    let error = json!({"code": -32603, "message": "HTTP 429"});
    let launch = Launch { dialect: "shell".into(), ..Launch::default() };
    let mut shell = Agent::new(launch, &Environment::default());
    shell.answer("initialize", json!({}));
    shell.answer("session/new", json!({"sessionId": "old"}));
    shell.session.prompt(&Prompt::default(), "");
    let events = shell.respond("session/prompt", "error", error.clone());
    assert_failed(&events, Cause::AgentError, "429");

    let mut agent = Agent::initialized(Launch::default(), json!({}));
    assert_failed(&agent.respond("session/new", "error", error), Cause::StartupFailed, "429");
}
