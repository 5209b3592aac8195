//! A harness that is paused, and the turns that go on afterwards.

use lanes_tests::agent::Refusal;
use lanes_tests::home::{Home, Setup};
use serde_json::json;

use super::*;
use crate::children::{assert_has, delegate, prompts, spawn};
use crate::notify::events;

const QUICK: &str = "[timeouts]\nbackoff = '20ms'";

fn time(turn: &Value, key: &str) -> SystemTime {
    humantime::parse_rfc3339(turn[key].as_str().unwrap()).unwrap()
}

#[test]
fn a_queue_waits_for_the_reset_through_a_crash_and_other_harnesses_have_its_lane() {
    let home = notifying("lanes = 1");
    home.ok(&["harness", "pause", "scripted"]);
    let tasks = ["a", "b", "c"];
    for task in tasks {
        home.start(task, &format!("{WORK} # {task}"));
        home.queue(task, &format!("say Later. # {task}"));
    }
    home.ok(&["run", "-d", "-n", "last", "--after", "a", "say Last."]);
    refuse(&home, for_hours());
    home.ok(&["harness", "resume", "scripted"]);
    let a = home.until_task("a", "its continuation", |task| task["turn"] == 3);
    assert_eq!(home.states("a"), ["failed/rate_limited", "queued/limit", "queued/limit"]);
    assert_eq!(
        json!([a["settled"], a["attention"], a["turns"][2]["kind"]]),
        json!([false, null, "continuation"])
    );
    assert_eq!(a["wait_end_time"], a["turns"][0]["reset_time"]);
    assert_eq!(home.ok(&["run", "-q", "-a", "shell", "echo meanwhile"]), "meanwhile");

    home.kill(home.scheduler_pid());
    assert_eq!(until_paused(&home, "c")["wait_end_time"], a["wait_end_time"]);
    for shown in [home.ok(&["status"]), home.ok(&["harness", "ls"]), home.ok(&["ls"])] {
        assert_has(&shown, &["scripted is at a usage limit until "]);
    }
    assert_eq!(home.ledger().prompts().len(), 1);
    let told = &events(&home, 1)[0];
    assert_eq!(
        [&told["event"], &told["pause"]["reset_time"]],
        [&json!("harness_paused"), &a["wait_end_time"]]
    );

    lift(&home);
    home.run(&["wait", "a", "b", "c", "last"]).exits(0);
    let heard = prompts(&home, "a");
    assert!(
        heard.len() == 3 && heard[1].starts_with("[Lanes]") && !heard[1].contains(WORK),
        "{heard:?}"
    );
    assert_eq!(home.outcomes("b"), ["completed"; 2]);
    assert_eq!(home.json(&["status"])["pauses"], json!([]));
}

#[test]
fn run_follows_its_turn_past_the_reset_with_its_own_environment() {
    let home = home(QUICK);
    home.agent_flags(&["--on-prose", "call; print env FLAVOUR"]);
    let script = "error code=-32003 'Usage limit reached; try again in 2s'";
    let output = home.run_with("FLAVOUR=mint", &["run", "-q", "-n", "t", script]);
    assert_eq!(output.exits(0).says("Turn 2 continues it").stdout.trim(), "mint");
    assert!(time(&home.turn("t", 2), "start_time") >= time(&home.turn("t", 1), "reset_time"));
}

#[test]
fn with_no_reset_one_turn_tries_at_a_time_and_no_time_is_made_up() {
    let home = home(QUICK);
    refuse(&home, Some(Refusal::Limit(None)));
    home.start("a", WORK);
    until_paused(&home, "a");
    home.start("b", WORK);
    home.start("c", WORK);
    home.until("more tries", || home.ledger().prompts().len() > 5);
    assert_eq!(home.json(&["status"])["pauses"][0]["reset_time"], json!(null));
    refuse(&home, None);
    home.run(&["wait", "a", "b", "c"]).exits(0);
    let turns = ["a", "b", "c"].map(|task| home.show(task)["turns"].as_array().unwrap().clone());
    let mut tries = turns.concat();
    tries.retain(|turn| turn["cause"] == "rate_limited");
    tries.sort_by_key(|turn| time(turn, "start_time"));
    assert!(tries.iter().all(|turn| turn["reset_time"].is_null()));
    assert!(tries.is_sorted_by(|one, next| time(one, "end_time") < time(next, "start_time")));
}

#[test]
fn the_others_follow_as_soon_as_the_model_answers_the_one_that_tries() {
    let home = home("");
    home.agent_flags(&["--on-prose", "note trying; gate answer; call; tool long; hang"]);
    refuse(&home, for_hours());
    home.start("a", WORK);
    until_paused(&home, "a");
    home.start("b", WORK);
    lift(&home);
    home.until_noted("trying");
    assert_has(&home.ok(&["show", "b"]), &["one turn tries before the others follow"]);
    home.open_gate("answer");
    home.run(&["wait", "b"]).exits(0);
    assert_eq!(home.show("a")["state"], "running");
}

#[test]
fn an_outage_is_continued_five_times_and_then_needs_a_person() {
    let home = home(QUICK);
    refuse(&home, Some(Refusal::Outage));
    home.run(&["run", "-n", "t", WORK]).exits(1).says("`lanes retry t`");
    assert_eq!(home.states("t"), ["failed/provider_unavailable"; 6]);
    assert_eq!(home.show("t")["attention"], "failed");
}

#[test]
fn no_other_failure_is_continued() {
    let home = home(QUICK);
    home.run(&["run", "-n", "t", "error 'HTTP 400: more than 500 tokens'"]).exits(1);
    home.run(&["run", "-n", "sh", "-a", "shell", "echo HTTP 429: rate limit; exit 1"]).exits(1);
    assert_eq!([home.states("t"), home.states("sh")], [["failed/agent_error"]; 2]);
    assert_eq!(home.json(&["status"])["pauses"], json!([]));
}

#[test]
fn on_limit_fail_neither_pauses_nor_waits() {
    let home = home("on_limit = 'fail'");
    refuse(&home, for_hours());
    home.run(&["run", "-n", "a", WORK]).exits(1);
    assert_eq!(home.json(&["status"])["pauses"], json!([]));
    home.ok(&["run", "-d", "-n", "patient", "--on-limit", "wait", WORK]);
    until_paused(&home, "patient");
    home.run(&["run", "-n", "b", WORK]).exits(1);
    assert_eq!([home.states("a"), home.states("b")], [["failed/rate_limited"]; 2]);
}

#[test]
fn a_limit_on_one_login_leaves_another_alone() {
    let home = home("");
    refuse(&home, for_hours());
    home.run_with("MY_API_KEY=one", &["run", "-d", "-n", "a", WORK]).exits(0);
    until_paused(&home, "a");
    refuse(&home, None);
    home.run_with("MY_API_KEY=one OTHER=1", &["run", "-d", "-n", "same", WORK]).exits(0);
    home.run_with("MY_API_KEY=two", &["run", "-n", "other", WORK]).exits(0);
    assert_eq!(home.states("same"), ["queued/limit"]);
    home.run_with("MY_API_KEY=two", &["retry", "a"]).exits(0);
    home.run(&["wait", "a"]).exits(0);
}

#[test]
fn interrupt_cancel_and_an_urgent_turn_call_the_continuation_off() {
    let home = home("");
    home.agent_flags(&["--on-prose", "say Continued."]);
    let tasks = ["stopped", "dropped", "one", "urgent"];
    for task in tasks {
        home.start(task, &format!("note {task}; gate go; call"));
        home.queue(task, "say Later.");
        home.until_noted(task);
    }
    refuse(&home, for_hours());
    home.open_gate("go");
    tasks.iter().for_each(|task| drop(until_paused(&home, task)));
    assert_has(&home.ok(&["interrupt", "stopped"]), &["turn 3 (continuation) is cancelled"]);
    home.ok(&["cancel", "dropped"]);
    home.ok(&["cancel", "one", "--turn", "3"]);
    home.ok(&["send", "-d", "--now", "urgent", "say Instead."]);
    lift(&home);
    for task in ["stopped", "dropped", "one"] {
        home.run(&["wait", task]).exits(5);
        home.run(&["attach", task]).exits(5);
    }
    let second = ["stopped", "dropped", "one"].map(|task| home.states(task).remove(1));
    assert_eq!(second, ["queued/held", "cancelled/user", "queued/held"]);
    assert_eq!(
        home.outcomes("urgent"),
        ["failed/rate_limited", "completed", "cancelled/user", "completed"]
    );
    assert!(!home.ledger().prompts().iter().any(|prompt| prompt.starts_with("[Lanes]")));
}

#[test]
fn a_refused_login_pauses_the_queue_for_a_person_and_notifies_once() {
    let home = notifying("lanes = 1");
    refuse(&home, Some(Refusal::Login));
    home.start("a", &format!("gate go; {WORK}"));
    home.start("b", WORK);
    home.start("c", WORK);
    home.open_gate("go");
    home.run(&["wait", "a"]).exits(1);
    assert_has(until_paused(&home, "b")["waiting_detail"].as_str().unwrap(), &["needs a login"]);
    home.ok(&["retry", "a"]);
    assert_eq!(home.outcomes("a"), ["failed/auth_required"; 2]);
    assert_eq!([home.states("b"), home.states("c")], [["queued/limit"]; 2]);
    refuse(&home, None);
    home.ok(&["retry", "a"]);
    home.run(&["wait", "a", "b", "c"]).exits(0);
    let told = events(&home, 6);
    assert_eq!(told.iter().filter(|event| event["event"] == "harness_paused").count(), 1);
}

#[test]
fn a_check_and_a_digest_go_by_how_the_continuation_ends() {
    let home = home("");
    home.agent_flags(&["--on-prose", "call; append done x; say Finished."]);
    refuse(&home, for_hours());
    delegate(&home, &["--check", "test -s done"], &spawn("kid", "call"));
    until_paused(&home, "kid");
    assert_eq!(home.show("boss")["state"], "waiting_for_children");
    lift(&home);
    home.run(&["wait", "boss"]).exits(0);
    assert_has(&prompts(&home, "boss")[1], &["kid: completed", "Finished."]);
    assert_eq!(home.show("boss")["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_repair_that_meets_a_limit_still_lands_and_holds_no_other_landing_up() {
    let home = home("");
    home.sh("echo start > shared");
    home.init_git();
    home.agent_flags(&["--on-prose", "call; sh 'echo both > shared'"]);
    for (task, command) in [("a", "echo a > shared"), ("b", "echo b > shared"), ("c", "echo c > c")]
    {
        home.ok(&["run", "--worktree", "-n", task, &format!("sh '{command}'")]);
    }
    home.ok(&["land", "a"]);
    refuse(&home, for_hours());
    home.ok(&["land", "-d", "b"]);
    until_paused(&home, "b");
    home.ok(&["land", "c"]);
    lift(&home);
    home.run(&["wait", "b"]).exits(0);
    assert_eq!(home.sh("cat shared c"), "both\nc");
}

#[test]
fn undo_and_handoff_take_a_turn_and_its_continuation_for_one() {
    let home = home("");
    home.init_git();
    home.agent_flags(&["--on-prose", "append second x; say Finished."]);
    refuse(&home, for_hours());
    home.start("t", "append first x; call");
    until_paused(&home, "t");
    lift(&home);
    home.run(&["wait", "t"]).exits(0);
    assert_eq!(home.sh("ls"), "first\nsecond");
    home.ok(&["undo", "t"]);
    assert_eq!(home.sh("ls"), "");
    home.ok(&["handoff", "t", "-n", "next"]);
    let context = prompts(&home, "next").remove(0);
    assert!(
        context.contains("append first")
            && !context.contains("[Lanes]")
            && !context.contains("as failed"),
        "{context}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_paused_scheduler_has_no_lane_and_one_timer_which_follows_the_wall_clock() {
    let home = Home::with(Setup::default());
    home.ok(&["run", "-n", "warm", "say Done."]);
    refuse(&home, for_hours());
    home.start("t", WORK);
    until_paused(&home, "t");
    home.until("the lanes to end", || home.json(&["status"])["lanes"] == json!([]));
    let timers = format!("grep -hs -A3 '^clockid' /proc/{}/fdinfo/* || true", home.scheduler_pid());
    let timer = home.until_some("the timer", || Some(home.sh(&timers)).filter(|it| !it.is_empty()));
    // `CLOCK_REALTIME`, at an absolute time, five hours from now.
    assert_has(&timer, &["clockid: 0", "settime flags: 01", "it_value: (17"]);
}
