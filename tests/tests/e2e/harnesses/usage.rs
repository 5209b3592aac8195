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
    assert_eq!(tokens(&rig), [[300, 30, 40], one, one, one, [200, 20, 0]]);
    // Claude alone knows a price for the model that it asks for.
    assert_eq!(rig.show("a")["usage"]["cost"].is_null(), harness != Harness::Claude);
}

pub fn each_turn_has_its_own_cost(harness: Harness) {
    let rig = Rig::new(harness);
    let model = ["--model", harness.recipe().other_model.0];
    rig.begin("a", &[UNATTENDED, &model].concat(), THREE_CALLS);
    rig.ends("a", "completed");
    rig.follow_up("a", "say Warm.", "completed");
    rig.ok(&["close", "a"]);
    rig.follow_up("a", "say Reloaded.", "completed");

    let costs = [1, 2, 3].map(|seq| rig.turn("a", seq)["usage"]["cost"].as_f64().unwrap());
    // Claude also pays for a title, now and then.
    let shares = if harness == Harness::Claude { 0.19..0.61 } else { 0.3..0.34 };
    assert!(costs[1..].iter().all(|cost| shares.contains(&(cost / costs[0]))), "{costs:?}");
}

/// `call` has a subagent play `script: sh true`.
pub fn a_subagents_calls_are_counted(harness: Harness, call: &str) {
    let rig = Rig::new(harness);
    rig.begin("a", UNATTENDED, call);
    rig.ends("a", "completed");
    let calls = rig.model.request_count() as u64;
    assert!(calls >= 4, "no subagent ran: {}", rig.ok(&["log", "a"]));
    assert_eq!(tokens(&rig), [[calls * 100, calls * 10, 0]]);
}

pub fn a_bound_on_tokens_stops_an_endless_turn(harness: Harness) {
    const ALLOWED: usize = 3;
    let rig = Rig::new(harness);
    let bound = (ALLOWED * TOKENS_A_CALL).to_string();
    // No real model answers sooner.
    let script = "sleep 500ms; sh 'echo {n}'; again";
    rig.begin("a", &[UNATTENDED, &["--max-tokens", &bound]].concat(), script);
    rig.run(&["wait", "a"]);
    assert_eq!(rig.turn("a", 1)["cause"], "over_budget");
    let calls = rig.model.request_count();
    println!("{} began {} calls past its bound", harness.name(), calls - ALLOWED);
    assert!(calls <= ALLOWED + 5, "{calls} calls");
}
