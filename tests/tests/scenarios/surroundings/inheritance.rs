//! An agent inherits from whoever submitted its turn, and the scheduler from nobody.

use std::os::unix::fs::MetadataExt;

use lanes_tests::home::{Home, Running};

use super::paths_below;

#[test]
fn each_turn_has_its_submitters_umask() {
    let home = Home::new();
    home.sh("umask 077; lanes ls");
    assert_eq!(home.sh("umask 027; lanes run -q -a shell -n t umask"), "0027");
    assert_eq!(home.sh("umask 002; lanes send -q t umask"), "0002");
}

#[test]
fn each_turn_has_its_submitters_limits() {
    let home = Home::new();
    home.sh("ulimit -Sn 200; lanes ls");
    let print = "'echo $(ulimit -Sn) $(ulimit -Hn) $(ulimit -St)'";
    let first = "ulimit -n 400; ulimit -Sn 300; ulimit -St 900; lanes run -q -a shell -n t";
    assert_eq!(home.sh(&format!("{first} {print}")), "300 400 900");
    let second = "ulimit -n 500; ulimit -St 800; lanes send -q t";
    assert_eq!(home.sh(&format!("{second} {print}")), "500 500 800");
}

#[test]
fn no_umask_opens_the_state_to_others() {
    let home = Home::new();
    home.sh("umask 000; lanes run -d -n t 'say one; note said; hang'; lanes send -d t 'say two'");
    home.until_noted("said");
    let mut open = paths_below(&home.paths.state);
    open.retain(|path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o002 != 0)
    });
    assert!(open.is_empty(), "anyone may write to {open:?}");
}

#[test]
fn a_lock_around_the_command_that_starts_the_scheduler_ends_with_that_command() {
    let home = Home::new();
    if !home.bin.join("flock").exists() {
        // macOS has none.
        return;
    }
    home.sh("flock f lanes run -d -n t 'note started; hang'");
    home.until_noted("started");
    home.sh("flock --nonblock f true");
}

#[test]
fn a_pipe_that_the_starting_command_had_open_is_closed() {
    let home = Home::new();
    home.sh("lanes run -d -n t hang 7>&1 | cat");
}

#[test]
fn a_signal_that_the_starting_command_ignored_reaches_an_agents_tools() {
    let home = Home::new();
    home.sh("trap '' HUP INT QUIT TERM USR1; lanes ls");
    for signal in ["HUP", "INT", "TERM", "USR1"] {
        let command = format!("sh -c 'kill -{signal} $$; echo deaf' 2>/dev/null; true");
        let printed = home.ok(&["run", "-q", "-a", "shell", &command]);
        assert!(!printed.contains("deaf"), "{signal} is ignored");
    }
}

#[test]
fn the_starting_commands_limit_on_file_size_does_not_bind_the_scheduler() {
    let home = Home::new();
    home.sh("ulimit -Sf 1000; lanes ls");
    let scheduler = home.scheduler_pid();
    home.sh("(printf 'say done # '; yes more | head -n 300000 | tr '\\n' ' ') | lanes run -q - >/dev/null");
    assert_eq!(home.scheduler_pid(), scheduler);
}

#[test]
fn eighty_runs_at_once_complete_under_a_low_limit_on_open_files() {
    let home = Home::new();
    let script = "ulimit -Sn 64; lanes ls >/dev/null
        for n in $(seq 80); do (lanes run -q -n t$n 'gate go; say done' || echo failed) & done
        echo started; wait";
    let runs = Running::start(home.program("sh").args(["-c", script]));
    runs.until_printed("started");
    home.until("all of them to be connected", || {
        let status = home.json(&["status"]);
        runs.stdout().contains("failed") || status["queued_turns"] == 76
    });
    home.open_gate("go");
    let printed = runs.finish();
    assert_eq!(printed.stdout.matches("done").count(), 80, "{printed:#?}");
}
