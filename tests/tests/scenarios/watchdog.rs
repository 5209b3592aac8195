//! Silence is never endless, and healthy work is never ended.

use std::thread::sleep;
use std::time::Duration;

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Setup, Signal};

/// Short enough to test, and long enough that a busy machine does not look like a silent agent.
const IDLE: Duration = Duration::from_secs(2);

fn short_idle() -> Home {
    Home::with_timeouts("idle = '2s'")
}

#[test]
fn a_withheld_response_times_out_and_the_text_is_kept() {
    let home = short_idle();
    let output = home
        .run(&[
            "run",
            "-n",
            "a",
            "say 'the whole answer'; on-cancel ignore; hang",
            "--timeout",
            "cancel=100ms",
        ])
        .exits(1);
    assert!(output.stdout.contains("the whole answer"));
    assert_eq!(home.states("a"), ["failed/idle_timeout"]);
    assert_eq!(home.survivors(), [0; 0]);
    home.until_task("a", "no lane", |task| task["lane"] == 0);
}

#[test]
fn keep_alives_and_stderr_are_not_progress() {
    let home = Home::with_timeouts("tool = '1s'");
    let script = "tool t title=Stuck status=in_progress; bg repeat every=20ms stderr noise; repeat every=20ms tool-update t status=in_progress";
    home.run(&["run", "-n", "a", script]).exits(1).says("\"Stuck\" was silent");
    assert_eq!(home.states("a"), ["failed/tool_timeout"]);
}

#[test]
fn an_open_tool_is_shown_with_its_age_and_silence_as_quiet() {
    let home = short_idle();
    home.start_hanging("a", "tool t title=Compile");
    let task = home.until_task("a", "quiet", |task| task["activity"] == "quiet");
    let tool = &task["turns"][0]["open_tools"][0];
    assert!(tool["title"] == "Compile" && tool["start_time"].is_string(), "{task:#}");
}

#[test]
fn a_tool_may_be_silent_for_longer_than_idle() {
    short_idle().ok(&["run", "tool t; sleep 4s; tool-end t; say done"]);
}

#[test]
fn steady_output_outlasts_idle() {
    short_idle().ok(&["run", "repeat every=50ms for=6s say ."]);
}

#[test]
fn the_hard_limit_ends_even_steady_output() {
    let home = Home::new();
    home.run(&["run", "-n", "a", "--timeout", "hard=500ms", "repeat every=20ms say ."]).exits(1);
    assert_eq!(home.states("a"), ["failed/hard_timeout"]);
}

#[test]
fn waiting_for_approval_stops_the_clocks() {
    let home = Home::with_timeouts("idle = '2s'\ntool = '2s'\nhard = '5s'");
    home.start("a", "bg ask one; ask two; join");
    home.until_task("a", "two approvals", |task| task["approvals"] == 2);
    // The wait is the fault under test.
    sleep(3 * IDLE);
    for _ in 0..2 {
        home.ok(&["approve", "a", &home.until_approval("a")]);
    }
    assert_eq!(home.outcomes("a"), ["completed"]);
}

#[test]
fn a_freeze_of_everything_past_every_limit_harms_nothing() {
    let home = Home::with_timeouts("idle = '2s'\npulse = '2s'\ntool = '2s'");
    home.start("a", "note started; repeat every=50ms until=go say .");
    home.until_noted("started");
    let everything = home.processes();
    let signal_all =
        |signal| everything.iter().filter(|process| home.signal(process.pid, signal)).count();
    assert_eq!(signal_all(Signal::SIGSTOP), 3);
    sleep(2 * IDLE);
    signal_all(Signal::SIGCONT);
    let thawed = home.show("a")["last_activity_time"].take();
    home.until_task("a", "new activity", |task| task["last_activity_time"] != thawed);
    home.open_gate("go");
    assert_eq!(home.outcomes("a"), ["completed"]);
    assert_eq!(home.ledger().count(&Event::Cancel), 0);
}

#[test]
fn a_worker_whose_pulse_stops_is_swept_and_its_neighbour_goes_on() {
    let home = Home::with_timeouts("pulse = '2s'");
    home.start_hanging("frozen", "spawn setsid deaf");
    let doomed = home.survivors();
    home.start("neighbour", "gate go; say done");
    home.signal(home.worker_pid("frozen"), Signal::SIGSTOP);
    assert_eq!(home.outcomes("frozen"), ["interrupted/lane_lost"]);
    assert!(!doomed.iter().any(|&pid| home.is_alive(pid)));
    home.open_gate("go");
    assert_eq!(home.outcomes("neighbour"), ["completed"]);
}

#[test]
fn an_agent_that_blocks_until_logged_in_times_out() {
    let harness_config = "timeouts = { startup = '300ms' }".into();
    let home = Home::with(Setup { harness_config, ..Setup::default() });
    home.agent_flags(&["--on-new", "hang"]);
    home.run(&["run", "-n", "a", "say x"]).exits(1).says("log in");
    assert_eq!(home.states("a"), ["failed/startup_timeout"]);
}
