//! Each turn's own tokens and cost, and the quota.

use lane_worker::acp::RunningCost;
use lane_worker::machine::{Effect, Event, Input, Stop};
use lanes_proto::v1::{Meter, Prompt, Quota, ToolStatus, Usage, entry::Item};
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Launch, Orders, Spent};
use serde_json::json;

use crate::lane::turn;
use crate::machine::{Story, finish, halt, say, tool};
use crate::session::Agent;

fn spend(usage: Usage) -> Input {
    Input::Agent(Event::Spent { usage, unpriced: false })
}

fn tokens(count: u64) -> Input {
    spend(Usage { input_tokens: Some(count), ..Usage::default() })
}

fn next_turn() -> [Input; 2] {
    [Input::Orders(Orders { turn: turn(2, ""), ..Orders::default() }), Input::Stored]
}

impl Story {
    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Journal(fact) => Some(fact),
            _ => None,
        })
    }

    /// The turn and the input tokens of each `spent`, up to the first `ended` or in all.
    fn spent(&self, past_the_end: bool) -> Vec<(u32, u64)> {
        let facts = self.facts().take_while(|it| past_the_end || !matches!(it, Fact::Ended(_)));
        let count = |fact: &Fact| match fact {
            Fact::Spent(spent) => Some((spent.seq, spent.usage.as_ref()?.input_tokens?)),
            _ => None,
        };
        facts.filter_map(count).collect()
    }

    fn shown(&self) -> Option<&Usage> {
        self.effects.iter().rev().find_map(|effect| match effect {
            Effect::Record { item: Item::Usage(usage), .. } => Some(usage),
            _ => None,
        })
    }
}

#[test]
fn spending_is_journalled_at_once_and_each_turn_shows_its_own() {
    let context = Usage { context_used: Some(7), ..Usage::default() };
    let context = Input::Agent(Event::Output(Item::Usage(context)));
    let story = Story::running().then([tokens(100), context, tokens(200)]);
    assert_eq!(story.spent(false), [(1, 100), (1, 200)]);
    let expected = Usage { input_tokens: Some(300), context_used: Some(7), ..Usage::default() };
    assert_eq!(story.shown(), Some(&expected));

    let story = story.then([say(), finish(Stop::EndTurn)]).then(next_turn()).then([tokens(5)]);
    assert_eq!(story.spent(true)[2..], [(2, 5)]);
    assert_eq!(story.shown().unwrap().input_tokens, Some(5));
}

#[test]
fn a_flood_takes_a_record_a_second_and_none_is_lost_to_an_interrupt() {
    let flood = || std::iter::repeat_n(tokens(1), 1000);
    let sum = |story: &Story| story.spent(false).iter().map(|spent| spent.1).sum::<u64>();
    let story = Story::running().then(flood()).after(1000);
    assert_eq!(sum(&story), 1000);

    let story = story.then(flood()).then([halt(1, None), finish(Stop::Cancelled), tokens(1)]);
    let story = story.then([Input::TreeEmpty]);
    assert!(story.ending().is_some() && story.spent(true).len() < 20);
    assert_eq!(sum(&story), 2001);
}

#[test]
fn another_currency_is_shown_and_never_summed_as_dollars() {
    let euros = Usage { cost: Some(2.0), currency: "EUR".into(), ..Usage::default() };
    let story = Story::running().then([spend(euros.clone())]);
    assert_eq!(story.shown(), Some(&euros));
    let unpriced = Spent { seq: 1, usage: Some(Usage::default()), unpriced: true };
    assert_eq!(story.facts().last(), Some(&Fact::Spent(unpriced)));
}

#[test]
fn only_tokens_or_a_tool_call_show_that_this_turn_was_served() {
    let served = |story: &Story| story.machine.health().served;
    assert!(!served(&Story::running().then([say(), tokens(0)])));
    assert!(served(&Story::running().then([tool(ToolStatus::Running)])));
    let story = Story::running().then([say(), tokens(1), finish(Stop::EndTurn)]);
    assert!(served(&story));
    let [assigned, stored] = next_turn();
    let story = story.then([assigned]);
    assert!(!served(&story) && !served(&story.then([stored])));
}

#[test]
fn the_total_of_an_answer_tells_what_its_counts_include() {
    let cases = [(135, 100, 15), (130, 100, 10), (110, 80, 10), (115, 80, 15)];
    for (total, input, output) in cases {
        let usage = json!({
            "inputTokens": 100, "outputTokens": 10, "cachedReadTokens": 20, "thoughtTokens": 5,
            "totalTokens": total,
        });
        let answer = json!({"stopReason": "end_turn", "usage": usage});
        let usage = Usage {
            input_tokens: Some(input),
            output_tokens: Some(output),
            cached_read_tokens: Some(20),
            ..Usage::default()
        };
        let events = Agent::prompted().answer("session/prompt", answer);
        assert_eq!(events[0], Event::Spent { usage, unpriced: false });
    }
}

/// The increases that these totals come to.
fn costs(agent: &mut Agent, totals: &[f64]) -> Vec<Option<f64>> {
    let tell = |total| agent.update("usage_update", json!({"cost": {"amount": total}}));
    let cost = |event| match event {
        Event::Spent { usage, unpriced: false } => usage.cost,
        other => panic!("{other:?}"),
    };
    totals.iter().flat_map(tell).map(cost).collect()
}

#[test]
fn a_turn_costs_the_increase_of_the_running_total() {
    let totals = [0.0, 1.0, 1.0, 3.0, 0.5];
    assert_eq!(costs(&mut Agent::prompted(), &totals), [Some(1.0), Some(2.0), Some(0.5)]);

    let loaded = |kept: Option<&str>, told: &[f64]| {
        let mut agent = Agent::loading(false);
        agent.session.cost = kept.map(|id| RunningCost { session: id.into(), amount: 3.0 });
        assert_eq!(costs(&mut agent, told), []);
        agent.answer("session/load", json!({}));
        agent.session.tick(300);
        agent.session.prompt(&Prompt::default(), "");
        costs(&mut agent, &[7.0, 8.0])
    };
    assert_eq!(loaded(Some("old"), &[]), [Some(4.0), Some(1.0)]);
    assert_eq!(loaded(Some("old"), &[5.0]), [Some(2.0), Some(1.0)]);
    assert_eq!(loaded(None, &[]), [Some(1.0)]);
    assert_eq!(loaded(Some("another"), &[]), [Some(1.0)]);
}

#[test]
fn tokens_that_cost_nothing_have_no_known_price() {
    let mut agent = Agent::prompted();
    costs(&mut agent, &[0.0]);
    let answer = json!({"stopReason": "end_turn", "usage": {"inputTokens": 100}});
    let usage = Usage { input_tokens: Some(100), ..Usage::default() };
    assert_eq!(agent.answer("session/prompt", answer)[0], Event::Spent { usage, unpriced: true });
}

#[test]
fn the_quota_is_asked_for_behind_the_prompt_and_journalled_when_it_changes() {
    let mut agent = Agent::initialized(Launch::default(), json!({"quota": {}}));
    agent.answer("session/new", json!({"sessionId": "old"}));
    agent.session.prompt(&Prompt::default(), "");
    assert_eq!(agent.heard()["method"], "session/prompt");
    let meter = json!({"meterId": "week", "usedPercent": 40, "resetsAt": "2027-01-15T08:00:00Z"});
    let status = json!({"pools": [{"poolId": "plan", "meters": vec![meter; 1000]}]});
    let mut events = agent.answer("quota/status", status.clone());
    events.extend(agent.send(json!({"method": "quota/status_update", "params": status})));
    assert_eq!(events.len(), 2);

    let story = Story::running().then(events.into_iter().map(Input::Agent));
    let told: Vec<_> = story.facts().filter(|fact| matches!(fact, Fact::Quota(_))).collect();
    let [Fact::Quota(Quota { meters, .. })] = told[..] else { panic!("{told:?}") };
    let reset_time = Some(prost_types::Timestamp { seconds: 1_800_000_000, nanos: 0 });
    let expected = Meter { name: "plan: week".into(), used_percent: Some(40.0), reset_time };
    assert_eq!(*meters, vec![expected; 16]);
}
