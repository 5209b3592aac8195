//! Approvals and questions.

use super::*;

const FORM: &str = "elicitation/create";

#[test]
fn a_request_shows_all_that_it_says_and_takes_each_answer() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt(r#"ask a title=Tidy input='{"command":"rm x\u202e"}'; ask b"#);
    let first = editor.until_sent(PERMISSION, 0);
    let call = &first["params"]["toolCall"];
    assert_eq!(call["title"], "Tidy");
    assert_eq!(call["content"][0]["content"]["text"], "```\nrm x\\u{202e}\n```");
    editor.select(&first, "reject_once");
    let second = editor.until_sent(PERMISSION, 1);
    editor.select(&second, "allow_always");
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_has(&editor.conversation(), &["a: reject_once", "b: allow_always"]);
}

#[test]
fn one_answered_elsewhere_is_withdrawn_and_a_late_answer_reaches_no_other() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt("ask a; ask b");
    let first = editor.until_sent(PERMISSION, 0);
    home.ok(&["approve", &editor.task(), &home.until_approval(&editor.task())]);
    assert_eq!(editor.until_sent("$/cancel_request", 0)["params"]["requestId"], first["id"]);
    let second = editor.until_sent(PERMISSION, 1);
    editor.select(&first, "allow_always");
    editor.select(&second, "reject_once");
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_has(&editor.conversation(), &["a: allow_once", "b: reject_once"]);
}

#[test]
fn a_dismissed_request_is_no_denial_and_comes_again_with_the_next_prompt() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let first = editor.prompt("ask a");
    let request = editor.until_sent(PERMISSION, 0);
    editor.reply(&request, json!({"outcome": {"outcome": "cancelled"}}));
    editor.until_said("lanes approve ");
    assert_eq!(home.states(&editor.task()), ["waiting_for_approval"]);

    let second = editor.prompt("say Two");
    let request = editor.until_sent(PERMISSION, 1);
    editor.select(&request, "allow_once");
    assert_eq!([editor.outcome(first), editor.outcome(second)], ["end_turn"; 2]);
}

#[test]
fn a_parked_request_stays_open_and_the_prompt_ends_with_the_continuation() {
    const DEED: &str = "ask deed kind=edit path=/x old=a new=b";
    let home = one_lane("[timeouts]\npark = '10ms'");
    home.agent_flags(&["--on-prose", DEED]);
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt(DEED);
    let request = editor.until_sent(PERMISSION, 0);
    home.ok(&["run", "-a", "shell", "true"]);
    editor.until_said("queued (answer)");
    editor.select(&request, "allow_once");
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_has(&editor.conversation(), &["turn 2 (continuation) starts", "deed: allow_once"]);
    let about_requests = |it: &&Value| it["method"].is_string() && it["method"] != "session/update";
    assert_eq!(editor.seen.iter().filter(about_requests).count(), 1);
}

#[test]
fn a_question_is_a_form_that_comes_again_after_a_wrong_answer() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    editor.declare(json!({"elicitation": {"form": {}}}));
    let fields = json!({
        "where": {"type": "string", "title": "Where", "oneOf": [{"const": "eu", "title": "Europe"}]},
        "copies": {"type": "integer", "title": "Copies", "minimum": 1, "maximum": 5},
        "now": {"type": "boolean", "title": "Now", "default": true},
    });
    let schema = json!({"type": "object", "properties": fields, "required": ["copies"]});
    let prompt =
        editor.prompt(&format!("question a schema='{schema}'; question b; question c secret"));
    let form = editor.until_sent(FORM, 0);
    assert_eq!(form["params"]["requestedSchema"], schema);
    editor.reply(&form, json!({"action": "accept", "content": {"copies": 9}}));
    let form = editor.until_sent(FORM, 1);
    let content = json!({"where": "eu", "copies": 2, "now": false});
    editor.reply(&form, json!({"action": "accept", "content": content}));
    let form = editor.until_sent(FORM, 2);
    editor.reply(&form, json!({"action": "decline"}));

    editor.until_said("lanes answer ");
    home.ok(&["answer", &editor.task(), "--skip"]);
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_has(&editor.conversation(), &[&content.to_string(), r#"b: {"action":"decline"}"#]);
    assert_eq!(
        editor.seen.iter().filter(|it| it["method"] == FORM).count(),
        3,
        "a secret is no form"
    );
}

#[test]
fn an_editor_without_forms_is_told_how_to_answer() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let prompt = editor.prompt("question colour choices=Red,Blue");
    editor.until_said("lanes answer ");
    home.ok(&["answer", &editor.task(), "Blue"]);
    assert_eq!(editor.outcome(prompt), "end_turn");
    assert_has(&editor.conversation(), &["[2] Blue", r#"{"answer":"Blue"}"#]);
}

#[test]
fn what_the_agent_does_and_asks_after_its_turn_shows_too() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    assert_eq!(editor.turn("say One; end; gate go; tool t; say Later; ask t"), "end_turn");
    home.open_gate("go");
    let request = editor.until_sent(PERMISSION, 0);
    assert_has(&editor.conversation(), &["OneLater"]);
    assert_eq!(
        request["params"]["toolCall"]["toolCallId"],
        editor.updates("tool_call")[0]["toolCallId"]
    );
}
