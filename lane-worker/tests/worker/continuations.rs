//! A continuation quotes its request only if the session has lost it.

use lanes_proto::v1::{File, Prompt};
use lanes_proto::worker::Launch;
use serde_json::{Value, json};

use crate::session::Agent;

const WORDS: &str = "[Lanes] Go on.";

fn prompt(text: &str) -> Prompt {
    Prompt { text: text.into(), files: Vec::new() }
}

/// The blocks that the agent gets. Its turn then fails.
fn continued(agent: &mut Agent, request: Prompt) -> Value {
    agent.session.continue_with(prompt(WORDS), request, "");
    let mut sent = agent.heard();
    agent.send(json!({"id": sent["id"], "error": {"code": -32003, "message": "Spent"}}));
    sent["params"]["prompt"].take()
}

fn is_quoted(agent: &mut Agent, request: &str) -> bool {
    let blocks = continued(agent, prompt(request));
    let text = blocks[0]["text"].as_str().unwrap();
    assert!(text == WORDS || (text.starts_with(WORDS) && text.ends_with(request)), "{text}");
    text != WORDS
}

/// The agent's own messages are empty here.
fn reloaded(history: &[&str]) -> Agent {
    let mut agent = Agent::loading(true);
    for text in history {
        let kind = if text.is_empty() { "agent_message_chunk" } else { "user_message_chunk" };
        agent.update(kind, json!({"content": {"type": "text", "text": text}}));
    }
    agent.answer("session/load", json!({}));
    agent.session.tick(300);
    agent
}

#[test]
fn the_replay_tells_whether_the_request_is_lost() {
    let cases: [(&[&str], bool); 9] = [
        (&["First", "", "Fix it"], false),
        (&["Fix", " it", ""], false),
        (&["<input>Fix it</input>"], false),
        (&["Fix it\n\n<lanes>\nA briefing</lanes>"], false),
        (&["Fix it", "", WORDS, "", "[Interrupted]", WORDS], false),
        (&["First", "", "[Lanes] Go on.\n\nHere:\n\nFix it", "", WORDS], false),
        (&["First", ""], true),
        (&["Fix it all", ""], true),
        (&["Fix it", "", "Thanks", "", WORDS], true),
    ];
    for (history, expected) in cases {
        assert_eq!(is_quoted(&mut reloaded(history), "Fix it"), expected, "{history:?}");
    }
    let long = "word ".repeat(100_000);
    assert!(!is_quoted(&mut reloaded(&[&long]), &long));
}

#[test]
fn a_new_session_gets_the_request_and_its_files_once() {
    let mut agent = Agent::initialized(Launch::default(), json!({}));
    agent.answer("session/new", json!({"sessionId": "old"}));
    let file = File { path: "/a.txt".into(), mime_type: "text/plain".into(), data: "hi".into() };
    let request = Prompt { text: "Read it".into(), files: vec![file] };
    let blocks = continued(&mut agent, request.clone());
    assert!(blocks[0]["text"].as_str().unwrap().ends_with("\nRead it"));
    assert_eq!(blocks[1]["name"], "a.txt");
    assert_eq!(continued(&mut agent, request), json!([{"type": "text", "text": WORDS}]));
}

#[test]
fn an_agent_that_never_replays_is_trusted_to_have_it() {
    let launch = Launch { session: "old".into(), trust_load: true, ..Launch::default() };
    let mut agent = Agent::initialized(launch, json!({"loadSession": true}));
    agent.answer("session/load", json!({}));
    agent.session.tick(300);
    assert!(!is_quoted(&mut agent, "Fix it"));
}
