//! Leaving the cgroup of the terminal whose command started the scheduler, which would share its fate.

use std::process::{Command, Stdio};

use lane_shared::scope::Origin;
use lanes_setup::home::Home;

/// Leaves a process that sleeps until the scheduler has gone, and then each lane that it left.
const STAY_BEHIND: &str = r#"command -v flock || exit
(flock --shared 0 < "$1"; for lock in "$2"/*/lock; do flock --shared 0 < "$lock"; done) &"#;

/// Call it with the scheduler's lock held.
pub fn leave(home: &Home) {
    let Some(origin) = Origin::find() else { return };
    // Without lingering, the manager stops all its scopes once the user's last session is empty.
    if origin.is_login_session() && !stay_behind(home) {
        return;
    }
    if let Err(error) = origin.move_scheduler() {
        tracing::warn!(error = format!("{error:#}"), "the scheduler has no scope of its own");
    }
}

fn stay_behind(home: &Home) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", STAY_BEHIND, "lanes-keeper"]);
    shell.arg(home.lock()).arg(home.lanes());
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}
