//! The `notify` command.

use std::fs;

use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

fn notifying(script: &str) -> Home {
    let config = "notify = ['notifier', '$HOME; x']".into();
    let home = Home::with(Setup { config, ..Setup::default() });
    home.stand_in("notifier", script);
    home
}

/// The lines of a file in the scratch `HOME`, once it has `count` of them.
#[track_caller]
fn lines(home: &Home, name: &str, count: usize) -> Vec<String> {
    home.until_some(&format!("{count} lines in {name}"), || {
        let text = fs::read_to_string(home.root().join("user").join(name)).ok()?;
        (text.matches('\n').count() >= count).then(|| text.lines().map(Into::into).collect())
    })
}

#[track_caller]
pub fn events(home: &Home, count: usize) -> Vec<Value> {
    lines(home, "events", count).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_command_hears_of_approvals_endings_and_holds_in_order() {
    let home = notifying("echo \"$1\" > $HOME/argument; cat >> $HOME/events");
    home.start("t", "ask deploy title='rm -r build'; error Broken");
    let asked = &events(&home, 1)[0];
    assert_eq!(asked["approval"]["tool"]["title"], "rm -r build");
    home.ok(&["send", "-d", "t", "say Later."]);
    home.ok(&["approve", "t", asked["approval"]["id"].as_str().unwrap()]);
    home.until_state("t", "failed");
    home.ok(&["run", "-d", "-n", "next", "--after", "t", "say Never."]);

    let events = events(&home, 3);
    let told: Vec<_> = events.iter().map(|event| [&event["event"], &event["summary"]]).collect();
    let expected = json!([
        ["approval_needed", "t waits for your approval"],
        ["turn_ended", "t: turn 1 failed (agent_error), 1 held"],
        ["turns_held", "next is held until you resume it"],
    ]);
    assert_eq!(json!(told), expected);
    assert!(events[1]["turn"]["message"].to_string().contains("Broken"));
    assert_eq!(lines(&home, "argument", 1), ["$HOME; x"]);
}

#[test]
fn the_turns_that_a_shutdown_ends_are_announced() {
    let home = notifying("cat >> $HOME/events");
    home.start("t", "hang");
    home.until_state("t", "running");
    home.ok(&["shutdown"]);
    assert_eq!(events(&home, 1)[0]["turn"]["cause"], "scheduler_stopped");
}

#[test]
fn a_command_that_hangs_delays_no_turn_and_is_ended_with_its_children() {
    let home = notifying("sleep 600 & echo $$ $! >> $HOME/pids; wait");
    for _ in 0..3 {
        home.ok(&["run", "say Done."]);
    }
    let is_gone = |pids: &str| {
        let (command, child) = pids.split_once(' ').unwrap();
        let listed = home.sh(&format!("ps -o pid= -p {command} || true"));
        listed.is_empty() && !home.is_alive(child.parse().unwrap())
    };
    // The second starts when the first has run out of time, and a restart cuts it short.
    let pids = lines(&home, "pids", 2);
    home.until("the first command to be gone", || is_gone(&pids[0]));
    home.ok(&["restart"]);
    home.until("the second command to be gone", || is_gone(&pids[1]));
    assert!(home.account().contains("dropped any events behind it"));
}

#[test]
fn a_command_that_fails_or_is_missing_is_logged() {
    let home = notifying("echo no display >&2; exit 3");
    home.ok(&["run", "say Done."]);
    home.until("the failure in the log", || home.account().contains("3: no display"));
    fs::remove_file(home.bin.join("notifier")).unwrap();
    home.ok(&["run", "say Done."]);
    home.until("the absence in the log", || home.account().contains("cannot start `notifier`"));
}
