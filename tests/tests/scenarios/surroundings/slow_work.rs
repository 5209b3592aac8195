//! Work that takes long or hangs stalls nothing else, and can be cut short at any point.

use std::fs;

use lanes_tests::home::{Home, Running};

use crate::children::{delegate, prompts, spawn};

/// Says that it is stuck, and then is, until [`release`].
const STICK: &str = "touch $HOME/stuck; while test -e $HOME/stuck; do sleep 0.05; done";

fn until_stuck(home: &Home) {
    home.until("git to be stuck", || home.root().join("user/stuck").exists());
}

/// Lets what is stuck go on, and nothing stick again.
fn release(home: &Home) {
    home.sh("git config filter.slow.smudge cat; git config filter.slow.clean cat; rm $HOME/stuck");
}

/// A repository in which one of the two filters of a file sticks.
fn with_a_stuck_filter(filter: &str) -> Home {
    let home = Home::new();
    home.sh("echo '*.large filter=slow' > .gitattributes; echo text > a.large");
    home.init_git();
    home.sh(&format!("git config filter.slow.{filter} '{STICK}; cat'"));
    home
}

/// With a `run --worktree` whose checkout is half made.
fn making_a_worktree() -> (Home, Running) {
    let home = with_a_stuck_filter("smudge");
    let run = home.spawn(&["run", "-d", "-n", "w", "--worktree", "sh 'cat a.large'"]);
    until_stuck(&home);
    (home, run)
}

/// An acknowledged task has its whole worktree, and after a plain `rm` the repository is as before.
#[track_caller]
fn nothing_is_left_behind(home: &Home, is_acknowledged: bool) {
    let waited = home.run(&["wait", "w"]);
    if is_acknowledged {
        waited.exits(0);
        assert_eq!(home.ok(&["result", "w"]), "text");
    }
    if home.run(&["show", "w"]).code == 0 {
        home.ok(&["rm", "w"]);
    }
    home.until("the worktrees and branches to be gone", || {
        let folders = fs::read_dir(home.paths.worktrees()).into_iter().flatten();
        folders.count() == 0
            && home.sh("git worktree list").lines().count() == 1
            && home.sh("git branch") == "* main"
    });
}

#[test]
fn a_restart_during_a_worktree_leaves_nothing_that_rm_cannot_remove() {
    let (home, run) = making_a_worktree();
    home.ok(&["restart"]);
    release(&home);
    run.finish().exits(0);
    nothing_is_left_behind(&home, true);
}

#[test]
fn a_kill_during_a_worktree_leaves_nothing_that_rm_cannot_remove() {
    for is_client_killed_too in [false, true] {
        let (home, run) = making_a_worktree();
        let run = (!is_client_killed_too).then_some(run);
        home.kill(home.scheduler_pid());
        release(&home);
        let is_acknowledged = run.is_some_and(|run| run.finish().code == 0);
        nothing_is_left_behind(&home, is_acknowledged);
    }
}

#[test]
fn a_shutdown_during_a_worktree_is_final_and_leaves_nothing_that_rm_cannot_remove() {
    let (home, run) = making_a_worktree();
    home.ok(&["shutdown"]);
    release(&home);
    let is_acknowledged = run.finish().code == 0;
    home.until("every process to end", || home.processes().is_empty());
    assert_eq!(home.ledger().prompts(), [""; 0], "a new scheduler was started");
    nothing_is_left_behind(&home, is_acknowledged);
}

#[test]
fn a_stuck_worktree_blocks_no_other_repositorys() {
    let (home, run) = making_a_worktree();
    let author = "-c user.name=Test -c user.email=test@example.invalid";
    home.sh(&format!("git init -q ../other; git -C ../other {author} commit -qm 1 --allow-empty"));
    home.ok(&["run", "-n", "free", "-C", "../other", "--worktree", "say fine"]);
    home.ok(&["rm", "free"]);
    release(&home);
    run.finish().exits(0);
}

#[test]
fn git_that_hangs_before_a_turn_stalls_nothing_and_the_turn_can_be_interrupted() {
    let home = with_a_stuck_filter("clean");
    home.sh("echo more >> a.large");
    home.start("t", "say never");
    until_stuck(&home);
    home.show("t");
    home.ok(&["run", "-C", "../user", "say fine"]);
    home.ok(&["interrupt", "t"]);
    assert_eq!(home.ledger().prompts(), ["say fine"]);
}

#[test]
fn a_config_that_hangs_does_not_stall_show() {
    let home = Home::new();
    home.ok(&["run", "-n", "t", "say one"]);
    home.sh_in(&home.paths.state, "mv config.toml real.toml; mkfifo config.toml");
    let send = home.spawn(&["send", "t", "say two"]);
    let writer = until_it_is_read(&home, "$LANES_HOME/config.toml");
    assert_eq!(home.show("t")["state"], "completed");
    drop((send, writer));
}

#[test]
fn a_childs_transcript_that_hangs_does_not_stall_show() {
    let home = Home::new();
    delegate(&home, &[], &(spawn("kid", "say fine") + "note spawned; gate go"));
    home.until_noted("spawned");
    home.ok(&["wait", "kid"]);
    let kid = home.json(&["close", "kid"]);
    let transcript = format!("$LANES_HOME/tasks/{}/turns/1/0", kid["id"].as_str().unwrap());
    home.sh(&format!("rm {transcript}; mkfifo {transcript}"));
    home.open_gate("go");
    home.until_task("boss", "its first turn", |task| task["turns"][0]["state"] == "completed");
    home.ok(&["run", "say fine"]);
    assert_eq!(prompts(&home, "boss").len(), 1, "the digest did not hang");
}

/// Returns once something has opened the FIFO, which then gets no bytes and no end.
fn until_it_is_read(home: &Home, fifo: &str) -> Running {
    let script = format!("exec 3> {fifo}; echo opened; exec sleep 600");
    let writer = Running::start(home.program("sh").args(["-c", &script]));
    writer.until_printed("opened");
    writer
}
