//! What turns use, and the bounds on that, on every harness.

use lanes_tests::real::{Harness, Rig};
use serde_json::Value;

use super::{ENDLESS, UNATTENDED};

const THREE_CALLS: &str = "cached 40; sh 'echo one'; sh 'echo two'; say Done.";
/// The scripted model's input and output.
const TOKENS_A_CALL: usize = 110;

/// The input, output and cached tokens of each turn.
fn tokens(rig: &Rig) -> Vec<[u64; 3]> {
    let counts = |turn: &Value| {
        let count = |key: &str| turn["usage"][key].as_u64().unwrap_or(0);
        ["input_tokens", "output_tokens", "cached_read_tokens"].map(count)
    };
    rig.show("a")["turns"].as_array().unwrap().iter().map(counts).collect()
}

pub fn each_turn_counts_its_own_tokens(harness: Harness) {
    let rig = Rig::new(harness);
    rig.begin("a", UNATTENDED, THREE_CALLS);
    assert_eq!(rig.ends("a", "completed")["usage"]["input_tokens"], 300);
    rig.follow_up("a", "say Warm.", "completed");
    rig.follow_up("a", "sh 'echo three'; fail 400", "failed");
    rig.follow_up("a", "say Reloaded.", "completed");
    rig.ok(&["send", "-d", "a", &format!("script: sh 'echo four'; {ENDLESS}")]);
    rig.until_made("a", "started");
    rig.ok(&["interrupt", "a"]);

    let one = [100, 10, 0];
    // OpenCode counts a call only once its tools have ended.
    let interrupted = if harness == Harness::OpenCode { one } else { [200, 20, 0] };
    assert_eq!(tokens(&rig), [[300, 30, 40], one, one, one, interrupted]);
    // Claude alone knows a price for the model that it asks for.
    assert_eq!(rig.show("a")["usage"]["cost"].is_null(), harness != Harness::Claude);
}

/// The harness has a price for `model`.
pub fn each_turn_has_its_own_cost_and_a_bound_stops_it(rig: &Rig, model: &str) {
    let (harness, model) = (rig.harness, ["--model", model]);
    rig.begin("a", &[UNATTENDED, &model].concat(), THREE_CALLS);
    rig.ends("a", "completed");
    rig.follow_up("a", "say Warm.", "completed");
    rig.ok(&["close", "a"]);
    rig.follow_up("a", "say Reloaded.", "completed");

    let costs = [1, 2, 3].map(|seq| rig.turn("a", seq)["usage"]["cost"].as_f64().unwrap());
    // Claude also pays for a title, now and then.
    let shares = if harness == Harness::Claude { 0.19..0.61 } else { 0.3..0.34 };
    assert!(costs[1..].iter().all(|cost| shares.contains(&(cost / costs[0]))), "{costs:?}");

    let bound = costs[0].to_string();
    let calls = calls_until_stopped(rig, &[&model[..], &["--max-cost", &bound]].concat());
    println!("{} began {calls} calls under a bound that the fourth reaches", harness.name());
}

/// `call` starts a subagent that asks the model twice.
pub fn a_subagents_calls_are_counted(harness: Harness, call: &str) {
    let rig = Rig::new(harness);
    // Qwen records no call of the classifier that it otherwise asks.
    let mode: &[&str] = if harness == Harness::Qwen { &["--mode", "yolo"] } else { &[] };
    rig.begin("a", &[UNATTENDED, mode].concat(), call);
    rig.ends("a", "completed");
    let calls = rig.model.request_count() as u64;
    assert!(calls >= 4, "no subagent ran: {}", rig.ok(&["log", "a"]));
    assert_eq!(tokens(&rig), [[calls * 100, calls * 10, 0]]);
}

pub fn a_bound_on_tokens_stops_an_endless_turn(harness: Harness) {
    let bound = (3 * TOKENS_A_CALL).to_string();
    let calls = calls_until_stopped(&Rig::new(harness), &["--max-tokens", &bound]);
    println!("{} began {calls} calls under a bound that the third reaches", harness.name());
}

/// Runs an endless turn under a bound that three or four calls reach.
fn calls_until_stopped(rig: &Rig, bound: &[&str]) -> usize {
    let earlier = rig.model.request_count();
    // No real model answers sooner.
    rig.begin("endless", &[UNATTENDED, bound].concat(), "sleep 500ms; sh 'echo {n}'; again");
    rig.run(&["wait", "endless"]);
    assert_eq!(rig.turn("endless", 1)["cause"], "over_budget");
    let calls = rig.model.request_count() - earlier;
    assert!((3..=8).contains(&calls), "{calls} calls");
    calls
}
