//! What turns, tasks, trees and days used.

use lanes_tests::collector::Collector;
use serde_json::json;

use super::*;
use crate::children::{assert_has, delegate, spawn};

#[test]
fn each_turn_has_its_own_figures_across_reloads_and_what_is_unknown_is_null() {
    let home = home("");
    home.ok(&["run", "-n", "t", &format!("call; call; call; {}", counting(300))]);
    home.ok(&["send", "t", &format!("call; {}", counting(100))]);
    home.ok(&["close", "t"]);
    home.ok(&["send", "t", "call; call; say Done."]);
    let figures =
        |usage: &Value| json!([usage["input_tokens"], usage["cached_read_tokens"], usage["cost"]]);
    let task = home.show("t");
    let own: Vec<_> =
        task["turns"].as_array().unwrap().iter().map(|it| figures(&it["usage"])).collect();
    assert_eq!(json!(own), json!([[300, 7, 0.75], [100, 7, 0.25], [null, null, 0.5]]));
    assert_eq!(figures(&home.json(&["result", "t", "--turn", "2"])["usage"]), own[1]);
    assert_eq!(figures(&task["usage"]), json!([400, 14, 1.5]));
    assert_has(&home.ok(&["show", "t"]), &["$1.50; tokens: 400 in, 40 out, 14 cached"]);
    let silent = home.json(&["run", "say Nothing to tell."]);
    assert_eq!(silent["turn"]["usage"].get("cost"), Some(&Value::Null));
}

#[test]
fn totals_cover_trees_harnesses_projects_and_days_and_outlive_their_tasks() {
    let home = home("");
    assert_has(&home.ok(&["usage"]), &["No agent has run"]);
    delegate(
        &home,
        &[],
        &format!("{} call; say Sent.", spawn("kid", &format!("call; {}", counting(100)))),
    );
    home.run(&["wait", "boss"]).exits(0);
    home.ok(&["run", "-n", "silent", "-C", "../user", "say Nothing to tell."]);
    home.ok(&["run", "-a", "shell", "true"]);
    let boss = home.show("boss");
    assert_eq!([&boss["usage"]["cost"], &boss["tree_usage"]["cost"]], [0.5, 0.75]);

    let rows = |flags: &[&str]| {
        let report = home.json(&[&["usage"], flags].concat());
        let row = |it: &Value| {
            json!([it["name"], it["turns"], it["usage"]["cost"], it["turns_without_cost"]])
        };
        Value::from_iter(report["rows"].as_array().unwrap().iter().map(row))
    };
    assert_eq!(
        rows(&[]),
        json!([["kid", 1, 0.25, 0], ["boss", 2, 0.5, 0], ["silent", 1, null, 1]])
    );
    assert_eq!(rows(&["--by", "harness", "--since", "1h"]), json!([["scripted", 4, 0.75, 1]]));
    assert_eq!(rows(&["--by", "project"])[0], json!([home.project, 3, 0.75, 0]));
    assert!(rows(&["--by", "day"])[0][0].as_str().unwrap().starts_with("20"));
    home.ok(&["rm", "boss"]);
    home.ok(&["restart"]);
    assert_has(&home.ok(&["usage"]), &["(removed)", "$0.75+", "No cost reported for 1 turn."]);
    assert_eq!(home.json(&["status"])["usage_today"]["cost"], 0.75);
}

#[test]
fn the_metrics_carry_tokens_cost_and_pauses() {
    let collector = Collector::start().unwrap();
    let mut home = home("");
    home.env.insert("OTEL_EXPORTER_OTLP_ENDPOINT".into(), collector.endpoint.clone().into());
    home.env.insert("OTEL_METRIC_EXPORT_INTERVAL".into(), "50".into());
    home.ok(&["run", &format!("repeat times=8 call; {}", counting(300))]);
    home.ok(&["harness", "pause", "scripted"]);
    let expected = [
        ("lanes.tokens", &["scripted", "input"][..], 300),
        ("lanes.tokens", &[], 337),
        ("lanes.cost", &["scripted"], 2),
        ("lanes.pauses", &[], 1),
    ];
    for (name, values, value) in expected {
        home.until(name, || collector.metric(name, values) == Some(value));
    }
}

#[test]
fn a_quota_that_the_harness_reports_is_shown_as_text() {
    let home = home("");
    let meter = json!({"meterId": "five_hour\u{1b}[2J", "usedPercent": 80, "resetsAt": "2999-01-02T03:00:00Z"});
    let params = json!({"pools": [{"poolId": "plan", "meters": [meter]}]});
    let frame = json!({"jsonrpc": "2.0", "method": "quota/status_update", "params": params});
    home.ok(&["run", &format!("stdout '{frame}\\n'; say Done.")]);
    home.ok(&["restart"]);
    for shown in [home.ok(&["status"]), home.ok(&["harness", "ls", "scripted"])] {
        assert_has(&shown, &["scripted's quota", "five_hour", "80% used (resets Jan "]);
        assert!(!shown.contains('\u{1b}'));
    }
}
