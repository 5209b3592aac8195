//! A steer is never lost, and never sent twice.

use lane_worker::machine::{Effect, Event, Input, Stop};
use lanes_proto::v1::{Offer, Prompt, entry::Item};
use lanes_proto::worker::{Launch, Orders, Steer, record::Fact};
use serde_json::{Value, json};

use crate::machine::{Story, finish, halt, say};
use crate::session::Agent;

pub fn steerable() -> Input {
    Input::Agent(Event::Offered(Offer { can_steer: true, ..Offer::default() }))
}

pub fn steer(id: u32, seq: u32) -> Input {
    let steers = vec![Steer { id, seq, text: "Left".into() }];
    Input::Orders(Orders { steers, ..Orders::default() })
}

pub fn steered(id: u32, taken: bool) -> Input {
    Input::Agent(Event::Steered { id, taken })
}

/// What the lane did about steers, and the turn's end.
fn account(story: &Story) -> Vec<String> {
    let lines = story.effects.iter().filter_map(|effect| match effect {
        Effect::Journal(Fact::Steering(id)) => Some(format!("steering {id}")),
        Effect::Steer { id, .. } => Some(format!("sent {id}")),
        Effect::Record { item: Item::Steer(_), .. } => Some("shown".into()),
        Effect::Journal(Fact::Steered(it)) => Some(format!("{} {}", it.taken, it.id)),
        Effect::Journal(Fact::Ended(_)) => Some("ended".into()),
        _ => None,
    });
    lines.collect()
}

fn steered_once() -> Story {
    Story::running().then([steerable(), say(), steer(1, 1), Input::Stored])
}

#[test]
fn a_steer_is_on_disk_before_it_is_sent_and_a_repeat_changes_nothing() {
    let story = Story::running().then([steerable(), steer(1, 1), steer(2, 1)]);
    let story = story.then([Input::StorageFailed("full".into()), steer(1, 1)]);
    assert_eq!(account(&story), ["steering 1", "steering 2"]);
    let story = story.then([Input::Stored, steered(1, true), steer(1, 1), Input::Stored]);
    assert_eq!(account(&story)[2..], ["sent 1", "sent 2", "shown", "true 1"]);
    assert!(lane_shared::journal::must_outlive_power_cut(&Fact::Steering(1)));
}

#[test]
fn one_that_cannot_go_in_is_given_back_at_once() {
    for inputs in [
        vec![steer(1, 1)],
        vec![steerable(), steer(1, 2)],
        vec![steerable(), halt(1, None), steer(1, 1)],
        vec![steerable(), say(), finish(Stop::EndTurn), steer(1, 1)],
    ] {
        let mut account = account(&Story::running().then(inputs).then([Input::Stored]));
        account.retain(|line| line != "ended");
        assert_eq!(account, ["false 1"]);
    }
}

#[test]
fn one_whose_turn_ends_while_it_is_stored_is_never_sent() {
    let story = Story::running().then([steerable(), say(), steer(1, 1), finish(Stop::EndTurn)]);
    assert_eq!(account(&story.then([Input::Stored])), ["steering 1", "false 1", "ended"]);
}

#[test]
fn the_end_of_a_turn_waits_for_the_reply_but_not_for_ever() {
    let waiting = || steered_once().then([finish(Stop::EndTurn)]).after(4999);
    assert_eq!(account(&waiting().then([steered(1, false)]))[2..], ["false 1", "ended"]);
    assert_eq!(account(&waiting().after(1).then([steered(1, false)]))[2..], ["shown", "ended"]);
}

#[test]
fn one_that_the_model_never_got_is_given_back_before_the_end() {
    let story = steered_once().then([steered(1, true), halt(1, None), finish(Stop::Cancelled)]);
    let story = story.then([steered(1, false), steered(1, false), Input::TreeEmpty]);
    assert_eq!(account(&story)[3..], ["true 1", "false 1", "ended"]);
}

#[test]
fn the_same_answer_to_each_of_many_steers_is_no_loop() {
    let mut story = Story::running().then([steerable()]);
    for id in 1..=30 {
        let answer = [Input::Agent(Event::NewMessage), say()];
        story = story.then([steer(id, 1), Input::Stored, steered(id, true)]).then(answer);
    }
    assert!(!story.did(Effect::Cancel));
}

const TAKEN: Event = Event::Steered { id: 1, taken: true };
const GIVEN_BACK: Event = Event::Steered { id: 1, taken: false };

#[test]
fn steers_go_one_at_a_time_and_none_overtakes_one_that_is_refused() {
    let mut agent = Agent::prompted();
    agent.heard();
    (1..=2).for_each(|id| agent.session.steer(id, "Left".into()));
    let events = agent.answer("_session/steering", json!({"outcome": "promptRequired"}));
    assert_eq!(events, [GIVEN_BACK, Event::Steered { id: 2, taken: false }]);
    assert!(agent.session.outbox.front().is_empty());
}

/// Hermes with a steer on its way, and the ids of its prompt and of that.
fn steered_hermes() -> (Agent, Value, Value) {
    let launch = Launch { dialect: "hermes".into(), ..Launch::default() };
    let mut hermes = Agent::initialized(launch, json!({}));
    hermes.answer("session/new", json!({"sessionId": "old"}));
    hermes.session.prompt(&Prompt::default(), "");
    let prompt = hermes.heard();
    hermes.session.steer(1, "Left".into());
    assert!(hermes.session.outbox.front().is_empty(), "its model has not answered yet");
    hermes.update("tool_call", json!({"toolCallId": "t"}));
    let steer = hermes.heard();
    assert_eq!(steer["params"]["prompt"][0]["text"], "/steer Left");
    (hermes, prompt["id"].clone(), steer["id"].clone())
}

fn end(hermes: &mut Agent, id: &Value) -> Vec<Event> {
    let mut events =
        hermes.send(json!({"id": id, "result": {"stopReason": "end_turn", "usage": {}}}));
    events.retain(|event| !matches!(event, Event::Spent { .. }));
    events
}

#[test]
fn hermes_keeps_a_steer_only_if_a_tool_ends_after_it() {
    for tool_ends in [true, false] {
        let (mut hermes, prompt, steer) = steered_hermes();
        let acknowledgement =
            json!({"content": {"text": "⏩ Steer queued for the active turn: Left"}});
        assert_eq!(hermes.update("agent_message_chunk", acknowledgement), []);
        assert_eq!(end(&mut hermes, &steer), [TAKEN]);
        if tool_ends {
            hermes.update("tool_call_update", json!({"toolCallId": "t", "status": "completed"}));
        }
        assert_eq!(end(&mut hermes, &prompt).contains(&GIVEN_BACK), !tool_ends);
    }
}

#[test]
fn a_steer_that_hermes_runs_as_a_prompt_prolongs_the_turn() {
    let (mut hermes, prompt, steer) = steered_hermes();
    assert_eq!(end(&mut hermes, &prompt), [TAKEN, Event::NewMessage]);
    assert_eq!(end(&mut hermes, &steer), [Event::Finished(Stop::EndTurn)]);
}
