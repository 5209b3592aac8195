//! The scripted model's wire output, read over a bare socket.

use std::io::{Read, Write};
use std::net::TcpStream;

use lanes_tests::model::Model;
use lanes_tests::real::{Harness, Permissions, ScratchHome};
use serde_json::{Value, json};

fn send(model: &Model, path: &str, body: Value) -> TcpStream {
    post(model, &format!("/v1/{path}"), body)
}

fn post(model: &Model, path: &str, body: Value) -> TcpStream {
    let mut socket = TcpStream::connect(model.url().trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    write!(socket, "POST {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
    socket
}

fn response(mut socket: TcpStream) -> String {
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

fn events(socket: TcpStream) -> Vec<Value> {
    let response = response(socket);
    let data = response.lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data).unwrap()).collect()
}

/// A chat request with `prompt`, followed by one tool message for each result.
fn chat(model: &Model, prompt: &str, results: &[&str]) -> TcpStream {
    let mut messages = vec![json!({"role": "user", "content": prompt})];
    messages.extend(results.iter().map(|result| json!({"role": "tool", "content": result})));
    let tools = ["bash", "lanes_spawn"].map(|name| json!({"function": {"name": name}}));
    send(model, "chat/completions", json!({"stream": true, "messages": messages, "tools": tools}))
}

fn delta(socket: TcpStream) -> Value {
    events(socket)[0]["choices"][0]["delta"].take()
}

#[test]
fn each_tool_result_moves_the_script_on() {
    let model = Model::start().unwrap();
    let prompt = r#"script: sh 'ls; pwd'; tool spawn '{"a":1}'; say 'got '; echo"#;
    let call = |results| delta(chat(&model, prompt, results))["tool_calls"][0]["function"].take();
    assert_eq!(call(&[]), json!({"name": "bash", "arguments": r#"{"command":"ls; pwd"}"#}));
    assert_eq!(call(&["one"]), json!({"name": "lanes_spawn", "arguments": r#"{"a":1}"#}));
    assert_eq!(delta(chat(&model, prompt, &["one", "two"]))["content"], "got two");
    assert_eq!(model.request_for("spawn").unwrap().tool_results(), ["one", "two"]);
}

#[test]
fn a_reminder_in_a_user_message_is_not_the_prompt() {
    let model = Model::start().unwrap();
    let content = ["script: ask true", "<system-reminder>Be good.</system-reminder>"]
        .map(|text| json!({"type": "text", "text": text}));
    let messages = json!([{"role": "user", "content": content}]);
    let body = json!({"stream": true, "messages": messages, "tools": [{"name": "Bash"}]});
    let events = events(send(&model, "messages", body));
    assert!(events[2]["delta"]["partial_json"].as_str().unwrap().contains("rm -rf"));
    assert_eq!(events[4]["delta"]["stop_reason"], "tool_use");
}

#[test]
fn a_tool_in_a_namespace_is_called_with_it() {
    let model = Model::start().unwrap();
    let tools = json!([{"type": "namespace", "name": "mcp__lanes", "tools": [{"name": "spawn"}]}]);
    let input = json!([{"role": "user", "content": "script: tool spawn"}]);
    let events =
        events(send(&model, "responses", json!({"stream": true, "input": input, "tools": tools})));
    assert_eq!(events[1]["item"]["namespace"], "mcp__lanes");
    assert_eq!(events[2]["type"], "response.completed");
}

#[test]
fn failures_and_mistakes_are_http_errors() {
    let model = Model::start().unwrap();
    assert!(response(chat(&model, "script: fail 429", &[])).starts_with("HTTP/1.0 429"));
    let mistake = response(chat(&model, "script: sya hi", &[]));
    assert!(mistake.starts_with("HTTP/1.0 400") && mistake.contains("sya hi"), "{mistake}");
}

/// The raw answer to a script in each wire format: chat, messages, responses.
fn in_each_format(script: &str) -> [String; 3] {
    let model = Model::start().unwrap();
    model.force(Some(script));
    let said = json!([{"role": "user", "content": "Go on."}]);
    let body =
        json!({"stream": true, "messages": said, "input": said, "tools": [{"name": "bash"}]});
    ["chat/completions", "messages", "responses"]
        .map(|path| response(send(&model, path, body.clone())))
}

#[test]
fn each_wire_format_fails_in_its_own_words() {
    for (script, words) in [
        ("fail overloaded", ["server_is_overloaded", "overloaded_error", "server_is_overloaded"]),
        (
            "fail overflow",
            ["context_length_exceeded", "prompt is too long", "context_length_exceeded"],
        ),
        ("say Half; end limit", ["length", "max_tokens", "max_output_tokens"]),
        ("say Half; end filtered", ["content_filter", "refusal", "content_filter"]),
    ] {
        for (answer, word) in in_each_format(script).iter().zip(words) {
            assert!(answer.contains(word), "{script} lacks {word}: {answer}");
        }
    }
    let ends = ["[DONE]", "message_stop", "response.completed"];
    for (cut, end) in in_each_format("say Half; end cut").iter().zip(ends) {
        assert!(cut.contains("Half") && !cut.contains(end), "{cut}");
    }
    for (empty, end) in in_each_format("say ''").iter().zip(ends) {
        assert!(empty.contains(end) && !empty.contains("Done."), "{empty}");
    }
}

#[test]
fn a_script_that_starts_again_never_ends() {
    let model = Model::start().unwrap();
    let reply = delta(chat(&model, "script: sh one; sh two; again", &[""; 7]));
    assert_eq!(reply["tool_calls"][0]["function"]["arguments"], r#"{"command":"two"}"#);
}

#[test]
fn a_rule_scripts_prose_while_a_gate_holds_another_request() {
    let (dir, model) = (tempfile::tempdir().unwrap(), Model::start().unwrap());
    let gate = dir.path().join("go");
    let held = chat(&model, &format!("script: gate '{}'; say late", gate.display()), &[]);
    model.watch().recv().unwrap();

    model.on_prose(|request| request.prompt().contains("word").then(|| "say apple".into()));
    assert_eq!(delta(chat(&model, "Which word?", &[]))["content"], "apple");
    assert_eq!(delta(chat(&model, "Hello", &[]))["content"], "Noted.");

    held.set_nonblocking(true).unwrap();
    assert!(held.peek(&mut [0]).is_err(), "the gate let the reply through");
    held.set_nonblocking(false).unwrap();
    std::fs::write(gate, "").unwrap();
    assert_eq!(delta(held)["content"], "late");
}

#[test]
fn no_real_harness_is_pointed_at_it_outside_the_namespace() {
    let (root, model) = (tempfile::tempdir().unwrap(), Model::start().unwrap());
    let refused = ScratchHome::create(root.path(), &Harness::ALL, model.url(), Permissions::Ask);
    assert!(refused.is_err_and(|error| error.to_string().contains("network")));
    assert_eq!(root.path().read_dir().unwrap().count(), 0);
}

#[test]
fn gemini_names_its_model_in_the_path_and_groups_its_tools() {
    let model = Model::start().unwrap();
    let ask = |more: &[Value]| {
        let prompt =
            json!({"role": "user", "parts": [{"text": "script: tool look; echo; end limit"}]});
        let tools = json!([{"functionDeclarations": [{"name": "look"}]}]);
        let body = json!({"contents": ([&[prompt], more].concat()), "tools": tools});
        let path = "/v1beta/models/flash:streamGenerateContent?alt=sse";
        events(post(&model, path, body))[0]["candidates"][0].take()
    };
    assert_eq!(ask(&[])["content"]["parts"][0]["functionCall"]["name"], "look");

    let result = json!({"functionResponse": {"response": {"output": "A cat."}}});
    let reply = ask(&[json!({"role": "user", "parts": [result]})]);
    assert_eq!(reply["content"]["parts"], json!([{"text": "A cat."}]));
    assert_eq!(reply["finishReason"], "MAX_TOKENS");
    assert_eq!(model.request_for("look").unwrap().body["model"], "flash");
}
