//! Work that is too large to wait for, or to hold in memory.

use std::fs;

use lanes_tests::home::{Home, Setup};

/// A checkout of many files, one of which passes through a filter on its way out.
fn large_checkout(filter: &str) -> Home {
    let home = Home::new();
    for file in 0..2001 {
        fs::write(home.project.join(file.to_string()), "").unwrap();
    }
    home.sh("echo 'last filter=own' > .gitattributes; echo text > last");
    home.init_git();
    home.sh(&format!("git config filter.own.smudge '{filter}'; git config filter.own.clean cat"));
    home.sh("git config filter.own.required true");
    home
}

const STICKS: &str = "touch $HOME/stuck; until test -e $HOME/free; do sleep 0.05; done; cat";

fn until_no_worktree(home: &Home) {
    home.until("the worktrees to be deleted", || {
        fs::read_dir(home.paths.worktrees()).unwrap().count() == 0
    });
    assert_eq!(home.sh("git branch; git worktree list | wc -l"), "* main\n1");
}

#[test]
fn a_task_that_is_acknowledged_before_its_worktree_is_made_outlasts_a_shutdown_and_a_kill() {
    let home = large_checkout(STICKS);
    home.ok(&["run", "-d", "-n", "w", "--worktree", "sh 'cat last'"]);
    let until_stuck = || {
        assert_eq!(home.show("w")["worktree"]["being_made"], true);
        home.until("git to be stuck", || fs::remove_file(home.root().join("user/stuck")).is_ok());
    };
    until_stuck();
    home.ok(&["shutdown"]);
    until_stuck();
    home.kill(home.scheduler_pid());
    until_stuck();

    let mut path = home.spawn(&["path", "w"]);
    assert_eq!(home.show("w")["state"], "queued");
    assert!(path.is_running() && home.ledger().prompts().is_empty());
    home.sh("touch $HOME/free");
    assert_eq!(home.sh_in(path.finish().exits(0).stdout.trim(), "cat last"), "text");
    home.ok(&["wait", "w"]);
    assert_eq!(home.ok(&["result", "w"]), "text");
    home.ok(&["rm", "w"]);
    until_no_worktree(&home);
}

#[test]
fn a_worktree_that_cannot_be_made_holds_the_turn_and_keeps_its_name() {
    let home = large_checkout("test -e $HOME/free && cat");
    let prompt = "sh 'cat last'";
    let name = home.ok(&["run", "-d", "--worktree", prompt]);
    home.run(&["wait", &name]);
    let task = home.show(&name);
    assert_eq!((&task["cause"], &task["held"]), (&"setup_failed".into(), &1.into()), "{task:#}");
    assert!(home.ok(&["show", &name]).contains("smudge filter own failed"));

    home.sh("touch $HOME/free");
    let twin = home.json(&["run", "-d", "--worktree", prompt])["task"].take();
    assert_ne!(twin["directory"], task["directory"]);
    home.ok(&["resume", &name]);
    home.ok(&["wait", &name]);
    assert_eq!(home.ok(&["result", &name]), "text");
}

#[test]
fn rm_still_refuses_unsaved_work_and_the_next_scheduler_finishes_a_deletion() {
    let home = large_checkout("cat");
    home.ok(&["run", "-n", "w", "--worktree", "append new work; say Done."]);
    home.run(&["rm", "w"]).exits(1).says("uncommitted work");
    home.ok(&["rm", "--force", "w"]);
    until_no_worktree(&home);

    home.ok(&["shutdown"]);
    home.sh_in(home.paths.worktrees(), "mkdir -p w.removed/a/b/c; chmod a-w w.removed/a/b");
    home.ok(&["ls"]);
    until_no_worktree(&home);
}

#[test]
fn a_long_final_message_is_printed_whole_and_clean() {
    let home = Home::new();
    let script =
        r"say Before; tool t; say '\x1b[1mFirst\n\n'; flood 3000 size=1000; say 'Last\n\n'";
    let quiet = home.run(&["run", "-q", "-n", "t", script]).exits(0).stdout;
    let whole = home.json(&["result", "t"])["final_message"].as_str().unwrap().to_owned();
    assert!(whole.len() > 3_000_000 && whole.starts_with("\x1b[1mFirst"));
    let expected = whole["\x1b[1m".len()..whole.len() - 1].to_owned();
    assert!(quiet == expected && home.run(&["result", "t"]).exits(0).stdout == expected);
}

#[test]
fn ls_shows_the_front_of_a_long_queue_and_counts_the_rest() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.ok(&["run", "-n", "done", "say ok"]);
    home.start_hanging("busy", "");
    (1..=103).for_each(|number| home.start(&format!("q{number}"), "say ok"));
    let table = home.ok(&["ls"]);
    let has = |name: &str| table.lines().any(|line| line.starts_with(&format!("{name} ")));
    assert!(["done", "busy", "q1", "q100"].into_iter().all(has) && !has("q101"), "{table}");
    assert!(table.ends_with("And 3 more queued: `lanes ls --all`."), "{table}");
    assert!(home.ok(&["ls", "--all"]).contains("q103 "));
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 105);
}

#[test]
fn a_failure_that_has_been_seen_is_found_by_its_state_and_its_cause() {
    let home = Home::new();
    home.run(&["run", "-n", "bad", "error Broken"]).exits(1);
    home.ok(&["run", "-n", "good", "say ok"]);
    home.ok(&["show", "bad"]);
    assert!(home.show("bad")["attention"].is_null());
    for states in ["failed", "agent_error", "running,failed", "failed,cancelled"] {
        let found = home.json(&["ls", "--state", states]);
        assert_eq!((&found[0]["name"], &found[1]), (&"bad".into(), &().into()), "{states}");
    }
}

#[test]
fn an_edit_that_keeps_a_fresh_files_size_and_time_is_not_overlooked() {
    let home = large_checkout("cat");
    home.ok(&["run", "-d", "-C", "../user", "-n", "before", "gate go; say ok"]);
    home.ok(&["run", "-d", "-n", "w", "--worktree", "--after", "before", "say ok"]);
    // As if the index and the edit were both of the second in which the file was checked out.
    let edit = "index=$(git rev-parse --git-path index); touch -r last $HOME/then; echo TEXT > last
        touch -r $HOME/then last $index; git config core.trustctime false";
    home.sh_in(home.ok(&["path", "w"]), edit);
    home.open_gate("go");
    home.ok(&["wait", "w"]);
    home.run(&["rm", "w"]).exits(1).says("uncommitted work");

    // Where nobody has edited, git need not read the files again.
    home.ok(&["run", "-n", "untouched", "--worktree", "say ok"]);
    let is_newer = "test $(stat -c %Y $(git rev-parse --git-path index)) -gt $(stat -c %Y last)";
    home.sh_in(home.ok(&["path", "untouched"]), is_newer);
}
