//! Who runs when.

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Setup};
use serde_json::json;

fn with_lanes(lanes: u32) -> Home {
    Home::with(Setup { lanes: Some(lanes), ..Setup::default() })
}

fn detail(home: &Home, task: &str) -> String {
    home.show(task)["waiting_detail"].as_str().unwrap().to_owned()
}

#[test]
fn the_longest_waiting_task_goes_next_and_one_that_ends_a_turn_goes_to_the_back() {
    let home = with_lanes(1);
    home.start("a", "gate go; say a1");
    home.queue("a", "say a2");
    home.start("b", "say b1");
    home.start("c", "say c1");
    assert_eq!(home.states("a")[1], "queued/session");
    assert_eq!(home.states("b"), ["queued/lane"]);
    assert!(detail(&home, "b").contains("in use by a"));
    home.open_gate("go");
    home.ok(&["wait", "a", "b", "c"]);
    assert_eq!(home.ledger().prompts(), ["gate go; say a1", "say b1", "say c1", "say a2"]);
}

#[test]
fn a_harness_at_its_limit_does_not_hold_up_another() {
    let home = Home::with(Setup { max_concurrent: Some(0), ..Setup::default() });
    home.start_hanging("a", "");
    home.start("b", "say b");
    assert_eq!(home.states("b"), ["queued/harness"]);
    assert_eq!(home.ok(&["run", "-q", "-a", "shell", "echo beside"]), "beside");
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.outcomes("b"), ["completed"]);
}

#[test]
fn a_turn_that_waits_for_approval_keeps_its_place_and_is_named() {
    let home = with_lanes(1);
    home.start("a", "ask edit");
    let id = home.until_approval("a");
    home.start("b", "say b");
    assert!(detail(&home, "b").contains(&format!("lanes approve a {id}")));
    home.ok(&["approve", "a", &id]);
    assert_eq!(home.outcomes("b"), ["completed"]);
}

#[test]
fn a_warm_lane_is_reused_and_the_longest_idle_gives_way() {
    let home = with_lanes(2);
    for task in ["a", "b"] {
        home.ok(&["run", "-n", task, "say one"]);
    }
    let worker = home.worker_pid("a");
    home.ok(&["send", "a", "say two"]);
    home.ok(&["run", "-n", "c", "say three"]);
    assert_eq!((home.worker_pid("a"), &home.show("b")["lane"]), (worker, &json!(0)));
    assert_eq!(home.ledger().count(&Event::Load), 0);
}

#[test]
fn a_warm_lane_ends_by_itself() {
    let home = Home::with_timeouts("warm = '100ms'");
    home.ok(&["run", "-n", "a", "say one"]);
    home.until_task("a", "no lane", |task| task["lane"] == 0);
    assert_eq!(home.survivors(), [0; 0]);
}

#[test]
fn a_lane_that_cannot_reload_stays_until_its_task_is_closed() {
    let home = with_lanes(1);
    home.agent_flags(&["--no-load"]);
    home.start_hanging("a", "say one; tool t; spawn setsid");
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.survivors().len(), 1, "the adapter alone is left");
    home.ok(&["send", "a", "say two"]);
    home.start("b", "say b");
    assert!(detail(&home, "b").contains("lanes close a"));
    home.ok(&["close", "a"]);
    assert_eq!(home.outcomes("b"), ["completed"]);
}

#[test]
fn a_request_id_is_safe_to_repeat_even_with_a_full_queue() {
    let home = Home::new();
    home.start_hanging("a", "");
    let first = ["send", "-d", "a", "--request-id", "r1", "say once"];
    home.ok(&first);
    (1..20).for_each(|n| home.queue("a", &format!("say {n}")));
    home.run(&["send", "-d", "a", "say more"]).exits(1).says("20 queued turns");
    let again = home.json(&first);
    assert_eq!((&again["turn"]["seq"], &again["repeated"]), (&json!(2), &json!(true)));
    home.run(&["send", "-d", "a", "--request-id", "r1", "say other"])
        .exits(1)
        .says("other content");
    assert_eq!(home.states("a").len(), 21);
}

#[test]
fn a_queued_turn_expires_only_with_a_ttl() {
    let home = with_lanes(1);
    home.start_hanging("a", "");
    home.start("patient", "say b");
    home.run(&["run", "-n", "hasty", "--ttl", "50ms", "say c"]).exits(5);
    assert_eq!(home.states("hasty"), ["cancelled/expired"]);
    assert_eq!(home.states("patient"), ["queued/lane"]);
}

#[test]
fn turns_behind_a_failure_are_held_and_a_new_send_runs_ahead() {
    let home = Home::new();
    home.start("a", "gate go; error broken");
    home.queue("a", "say two");
    home.queue("a", "say three");
    home.open_gate("go");
    assert_eq!(home.outcomes("a"), ["failed/agent_error", "queued/held", "queued/held"]);
    home.ok(&["send", "a", "say four"]);
    home.ok(&["cancel", "a", "--turn", "2"]);
    home.ok(&["resume", "a"]);
    assert_eq!(
        home.outcomes("a"),
        ["failed/agent_error", "cancelled/user", "completed", "completed"]
    );
    assert_eq!(home.ledger().prompts()[1..], ["say four", "say three"]);
}

#[test]
fn send_now_runs_next_and_the_rest_follow_in_order() {
    let home = Home::new();
    home.start_hanging("a", "say one");
    home.queue("a", "say two");
    home.queue("a", "say three");
    home.ok(&["send", "--now", "a", "say urgent"]);
    assert_eq!(home.outcomes("a"), ["interrupted/user", "completed", "completed", "completed"]);
    assert_eq!(home.ledger().prompts()[1..], ["say urgent", "say two", "say three"]);
}

#[test]
fn a_higher_cap_in_the_config_takes_effect_at_the_next_submit() {
    let home = with_lanes(1);
    home.start_hanging("a", "");
    home.start("b", "say b");
    home.configure(&Setup { lanes: Some(3), ..Setup::default() });
    home.ok(&["run", "say c"]);
    assert_eq!(home.outcomes("b"), ["completed"]);
}

#[test]
fn what_the_scheduler_refuses_is_named_and_not_stored() {
    let home = Home::new();
    home.run(&["run", "-a", "nobody", "say x"]).exits(4).says("no harness `nobody`");
    home.run(&["run", "-a", "pi", "say x"]).exits(1).says("npm install");
    home.run(&["run", "-n", "a; b", "say x"]).exits(1).says("name");
    home.run(&["run", "-a", "shell", "--approve", "ask", "true"])
        .exits(1)
        .says("no mode in which it asks");
    home.configure(&Setup { config: "lames = 2".into(), ..Setup::default() });
    home.run(&["run", "say x"]).exits(1).says("unknown field `lames`");
    assert_eq!(home.json(&["ls"]), json!([]));
}
