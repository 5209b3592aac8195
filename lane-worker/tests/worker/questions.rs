//! Questions: their forms, their waiting, and their secrets.

use lane_worker::machine::{AskId, Effect, Event, Input, Stop};
use lanes_proto::v1::{
    ApprovalState, Field, FieldKind, Filled, Policy, Prompt, Question, entry::Item,
};
use lanes_proto::worker::{Answer, Launch, Orders, record::Fact};
use serde_json::{Value, json};

use crate::machine::{Story, halt};
use crate::session::Agent;

pub fn question(id: u64) -> Input {
    let field = |name: &str, secret| Field { name: name.into(), secret, ..Field::default() };
    let fields = vec![field("user", false), field("word", true)];
    let question = Question { message: "Who?".into(), fields };
    Input::Agent(Event::Questioned { ask: AskId(id), question })
}

fn filled(parts: &[(&str, &[&str])]) -> Vec<Filled> {
    let part = |&(field, values): &(&str, &[&str])| Filled {
        field: field.into(),
        values: values.iter().map(|&value| value.into()).collect(),
    };
    parts.iter().map(part).collect()
}

fn orders(answer: Answer) -> Input {
    Input::Orders(Orders { answers: vec![answer], ..Orders::default() })
}

#[test]
fn no_policy_answers_a_question_and_it_stops_the_clocks() {
    for policy in [Policy::All, Policy::Reads, Policy::None] {
        let story = Story::new(policy, true).then([question(1)]).after(60_000);
        let health = story.machine.health();
        assert_eq!((health.pending_approvals, health.elapsed, health.silence), (1, 0, 0));
        assert_eq!(story.requests(), [ApprovalState::Pending]);
    }
}

#[test]
fn an_answer_reaches_its_own_question_once_and_is_stored_without_its_secret() {
    let filled = filled(&[("user", &["ann"]), ("word", &["swordfish"])]);
    let answer = orders(Answer { ask: 2, filled: filled.clone(), ..Answer::default() });
    let story = Story::running().then([question(1), question(2), answer.clone(), answer]);
    let (sent, stored): (Vec<_>, Vec<_>) =
        story.effects.iter().partition(|effect| matches!(effect, Effect::Fill { .. }));
    assert_eq!(sent, [&Effect::Fill { ask: AskId(2), filled: Some(filled) }]);
    let stored = format!("{stored:?}");
    assert!(stored.contains("user: ann; word: [secret]") && !stored.contains("swordfish"));
    assert!(story.did(Effect::Journal(Fact::Resolved(2))));
}

#[test]
fn a_question_is_skipped_withdrawn_or_cancelled() {
    let skip = orders(Answer { ask: 1, skip: true, ..Answer::default() });
    let cancel = Effect::Answer { ask: AskId(1), choice: None };
    for (input, state, effect) in [
        (skip, ApprovalState::Skipped, Effect::Fill { ask: AskId(1), filled: None }),
        (Input::Agent(Event::Withdrawn(AskId(1))), ApprovalState::Expired, cancel.clone()),
        (halt(1, None), ApprovalState::Expired, cancel),
    ] {
        let story = Story::running().then([question(1), input]);
        assert_eq!(story.requests(), [ApprovalState::Pending, state]);
        assert!(story.did(effect));
    }
}

#[test]
fn a_task_that_skips_questions_declines_at_once() {
    let launch = Launch { skip_questions: true, ..Launch::default() };
    let story = Story::launched(launch, true).then([question(1)]);
    assert_eq!(story.requests(), [ApprovalState::Skipped]);
    assert!(story.did(Effect::Fill { ask: AskId(1), filled: None }));
}

fn prompted(dialect: &str) -> Agent {
    let mut agent =
        Agent::initialized(Launch { dialect: dialect.into(), ..Launch::default() }, json!({}));
    agent.answer("session/new", json!({"sessionId": "old"}));
    agent.session.prompt(&Prompt::default(), "");
    agent.heard();
    agent
}

fn elicit(agent: &mut Agent, params: Value) -> Vec<Event> {
    let mut events =
        agent.send(json!({"id": "q", "method": "elicitation/create", "params": params}));
    events.retain(|event| !matches!(event, Event::Spent { .. }));
    events
}

/// The fields that a person is shown, and the content that their answer becomes.
fn exchange(
    agent: &mut Agent,
    properties: Value,
    answer: &[(&str, &[&str])],
) -> (Vec<Field>, Value) {
    let events =
        elicit(agent, json!({"mode": "form", "requestedSchema": {"properties": properties}}));
    let [Event::Questioned { ask, question }] = &events[..] else { panic!("{events:?}") };
    agent.session.fill(*ask, Some(&filled(answer)));
    (question.fields.clone(), agent.heard()["result"]["content"].take())
}

#[test]
fn a_form_keeps_its_order_and_its_answer_gets_its_types() {
    let properties = json!({
        "z": {"type": "string", "minLength": 2, "format": "email"},
        "count": {"type": "integer", "maximum": 9},
        "ratio": {"type": ["number", "null"]},
        "sure": {"type": "boolean", "default": true},
        "size": {"type": "integer", "enum": [1, 2], "enumNames": ["One", "Two"]},
        "tags": {"type": "array", "items": {"anyOf": [{"const": "a"}, {"const": "b"}]}},
        "nested": {"type": "object"},
    });
    let answer: &[(&str, &[&str])] = &[
        ("z", &["7"]),
        ("count", &["3"]),
        ("ratio", &["0.5"]),
        ("size", &["2"]),
        ("tags", &["b"]),
    ];
    let (fields, content) = exchange(&mut prompted(""), properties, answer);
    use FieldKind::*;
    let kinds: Vec<_> = fields.iter().map(Field::kind).collect();
    assert_eq!(kinds, [Text, Integer, Number, Boolean, Choice, Choices]);
    assert_eq!((fields[0].minimum, fields[1].maximum), (Some(2.0), Some(9.0)));
    assert_eq!(fields[4].alternatives[1].title, "Two");
    let typed = json!({"z": "7", "count": 3, "ratio": 0.5, "sure": true, "size": 2, "tags": ["b"]});
    assert_eq!(content, typed);
}

#[test]
fn the_fields_for_an_own_answer_are_folded_into_their_questions() {
    let claude = json!({
        "question_0": {"type": "array", "items": {"anyOf": [{"const": "A"}]}},
        "question_0_custom": {"type": "string", "title": "Other"},
    });
    let (fields, content) =
        exchange(&mut prompted("claude"), claude, &[("question_0", &["A", "x"])]);
    assert!(matches!(&fields[..], [Field { takes_other: true, .. }]));
    assert_eq!(content, json!({"question_0": ["A"], "question_0_custom": "x"}));

    let choices = json!([{"const": "A"}, {"const": "None of the above"}]);
    let codex = json!({
        "key": {"type": "string", "oneOf": choices, "_meta": {"codex": {"isSecret": true}}},
        "key_note": {"type": "string", "_meta": {"codex": {"questionId": "key"}}},
    });
    let (fields, content) = exchange(&mut prompted("codex"), codex, &[("key", &["x"])]);
    assert!(matches!(&fields[..], [Field { takes_other: true, secret: true, .. }]));
    assert_eq!(fields[0].alternatives.len(), 1);
    assert_eq!(content, json!({"key": "None of the above", "key_note": "x"}));
}

#[test]
fn what_cannot_be_asked_is_declined_with_a_note() {
    let nested = json!({"properties": {"a": {"type": "object"}}, "required": ["a"]});
    let huge = json!({"properties": {"a": {"enum": ["x".repeat(300_000)]}}});
    for params in [
        json!({"mode": "url"}),
        json!({"requestedSchema": nested}),
        json!({"requestedSchema": huge}),
    ] {
        let mut agent = prompted("");
        assert!(matches!(elicit(&mut agent, params)[..], [Event::Output(Item::Note(_))]));
        assert_eq!(agent.heard()["result"], json!({"action": "decline"}));
    }
}

#[test]
fn a_question_that_the_agent_withdraws_is_cancelled() {
    let mut agent = prompted("");
    elicit(&mut agent, json!({"message": "Sure?", "requestedSchema": {}}));
    let withdrawal = json!({"method": "$/cancel_request", "params": {"requestId": "q"}});
    assert_eq!(agent.send(withdrawal), [Event::Withdrawn(AskId(1))]);
    agent.session.answer(AskId(1), None);
    assert_eq!(agent.heard()["result"], json!({"action": "cancel"}));
}

fn told_a_secret(secret: &str) -> Agent {
    let mut agent = prompted("");
    let properties = json!({"word": {"type": "string", "format": "password"}});
    exchange(&mut agent, properties, &[("word", &[secret])]);
    agent
}

fn words(events: &[Event]) -> String {
    let pieces = events.iter().map(|event| match event {
        Event::Output(Item::Text(text)) => text.clone(),
        Event::Output(Item::Tool(call)) => format!("{}{}", call.output, call.more_output),
        _ => String::new(),
    });
    pieces.collect()
}

#[test]
fn a_secret_is_masked_however_it_is_split_and_nothing_else_is_lost() {
    let text = "A swörd, swördfish, a swö";
    for (at, _) in text.char_indices() {
        let (mut agent, mut events) = (told_a_secret("swördfish"), Vec::new());
        let (head, tail) = text.split_at(at);
        for piece in [head, tail] {
            events.extend(agent.update("agent_message_chunk", json!({"content": {"text": piece}})));
        }
        events.extend(agent.update("tool_call", json!({"toolCallId": "t"})));
        for output in [head, text] {
            let update = json!({"toolCallId": "t", "rawOutput": output});
            events.extend(agent.update("tool_call_update", update));
        }
        events.extend(agent.send(json!({"id": 3, "result": {"stopReason": "end_turn"}})));
        assert_eq!(words(&events), "A swörd, [secret], a swö".repeat(2));
        assert_eq!(events.last(), Some(&Event::Finished(Stop::EndTurn)));
    }
}

#[test]
fn a_short_secret_is_masked_only_as_a_word_and_a_brace_of_a_long_one_not_at_all() {
    for (secret, text, expected) in [
        ("at", "at that atom, pin=at; at", "[secret] that atom, pin=[secret]; [secret]"),
        ("{\nkey: 9\n}", "fn f() {} key: 9", "fn f() {} [secret]"),
    ] {
        for (at, _) in text.char_indices() {
            let (mut agent, mut events) = (told_a_secret(secret), Vec::new());
            for piece in [&text[..at], &text[at..]] {
                let update = json!({"content": {"text": piece}});
                events.extend(agent.update("agent_message_chunk", update));
            }
            events.extend(agent.send(json!({"id": 3, "result": {"stopReason": "end_turn"}})));
            assert_eq!(words(&events), expected, "split at {at}");
        }
    }
}

#[test]
fn a_secret_is_masked_in_calls_requests_and_errors() {
    let secret = "sword\"fish";
    let mut agent = told_a_secret(secret);
    let diff = json!({"type": "diff", "path": secret, "newText": secret});
    let call =
        json!({"toolCallId": "t", "title": secret, "rawInput": {"a": secret}, "content": [diff]});
    let request = json!({"toolCall": call, "options": [{"name": secret}]});
    let events = [
        agent.update("tool_call", call),
        agent.send(json!({"id": 9, "method": "session/request_permission", "params": request})),
        elicit(&mut agent, json!({"message": secret, "requestedSchema": {}})),
        agent.send(json!({"id": 3, "error": {"message": secret}})),
    ];
    for events in events.map(|events| format!("{events:?}")) {
        assert!(events.contains("[secret]") && !events.contains("fish"), "{events}");
    }
}
