//! The suite on Claude, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::{ENDLESS, UNATTENDED};

suite!(Claude, ignore);

#[test]
#[ignore]
fn with_no_login_it_says_how_and_the_next_turn_works() {
    super::turns::with_no_login_it_says_how_and_the_next_turn_works(Harness::Claude, "none", "");
}

#[test]
#[ignore]
fn work_after_the_turn_shows_and_can_be_interrupted() {
    let rig = Rig::new(Harness::Claude);
    let gate = rig.file("go");
    let job = json!({"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": true});
    rig.model.on_prose(move |request| {
        // Claude tells the model that the job has ended; the calls so far are passed over.
        let done = "sh true; ".repeat(request.tool_results().len());
        Some(match gate.exists() {
            true => format!("{done}{ENDLESS}"),
            false => format!("tool Bash '{job}'; say Started."),
        })
    });
    rig.ok(&[&["run", "-n", "a"], UNATTENDED, &["Start a job."]].concat());

    fs::write(rig.file("go"), "").unwrap();
    rig.until("a tool call after the turn", || rig.file("started").exists());
    rig.until_task("a", "work after the turn", |task| task["lane_state"] == "after_turn");

    rig.ok(&["interrupt", "a"]);
    rig.until("that work to end", || rig.agent_processes().is_empty());
    assert_eq!(rig.ends("a", "completed")["final_message"], "Started.");
}
