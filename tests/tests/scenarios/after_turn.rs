//! What goes on in a lane when its turn has ended.

use lanes_tests::home::{Home, Setup};

fn one_lane(timeouts: &str) -> Home {
    Home::with(Setup {
        lanes: Some(1),
        config: format!("[timeouts]\n{timeouts}"),
        ..Setup::default()
    })
}

#[test]
fn text_and_an_approval_after_the_turn_are_kept_and_can_be_answered() {
    let home = Home::new();
    home.ok(&[
        "run",
        "-n",
        "a",
        "say done; end; gate later; tool more; say afterthought; ask more; note answered",
    ]);
    home.open_gate("later");
    let id = home.until_approval("a");
    assert_eq!(home.states("a"), ["completed"]);
    home.ok(&["approve", "a", &id]);
    home.until_noted("answered");
    assert!(home.ok(&["log", "a"]).contains("afterthought"));
    assert_eq!(home.ok(&["result", "a"]), "done");
}

#[test]
fn an_agent_that_goes_on_keeps_its_place_until_it_is_interrupted() {
    let home = one_lane("");
    home.ok(&["run", "-n", "a", "say done; end; tool more; hang"]);
    home.until_task("a", "after_turn", |task| task["lane_state"] == "after_turn");
    home.start("b", "say b");
    assert_eq!(home.states("b"), ["queued/lane"]);
    home.ok(&["interrupt", "a"]);
    assert_eq!(home.outcomes("b"), ["completed"]);
    assert_eq!(home.states("a"), ["completed"]);
}

#[test]
fn an_agent_that_goes_on_is_under_the_watchdog() {
    let home = Home::with_timeouts("tool = '300ms'");
    home.ok(&["run", "-n", "a", "say done; end; tool more; hang"]);
    let task = home.until_task("a", "no lane", |task| task["lane"] == 0);
    assert!(task["notes"].to_string().contains("was silent"), "{task:#}");
}

#[test]
fn trailing_text_belongs_to_the_turn_and_holds_nothing() {
    let home = one_lane("");
    home.ok(&["run", "-n", "a", "say one; end; say ' two'"]);
    home.until("the trailing text", || home.ok(&["result", "a"]) == "one two");
    assert_eq!(home.show("a")["lane_state"], "warm");
}

#[test]
fn a_lane_with_a_background_process_outlasts_warm_and_gives_way_last() {
    let config = "[timeouts]\nbackground = '1h'".into();
    let home = Home::with(Setup { lanes: Some(2), config, ..Setup::default() });
    home.ok(&["run", "-n", "server", "--timeout", "warm=1ms", "tool t; spawn setsid; tool-end t"]);
    home.ok(&["run", "-n", "plain", "say one"]);
    home.ok(&["run", "-n", "third", "say two"]);
    assert_eq!(home.show("server")["lane_state"], "background");
    assert_eq!(home.show("plain")["lane"], 0);
}

#[test]
fn a_background_process_is_ended_and_recorded_once_another_has_waited() {
    let home = one_lane("background = '200ms'");
    home.ok(&["run", "-n", "server", "tool t; spawn setsid; tool-end t"]);
    let server = home.survivors();
    home.ok(&["run", "say next"]);
    assert!(server.len() == 2 && !server.iter().any(|&pid| home.is_alive(pid)));
    assert!(home.show("server")["notes"].to_string().contains("background"));
}
