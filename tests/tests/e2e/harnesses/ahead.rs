//! Tasks that wait for a checkout, whose adapters start meanwhile.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::Value;

use super::UNATTENDED;

/// No lane is opened ahead on a machine that other work has left short of room.
pub const ROOMY: &str = "min_free_memory = 'none'\nmin_free_disk = 'none'";

pub fn in_checkout(harness: Harness) -> Rig {
    let rig = Rig::new(harness);
    rig.write_config(ROOMY);
    rig.init_git();
    rig
}

/// Has another task take the checkout, until what this gives is called.
pub fn hold_checkout(rig: &Rig) -> impl FnOnce() {
    let held = rig.file(".git/held");
    let wait = format!("touch {held:?}; while [ -e {held:?} ]; do sleep 0.05; done");
    let run = ["run", "-d", "-a", rig.harness.name(), &format!("script: sh '{wait}'")];
    rig.ok(&[&run, UNATTENDED].concat());
    rig.until("the checkout to be held", || held.exists());
    || fs::remove_file(held).unwrap()
}

/// Runs `lanes ARGS`, and gives the lane that is opened ahead for the task `b`.
pub fn queue(rig: &Rig, args: &[&str]) -> Value {
    rig.ok(args);
    let mut task = rig.until_task("b", "a lane", |task| task["lane_state"] == "warm");
    assert_eq!(task["state"], "queued");
    task["lane"].take()
}
