//! When a lane only waits, how its turn is parked, and what an allowance covers.

use lane_worker::machine::{AskId, Effect, Event, Input, Stop};
use lanes_proto::v1::{ApprovalState, Cause, Choice, FileDiff, State, ToolCall};
use lanes_proto::worker::{Allowance, Assignment, Launch, Orders, Outcome};
use serde_json::json;

use crate::machine::{PARK, Story, ask, finish, halt, say};
use crate::questions::question;
use crate::session::Agent;

#[test]
fn it_only_waits_once_the_agent_is_quiet_and_no_other_work_is_found() {
    let only_waits = |story: &Story| story.machine.health().only_waits;
    let looks =
        |story: &Story| story.effects.iter().filter(|it| **it == Effect::LookForWork).count();
    let story = Story::running().after(PARK).then([question(1)]).after(PARK - 1);
    assert_eq!(looks(&story), 0);
    let story = story.after(1).then([Input::FoundWork(true)]);
    assert!(!only_waits(&story));
    let story = story.after(PARK).then([Input::FoundWork(false)]).after(9 * PARK);
    assert!(only_waits(&story) && looks(&story) == 2);
    assert!(!only_waits(&story.then([say()])));
}

#[test]
fn a_call_is_other_work_if_it_has_begun_and_nobody_is_asked_about_it() {
    let mut agent = Agent::prompted();
    let mut open = |id, status, kind| {
        agent.update("tool_call", json!({"toolCallId": id, "status": status, "kind": kind}));
    };
    open("asked", "in_progress", "execute");
    open("behind it", "pending", "execute");
    open("subagent", "in_progress", "think");
    let params = json!({"toolCall": {"toolCallId": "asked"}});
    agent.send(json!({"id": 1, "method": "session/request_permission", "params": params}));
    assert!(!agent.session.has_other_calls());

    agent.update("tool_call", json!({"toolCallId": "mcp", "status": "in_progress"}));
    assert!(agent.session.has_other_calls());
    agent.send(json!({"id": 2, "method": "elicitation/create", "params": {"requestedSchema": {}}}));
    assert!(!agent.session.has_other_calls());
}

#[test]
fn a_parked_turn_cancels_its_requests_and_says_that_they_stay_open() {
    let parked = Outcome::new(State::Interrupted, Cause::Parked, "");
    let story = Story::running().then([ask(1, "execute", &["allow_once"]), question(2)]);
    let story = story.then([halt(1, Some(parked)), finish(Stop::EndTurn), Input::TreeEmpty]);
    assert_eq!(story.requests()[2..], [ApprovalState::Parked; 2]);
    assert!([1, 2].iter().all(|&id| story.did(Effect::Answer { ask: AskId(id), choice: None })));
    assert_eq!(story.ending(), Some((State::Interrupted, Cause::Parked)));
}

fn choice(id: &str, name: &str, kind: &str) -> Choice {
    Choice { id: id.into(), name: name.into(), kind: kind.into(), ..Choice::default() }
}

fn yes() -> Choice {
    choice("1", "Yes", "allow_once")
}

fn deed() -> ToolCall {
    let (id, title, kind, input) = ("old".into(), "Run it".into(), "execute".into(), "make".into());
    ToolCall { id, title, kind, input, ..ToolCall::default() }
}

fn allowed(tool: ToolCall) -> Story {
    let allowances = vec![Allowance { tool: Some(tool), choice: Some(yes()) }];
    Story::assigned(
        Launch::default(),
        Assignment { seq: 1, allowances, ..Assignment::default() },
        true,
    )
}

fn request(id: u64, tool: ToolCall, choices: &[Choice]) -> Input {
    Input::Agent(Event::Asked { ask: AskId(id), tool, choices: choices.into() })
}

#[test]
fn an_allowance_answers_one_identical_request_as_the_person() {
    let again = ToolCall { id: "new".into(), title: "Build".into(), ..deed() };
    let renumbered = [choice("1", "Always", "allow_always"), choice("2", "Yes", "allow_once")];
    let story = allowed(deed()).then([1, 2].map(|id| request(id, again.clone(), &renumbered)));
    assert_eq!(story.requests(), [ApprovalState::Allowed, ApprovalState::Pending]);
    assert!(story.did(Effect::Answer { ask: AskId(1), choice: Some("2".into()) }));
    assert!(!format!("{:?}", story.effects).contains("by_policy: true"));
}

#[test]
fn an_allowance_covers_nothing_else() {
    let bare = ToolCall { input: String::new(), paths: vec!["/".into()], ..deed() };
    let cut = ToolCall { input: lane_harnesses::wire::cut(&"x".repeat(9000), 1024), ..deed() };
    for (shown, new) in [
        (deed(), ToolCall { input: "make install".into(), ..deed() }),
        (deed(), ToolCall { kind: "edit".into(), ..deed() }),
        (deed(), ToolCall { more_input: "{\"cwd\":\"/\"}".into(), ..deed() }),
        (deed(), ToolCall { paths: vec!["/".into()], ..deed() }),
        (deed(), ToolCall { diffs: vec![FileDiff::default()], ..deed() }),
        (bare.clone(), ToolCall { title: "Delete it".into(), ..bare }),
        (cut.clone(), cut),
    ] {
        let story = allowed(shown).then([request(1, new, &[yes()])]);
        assert_eq!(story.requests(), [ApprovalState::Pending]);
    }
    let other = Choice { by_name_only: true, ..choice("1", "Yes, and all else", "allow_once") };
    assert_eq!(
        allowed(deed()).then([request(1, deed(), &[other])]).requests(),
        [ApprovalState::Pending]
    );
}

#[test]
fn an_unused_allowance_ends_with_its_turn() {
    let next = Orders { turn: crate::lane::turn(2, ""), ..Orders::default() };
    let story = allowed(deed()).then([say(), finish(Stop::EndTurn), request(1, deed(), &[yes()])]);
    let story = story.then([Input::Orders(next), Input::Stored, request(2, deed(), &[yes()])]);
    assert_eq!(story.requests(), [ApprovalState::Pending; 2]);
}
