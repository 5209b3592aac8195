//! `--worktree`, and what `rm` and `prune` do with one.

use std::path::PathBuf;

use lanes_tests::home::{Home, Setup};
use serde_json::json;

use crate::checkouts::{changed, checkout};

/// Runs a shell task in a new worktree, and returns the worktree's path.
#[track_caller]
pub fn work(home: &Home, name: &str, command: &str) -> PathBuf {
    home.ok(&["run", "-a", "shell", "--worktree", "-n", name, command]);
    home.show(name)["worktree"]["path"].as_str().unwrap().into()
}

#[track_caller]
pub fn assert_no_trace(home: &Home) {
    assert_eq!(home.sh("git for-each-ref --format='%(refname)'"), "refs/heads/main");
    assert_eq!(home.sh("git worktree list").lines().count(), 1);
    assert_eq!(home.paths.worktrees().read_dir().map_or(0, Iterator::count), 0);
}

#[test]
fn tasks_in_worktrees_run_together_and_each_diff_holds_only_its_own_edits() {
    let home = checkout();
    home.sh("echo mine >> notes.txt; mkdir empty");
    let base = format!("from main at {}", home.sh("git rev-parse --short HEAD"));
    for (name, folder) in [("a", "src"), ("b..lock", "empty")] {
        let script = format!("append {name}.txt x; gate go; say Done.");
        let started = home.run(&["run", "-d", "--worktree", "-n", name, "-C", folder, &script]);
        started.exits(0).says(&base).says("Uncommitted edits stay behind");
    }
    home.start("c", "append c.txt x; gate go; say Done.");
    for name in ["a", "b..lock", "c"] {
        home.until_state(name, "running");
    }
    home.open_gate("go");
    home.ok(&["wait", "a", "b..lock", "c"]);
    for (name, file) in [("a", "src/a.txt"), ("b..lock", "empty/b..lock.txt"), ("c", "c.txt")] {
        assert_eq!(changed(&home, name), [file]);
        assert_eq!(home.json(&["diff", name])["others"], json!([]));
    }
    assert_eq!(home.sh("git status --porcelain -b"), "## main\n M notes.txt\n?? c.txt");
}

#[test]
fn a_worktree_needs_a_checkout_with_a_commit() {
    let home = Home::new();
    home.run(&["run", "--worktree", "say Hi."]).exits(1).says("needs a git checkout");
    home.sh("git init -q");
    home.run(&["run", "--worktree", "say Hi."]).exits(1).says("has no commit");
    assert_eq!(home.json(&["ls"]), json!([]));
}

#[test]
fn a_refused_or_repeated_submit_leaves_no_worktree() {
    let home = checkout();
    home.configure(&Setup {
        config: "[harness.mine]\ncommand = ['absent']".into(),
        ..Setup::default()
    });
    home.run(&["run", "--worktree", "-a", "mine", "Hi"]).exits(1).says("cannot find `absent`");
    assert_no_trace(&home);
    let args = ["run", "-q", "--worktree", "--request-id", "once", "say Done."];
    for running in [(); 4].map(|()| home.spawn(&args)) {
        running.finish().exits(0);
    }
    home.ok(&["rm", "say-done"]);
    assert_no_trace(&home);
}

#[test]
fn a_branch_that_exists_is_left_alone() {
    let home = checkout();
    home.sh("git branch lanes/t");
    work(&home, "t", "true");
    assert_eq!(home.show("t")["worktree"]["branch"], "lanes/t-2");
    home.ok(&["rm", "t"]);
    home.sh("git branch -d lanes/t");
    assert_no_trace(&home);
}

#[test]
fn rm_keeps_work_until_it_is_committed_and_merged() {
    let home = checkout();
    home.sh("git config status.showUntrackedFiles no");
    let tree = work(&home, "t", "echo new > new.txt; echo ignored > build.log");
    home.run(&["rm", "t"]).exits(1).says("uncommitted work").says("--force");
    home.sh_in(&tree, "git add -A; git commit -qm New");
    home.run(&["rm", "t"]).exits(1).says("unmerged commits");
    home.sh("git merge -q lanes/t");
    home.sh_in(&tree, "git checkout -q --detach; git commit -q --allow-empty -m Detached");
    home.run(&["rm", "t"]).exits(1).says("unmerged commits");
    home.sh_in(&tree, "git checkout -q lanes/t");
    home.ok(&["rm", "t"]);
    assert_no_trace(&home);
}

#[test]
fn prune_says_what_it_keeps_and_force_discards_it() {
    let home = checkout();
    work(&home, "clean", "true");
    let dirty = work(&home, "dirty", "echo more >> notes.txt");
    let deleted = work(&home, "deleted", "git commit -q --allow-empty -m Work");
    let damaged = work(&home, "damaged", "true");
    let submodule = "git -c protocol.file.allow=always submodule -q add \"$HOME/../project\" sub";
    work(&home, "nested", &format!("{submodule} && git commit -qm Sub && git tag kept"));
    std::fs::remove_dir_all(deleted).unwrap();
    std::fs::remove_file(damaged.join(".git")).unwrap();
    for flags in [&["--dry-run"][..], &[]] {
        let pruned = home.json(&[&["prune", "--older-than", "0s"], flags].concat());
        assert_eq!(pruned["removed"], json!(["clean"]));
        assert_eq!(pruned["kept"].as_array().unwrap().len(), 4, "{pruned}");
    }
    assert_eq!(home.sh_in(dirty, "cat notes.txt"), "one\nmore");
    home.ok(&["prune", "--older-than", "0s", "--force"]);
    home.sh("git tag -d kept");
    assert_no_trace(&home);
}

#[test]
fn a_worktree_goes_with_the_last_task_that_works_in_it() {
    let home = checkout();
    let tree = work(&home, "first", "echo new > new.txt");
    home.ok(&["handoff", "first", "-n", "second", "-a", "scripted"]);
    let pretended = home.json(&["prune", "--older-than", "0s", "--dry-run"]);
    assert_eq!(pretended["removed"], json!(["second"]));
    home.ok(&["rm", "--force", "first"]);
    assert_eq!(home.ok(&["send", "-q", "second", "sh 'cat new.txt'"]), "new");
    home.run(&["rm", "second"]).exits(1).says("uncommitted work");
    home.ok(&["rm", "--force", "second"]);
    assert!(!tree.exists());
    assert_no_trace(&home);
}

#[test]
fn a_parent_and_its_child_do_not_vouch_for_each_others_commits() {
    let home = checkout();
    let script = "sh 'git commit -q --allow-empty -m Work && lanes run --worktree -n child hello'";
    home.ok(&["run", "-d", "--worktree", "--delegate", "-n", "parent", script]);
    home.ok(&["wait", "parent"]);
    assert_eq!(home.show("child")["worktree"]["origin"], json!(home.project));
    home.run(&["rm", "parent"]).exits(1).says("unmerged commits");
    home.sh("git merge -q lanes/child");
    home.ok(&["rm", "parent"]);
    assert_no_trace(&home);
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_in_the_diff_and_is_kept() {
    let home = checkout();
    for flag in ["assume-unchanged", "skip-worktree"] {
        work(&home, flag, &format!("git update-index --{flag} notes.txt; echo x >> notes.txt"));
        assert_eq!(changed(&home, flag), ["notes.txt"]);
        home.run(&["rm", flag]).exits(1).says("notes.txt, whose edits git is told to overlook");
    }
}

#[test]
fn a_worktree_stays_while_it_is_locked_or_an_agent_is_checked_in() {
    let home = checkout();
    let path = work(&home, "a", "true");
    home.ok(&["checkin", "-a", "visitor", "-C", path.to_str().unwrap()]);
    home.run(&["rm", "a"]).exits(1).says("visitor is checked in");
    home.ok(&["checkout", "-C", path.to_str().unwrap()]);
    home.ok(&["send", "a", "git worktree lock ."]);
    home.run(&["rm", "a"]).exits(1).says("git's lock on");
    home.ok(&["rm", "--force", "a"]);
    assert_no_trace(&home);
}
