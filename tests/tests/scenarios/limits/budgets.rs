//! Bounds on cost and tokens.

use std::fs;

use lanes_tests::home::Home;
use serde_json::json;

use super::*;
use crate::children::{assert_has, cli, delegate, prompts, said, spawn};
use crate::notify::events;

/// A dollar's worth of calls, and then work that never ends.
const RUNAWAY: &str = "repeat times=4 call; say Thinking.; hang";

#[test]
fn a_bound_stops_the_turn_and_a_higher_one_goes_on() {
    let home = notifying("");
    home.ok(&["run", "-d", "-n", "t", "--max-cost", "1", &format!("gate go; {RUNAWAY}")]);
    home.queue("t", "say Later.");
    home.open_gate("go");
    assert_eq!(home.outcomes("t"), ["failed/over_budget", "queued/held"]);
    assert_has(
        &home.ok(&["show", "t"]),
        &["t has cost $1.00, and is bound to $1.00", "`lanes retry t --max-cost DOLLARS`"],
    );
    let told = &events(&home, 1)[0];
    assert_eq!(
        [&told["event"], &told["task"]["tree_usage"]["cost"]],
        [&json!("over_budget"), &json!(1.0)]
    );
    for refused in [&["retry", "t"][..], &["retry", "t", "--max-cost", "0.5"], &["resume", "t"]] {
        home.run(refused).exits(1).says("sets a higher bound");
    }
    home.ok(&["retry", "t", "--max-cost", "2"]);
    assert_eq!(home.outcomes("t"), ["failed/over_budget", "completed", "completed"]);
    assert_eq!(home.show("t")["budget"], json!({"max_cost": 2.0, "max_tokens": null}));
}

#[test]
fn nothing_starts_past_a_bound_and_no_prompt_is_lost() {
    let home = home("max_tokens = '0.3k'");
    home.ok(&["run", "-n", "t", &counting(300)]);
    home.run(&["send", "t", "say More."])
        .exits(1)
        .says("t has used 337 tokens, and is bound to 300");
    assert_eq!(home.show("t")["attention"], "failed");
    home.run(&["send", "t", "say Most."]).exits(7);
    assert_eq!(home.ledger().prompts().len(), 1);
    home.ok(&["retry", "t", "--max-tokens", "none"]);
    home.run(&["wait", "t"]).exits(0);
    assert_eq!(home.ledger().prompts()[1..], ["say More.", "say Most."]);
}

#[test]
fn repairs_count_against_the_projects_bound() {
    let home = home("max_cost = 100");
    fs::write(home.project.join(".lanes.toml"), "max_cost = 0.5\n").unwrap();
    home.init_git();
    home.agent_flags(&["--on-prose", "append file x; call; hang"]);
    home.run(&["run", "-n", "t", "--check", "false", WORK]).exits(1);
    assert_eq!(home.states("t"), ["completed", "failed/over_budget"]);
}

#[test]
fn a_bound_stops_a_whole_tree_and_one_retry_takes_all_of_it_up() {
    let home = home("");
    let children = spawn("idle", "note idle; say Waiting.; hang")
        + &spawn("spender", &format!("gate go; {RUNAWAY}"));
    delegate(&home, &["--max-cost", "1"], &children);
    home.until_noted("idle");
    home.until_state("boss", "waiting_for_children");
    home.open_gate("go");
    home.run(&["wait", "boss"]).exits(1);
    for task in ["idle", "spender", "boss"] {
        assert_eq!(home.show(task)["cause"], "over_budget", "{task}");
    }
    home.run(&["retry", "idle", "--max-cost", "9"]).exits(1).says("`lanes retry boss --max-cost");
    home.ok(&["retry", "boss", "--max-cost", "9"]);
    home.run(&["wait", "boss", "idle", "spender"]).exits(0);
    let heard = prompts(&home, "boss");
    assert!(heard.len() == 2 && !heard[1].contains("over_budget"), "{heard:?}");
}

#[test]
fn an_agent_cannot_get_around_its_bound() {
    let agent = lanes_tests::home::BINARIES.join("scripted-agent");
    let home = home(&format!("[harness.silent]\ncommand = {}", json!([agent])));
    let tries = [
        cli(&["run", "-a", "silent", "--max-cost", "none", "say Free."]),
        cli(&["run", "-n", "kid", "say Mine."]),
        cli(&["retry", "kid", "--max-cost", "none"]),
        cli(&["harness", "resume", "scripted"]),
    ];
    delegate(&home, &["--max-cost", "1"], &tries.concat());
    let answers = ["boss has a bound on that", "change a budget", "pause or resume a harness"];
    assert_has(&said(&home, "boss", 1), &answers);
}

#[test]
fn the_daily_total_stops_what_runs_and_keeps_the_queue() {
    let mut home = notifying("lanes = 1\nmax_daily_cost = 1");
    // Its midnight is far away, whenever the test runs.
    let hour = home.sh("date -u +%H").parse::<i32>().unwrap();
    home.env.insert("TZ".into(), format!("NOON{}", hour - 12).into());
    home.start("a", &format!("gate go; {RUNAWAY}"));
    home.start("b", WORK);
    home.open_gate("go");
    assert_eq!(home.outcomes("a"), ["failed/over_budget"]);
    assert_eq!(events(&home, 1)[0]["summary"], "the day's budget is spent");
    home.ok(&["restart"]);
    let b = home.show("b");
    assert!(b["waiting_for"] == "budget" && b["wait_end_time"].is_string(), "{b:#}");
    home.ok(&["run", "-a", "shell", "true"]);
    configure(&home, "max_daily_cost = 5");
    let said = home.ok(&["retry", "--failed"]);
    assert_eq!(Vec::from_iter(said.lines().map(|line| &line[..2])), ["b:", "a:"], "{said}");
    home.run(&["wait", "a", "b"]).exits(0);
}

#[test]
fn a_bound_that_cannot_be_measured_is_refused() {
    let home = Home::new();
    let configured = |config: &str, harness: &str| {
        let setup =
            Setup { config: config.into(), harness_config: harness.into(), ..Setup::default() };
        home.configure(&setup);
    };
    home.run(&["run", "--max-cost", "5", WORK]).exits(1).says("scripted does not report its cost");
    home.run(&["run", "-a", "shell", "--max-tokens", "2M", "true"]).exits(1);
    home.run(&["run", "--max-cost", "0", WORK]).exits(2).says("or `none`");
    for key in ["max_tokens", "max_daily_tokens"] {
        configured(&format!("{key} = 100"), "");
        home.run(&["run", WORK]).exits(1).says(&format!("`{key}` cannot be kept"));
        home.ok(&["run", "-a", "shell", "true"]);
        home.ok(&["run", "--max-tokens", "none", WORK]);
        configured(&format!("{key} = 100"), "max_tokens = 'none'");
        home.ok(&["run", WORK]);
    }
}

#[test]
fn a_task_says_once_that_the_daily_cost_does_not_count_its_model() {
    let home = home("max_daily_cost = 1");
    home.ok(&["run", "-n", "priced", &format!("call; {}", counting(300))]);
    let free = format!("usage 1 9 cost=0; {}", counting(300));
    home.ok(&["run", "-n", "free", &free]);
    home.ok(&["send", "free", &free]);
    let notes = |task| home.ok(&["show", task]).matches("`max_daily_cost` does not count").count();
    assert_eq!([notes("priced"), notes("free")], [0, 1]);
}
