//! What an agent offers, the options that come with a turn, and forks.

use lane_worker::machine::{Effect, Event, Input};
use lanes_proto::v1::{Cause, Offer, Policy, State};
use lanes_proto::worker::{Assignment, Fork, Launch, OptionChanged, Outcome, record::Fact};
use prost::Message;
use serde_json::{Value, json};

use crate::machine::Story;
use crate::session::{Agent, assert_failed};

fn config(current: &str, models: &[String]) -> Value {
    let options = Value::from_iter(models.iter().map(|model| json!({"value": model})));
    json!([{"id": "llm", "category": "model", "currentValue": current, "options": options}])
}

fn models() -> [String; 2] {
    ["small".into(), "large".into()]
}

fn open(models: &[String]) -> (Agent, Offer) {
    let launch = Launch { policy: Policy::Ask.into(), ..Launch::default() };
    let mut agent = Agent::initialized(launch, json!({}));
    let modes = json!({"currentModeId": "ask", "availableModes": [{"id": "ask"}, {"id": "auto"}]});
    let session =
        json!({"sessionId": "old", "modes": modes, "configOptions": config("small", models)});
    let events = agent.answer("session/new", session);
    let [Event::Opened(_), Event::Offered(offer)] = &events[..] else { panic!("{events:?}") };
    (agent, offer.clone())
}

#[test]
fn an_offer_is_told_under_lanes_keys_and_again_only_when_it_changes() {
    let (mut agent, offer) = open(&models());
    let options =
        offer.options.iter().map(|it| (&*it.key, &*it.default_value, it.alternatives.len()));
    assert_eq!(Vec::from_iter(options), [("mode", "ask", 2), ("model", "small", 2)]);

    let commands = json!({"availableCommands": [{"name": "review", "input": {"hint": "what"}}]});
    let events = agent.update("available_commands_update", commands.clone());
    assert!(matches!(&events[..], [Event::Offered(it)] if it.commands[0].hint == "what"));
    assert_eq!(agent.update("available_commands_update", commands), []);
    let switched = json!({"configOptions": config("large", &models())});
    assert!(matches!(
        agent.update("config_option_update", switched)[..],
        [Event::OptionChanged(_)]
    ));
}

#[test]
fn offers_are_bounded_and_hold_no_part_of_a_list() {
    let (mut agent, offer) = open(&Vec::from_iter((0..9000).map(|n| format!("{n:>40}"))));
    assert!(offer.encoded_len() < 256 << 10 && offer.options[1].alternatives.is_empty());
    assert_eq!(offer.options[0].alternatives.len(), 2);
    let mut change = |n: u32| {
        let commands = json!({"availableCommands": [{"name": n.to_string()}]});
        agent.update("available_commands_update", commands).len()
    };
    assert_eq!((0..100).map(&mut change).sum::<usize>(), 15);
}

#[test]
fn a_chosen_mode_is_no_change_of_the_agents_own_and_a_wrong_value_names_the_choices() {
    let (mut agent, _) = open(&models());
    let changed = |option: &str, value: &str| {
        Event::OptionChanged(OptionChanged {
            option: option.into(),
            value: value.into(),
            acts_unasked: None,
        })
    };
    agent.session.choose([("mode".into(), "auto".into()), ("llm".into(), "large".into())].into());
    assert_eq!(agent.answer("session/set_config_option", json!({})), []);
    assert_eq!(agent.update("current_mode_update", json!({"currentModeId": "auto"})), []);
    let events = agent.answer("session/set_mode", json!({}));
    assert_eq!(
        events,
        [changed("model", "large"), changed("mode", "auto"), Event::OptionsSet(Ok(()))]
    );

    agent.session.choose([("model".into(), "huge".into())].into());
    let events = agent.session.take_events();
    assert!(
        matches!(&events[..], [Event::OptionsSet(Err(it))] if it.detail.contains("small, large"))
    );
    assert!(agent.session.outbox.front().is_empty());
}

#[test]
fn a_turns_options_are_set_before_it_is_delivered_and_a_wrong_one_fails_it() {
    let choosing = || {
        let options = || [("model".into(), "large".into())].into();
        let launch = Launch { changed_options: options(), ..Launch::default() };
        Story::assigned(
            launch,
            Assignment { seq: 1, options: options(), ..Assignment::default() },
            true,
        )
    };
    let delivered = |story: &Story| story.did(Effect::Journal(Fact::Delivering(1)));
    let story = choosing();
    assert!(story.did(Effect::Open { set_by_turn: vec!["model".into()] }));
    assert!(!delivered(&story));
    assert!(delivered(&story.then([Input::Agent(Event::OptionsSet(Ok(())))])));

    let refusal = Event::OptionsSet(Err(Outcome::failed(Cause::Unsupported, "")));
    let story = choosing().then([Input::Agent(refusal), Input::TreeEmpty]);
    assert_eq!(
        (story.ending(), delivered(&story)),
        (Some((State::Failed, Cause::Unsupported)), false)
    );
}

fn fork_launch() -> Launch {
    Launch { fork: Some(Fork { session: "source".into(), ..Fork::default() }), ..Launch::default() }
}

fn forking() -> Agent {
    Agent::initialized(
        fork_launch(),
        json!({"loadSession": true, "sessionCapabilities": {"fork": {}}}),
    )
}

#[test]
fn a_fork_opens_once_its_copy_has_shown_a_history() {
    let loading = || {
        let mut agent = forking();
        assert_eq!(agent.answer("session/fork", json!({"sessionId": "old"})), []);
        agent.answer("session/load", json!({}));
        agent
    };
    assert_failed(&loading().session.tick(2000), Cause::HistoryMissing, "without its history");

    let mut agent = loading();
    agent.update("agent_message_chunk", json!({"content": {"text": "before"}}));
    let events = agent.session.tick(2000);
    assert!(matches!(&events[0], Event::Opened(opened) if opened.session == "old"));
    assert!(Story::launched(fork_launch(), true).did(Effect::Journal(Fact::Produced(1))));
}

#[test]
fn a_fork_that_is_refused_or_is_no_copy_is_never_a_new_session() {
    for id in ["", "source"] {
        let events = forking().answer("session/fork", json!({"sessionId": id}));
        assert_failed(&events, Cause::LoadRefused, "no copy");
    }
    for (code, cause) in [(-32002, Cause::LoadRefused), (-32601, Cause::Unsupported)] {
        let events =
            forking().respond("session/fork", "error", json!({"code": code, "message": "No"}));
        assert_failed(&events, cause, "fork");
    }
    let mut agent = Agent::new(fork_launch(), &Default::default());
    assert_failed(&agent.answer("initialize", json!({})), Cause::Unsupported, "cannot fork");
}
