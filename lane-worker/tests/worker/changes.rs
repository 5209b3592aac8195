//! Choices and modes of a harness whose modes Lanes knows, with the test as the agent.

use lane_worker::machine::Event;
use lanes_proto::v1::{Cause, Choice, Policy, Prompt, entry::Item};
use lanes_proto::worker::Launch;
use serde_json::{Value, json};

use crate::session::{Agent, assert_failed};

fn planning_claude(policy: Policy) -> Agent {
    let launch = Launch { dialect: "claude".into(), policy: policy.into(), ..Launch::default() };
    let mut agent = Agent::initialized(launch, json!({}));
    let modes = ["plan", "default", "acceptEdits"].map(|id| json!({"id": id}));
    let modes = json!({"currentModeId": "plan", "availableModes": modes});
    agent.answer("session/new", json!({"sessionId": "old", "modes": modes}));
    agent.session.prompt(&Prompt::default(), "");
    agent.heard();
    agent
}

impl Agent {
    fn switch(&mut self, mode: &str) -> Vec<Event> {
        self.update("current_mode_update", json!({"currentModeId": mode}))
    }

    fn ask(&mut self, call: Value, options: Value) -> Event {
        let params = json!({"toolCall": call, "options": options});
        self.send(json!({"id": 0, "method": "session/request_permission", "params": params}))
            .remove(0)
    }

    fn answer_plan(&mut self, choice: &str) {
        let options = json!([
            {"optionId": "auto", "kind": "allow_always"},
            {"optionId": "manual", "kind": "allow_once"},
        ]);
        let Event::Asked { ask, .. } = self.ask(json!({"kind": "switch_mode"}), options) else {
            panic!("no request");
        };
        self.session.answer(ask, Some(choice));
        self.heard();
    }

    fn is_set_back(&mut self, mode: &str) -> bool {
        self.switch(mode);
        !self.session.outbox.front().is_empty() && self.heard()["method"] == "session/set_mode"
    }
}

#[test]
fn only_the_choice_of_a_wider_mode_lets_it_stand() {
    let cases = [
        (Policy::Ask, None, "default", false),
        (Policy::Ask, None, "acceptEdits", true),
        (Policy::Unspecified, None, "acceptEdits", true),
        (Policy::All, None, "acceptEdits", false),
        (Policy::Ask, Some("manual"), "acceptEdits", true),
        (Policy::Ask, Some("auto"), "acceptEdits", false),
    ];
    for (policy, choice, mode, set_back) in cases {
        let mut agent = planning_claude(policy);
        choice.into_iter().for_each(|choice| agent.answer_plan(choice));
        assert_eq!(agent.is_set_back(mode), set_back, "{policy:?} {choice:?} {mode}");
    }
}

#[test]
fn a_choice_covers_one_change() {
    let mut agent = planning_claude(Policy::Ask);
    agent.answer_plan("auto");
    let [Event::OptionChanged(changed)] = &agent.switch("acceptEdits")[..] else { panic!() };
    assert_eq!((&*changed.value, changed.acts_unasked), ("acceptEdits", Some(true)));
    assert!(agent.is_set_back("bypassPermissions"));
}

#[test]
fn a_mode_that_cannot_be_set_back_stops_the_lane() {
    let widened = || {
        let mut agent = planning_claude(Policy::Ask);
        agent.switch("acceptEdits");
        agent
    };
    let refused = widened().respond("session/set_mode", "error", json!({"message": "No"}));
    assert_failed(&refused[1..], Cause::AgentError, "acceptEdits");
    assert_failed(&widened().session.tick(5000)[1..], Cause::AgentError, "no answer");
}

#[test]
fn the_prompt_may_be_answered_while_another_request_is_open() {
    let mut agent = planning_claude(Policy::Ask);
    agent.switch("acceptEdits");
    let finished = agent.send(json!({"id": 3, "result": {"stopReason": "end_turn"}}));
    assert!(matches!(finished[..], [Event::Finished(_)]), "{finished:?}");
    assert!(matches!(agent.answer("session/set_mode", json!({}))[..], [Event::Note(_)]));
}

#[test]
fn every_option_can_be_told_apart_and_only_a_sole_one_is_plain() {
    let kinds = ["allow_once", "allow_always", "allow_always", "reject_once", "reject_once", "odd"];
    let options = kinds.map(|kind| json!({"optionId": "same", "kind": kind}));
    let Event::Asked { choices, .. } = Agent::prompted().ask(json!({}), json!(options)) else {
        panic!("no request");
    };
    let by_name: Vec<_> = choices.iter().map(|choice| choice.by_name_only).collect();
    assert_eq!(by_name, [false, true, true, false, true, true]);
    let is_unique = |one: &Choice| choices.iter().filter(|other| other.id == one.id).count() == 1;
    assert!(choices.iter().all(|choice| is_unique(choice) && !choice.effect.is_empty()));
}

#[test]
fn a_request_says_what_it_cannot_show() {
    let deep = (0..70).fold(json!("rm -rf"), |inner, _| json!([inner]));
    let paths: Vec<_> = (0..65).map(|n| json!({"path": format!("/{n}")})).collect();
    let cases = [(json!({"rawInput": deep}), "too deep"), (json!({"locations": paths}), "its 65")];
    for (call, sign) in cases {
        let Event::Asked { tool, .. } = Agent::prompted().ask(call, json!([])) else { panic!() };
        assert!(tool.output.contains(sign), "{}", tool.output);
    }
}

#[test]
fn no_two_calls_of_a_turn_share_an_id() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut agent = Agent::prompted();
        let mut seen = std::collections::HashSet::new();
        for n in 0..400 {
            // Some of the agent's own ids look like those that Lanes makes.
            let id = match random.u32(..4) {
                0 => "e".to_owned(),
                1 => format!("e#{}", random.u32(..300)),
                _ => random.u32(..300).to_string(),
            };
            let mut id_in = |kind, update| match &agent.update(kind, update)[..] {
                [Event::Output(Item::Tool(call))] => call.id.clone(),
                events => panic!("seed {seed}: {events:?}"),
            };
            let begun = id_in("tool_call", json!({"toolCallId": id, "title": n.to_string()}));
            let ended = id_in("tool_call_update", json!({"toolCallId": id, "status": "completed"}));
            assert!(begun == ended && seen.insert(begun), "seed {seed}, call {n}");
        }
    }
}
