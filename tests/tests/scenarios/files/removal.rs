//! Without `--force`, no commit becomes unreachable and no edit is lost.

use lanes_tests::home::Home;
use serde_json::{Value, json};

use crate::checkouts::checkout;
use crate::worktrees::{assert_no_trace, work};

fn prune(home: &Home, flags: &[&str]) -> Value {
    home.json(&[&["prune", "--older-than", "0s"], flags].concat())["removed"].clone()
}

#[test]
fn a_detached_head_does_not_vouch_for_commits() {
    let home = checkout();
    work(&home, "t", "git commit -q --allow-empty -m Work");
    home.sh("git checkout -q --detach lanes/t");
    home.run(&["rm", "t"]).exits(1).says("unmerged commits");
    home.sh("git checkout -q main; git merge -q lanes/t");
    home.ok(&["rm", "t"]);
    assert_no_trace(&home);
}

#[test]
fn work_that_is_nested_under_an_ignored_folder_is_kept() {
    let home = checkout();
    let tree =
        work(&home, "t", "git worktree add -q --detach in.log; echo edit > in.log/notes.txt");
    home.run(&["rm", "t"]).exits(1).says("uncommitted work").says("in.log");
    home.sh_in(tree.join("in.log"), "git commit -qam Nested");
    home.run(&["rm", "t"]).exits(1).says("unmerged commits");
    home.sh(&format!("git merge -q {}", home.sh_in(tree.join("in.log"), "git rev-parse HEAD")));
    home.ok(&["rm", "t"]);
    assert_no_trace(&home);
}

#[test]
fn rm_and_prune_give_one_verdict_on_tasks_that_share_a_worktree() {
    let home = checkout();
    let tree = work(&home, "first", "echo new > new.txt");
    home.ok(&["run", "-n", "second", "-C", tree.to_str().unwrap(), "say Done."]);
    for latest in ["second", "first"] {
        home.ok(&["send", latest, "true"]);
        assert_eq!(prune(&home, &["--dry-run"]), json!(["second"]));
        home.run(&["rm", "first"]).exits(1).says("uncommitted work");
    }
    assert_eq!(prune(&home, &[]), json!(["second"]));
    assert!(tree.join("new.txt").exists());
}

#[test]
fn a_dry_run_knows_that_two_worktrees_cannot_both_vouch_for_each_other() {
    let home = checkout();
    work(&home, "a", "git commit -q --allow-empty -m Work");
    work(&home, "b", "git merge -q lanes/a");
    assert_eq!(prune(&home, &["--dry-run"]), json!(["b"]));
    assert_eq!(prune(&home, &[]), json!(["b"]));
}

#[test]
fn a_worktree_stays_for_a_task_that_works_in_a_checkout_inside_it() {
    let home = checkout();
    let inner = work(&home, "outer", "git clone -q . in.log").join("in.log");
    home.ok(&["run", "-n", "inner", "-C", inner.to_str().unwrap(), "say Done."]);
    home.run(&["rm", "outer"]);
    assert_eq!(home.ok(&["send", "-q", "inner", "sh 'cat notes.txt'"]), "one");
}

#[test]
fn a_branch_named_lanes_does_not_stand_in_the_way() {
    let home = checkout();
    home.sh("git branch lanes");
    let tree = work(&home, "t", "true");
    assert_eq!(home.show("t")["worktree"]["branch"], home.sh_in(tree, "git branch --show-current"));
    home.ok(&["rm", "t"]);
    home.sh("git branch -d lanes");
    assert_no_trace(&home);
}

#[test]
fn a_refusal_ends_no_running_work_and_closes_no_task() {
    let home = checkout();
    home.ok(&["run", "-n", "edited", "--worktree", "append new work; say Done."]);
    home.ok(&["run", "-n", "serving", "--worktree", "tool t; spawn setsid; tool-end t"]);
    home.ok(&["run", "-n", "idle", "--worktree", "say Done."]);
    let workers = ["edited", "serving"].map(|task| home.worker_pid(task));
    for task in ["edited", "serving", "idle"] {
        home.sh_in(home.paths.worktrees().join(task), "echo mine >> notes.txt");
        home.run(&["rm", task]).exits(1).says("uncommitted work");
        assert_ne!(home.show(task)["closed"], true, "{task}");
    }
    assert!(workers.iter().all(|&worker| home.is_alive(worker)));
    home.ok(&["send", "idle", "say Again."]);
}

#[test]
fn what_a_lane_writes_as_it_ends_keeps_its_worktree() {
    let home = checkout();
    let farewell = r#"trap "echo > last; exit" TERM; touch ~/ready; while :; do sleep 0.05; done"#;
    std::fs::write(home.root().join("user/farewell"), farewell).unwrap();
    let start = "sh 'sh ~/farewell > /dev/null 2>&1 & until test -e ~/ready; do sleep 0.01; done'";
    home.ok(&["run", "-n", "t", "--worktree", start]);
    home.run(&["rm", "t"]).exits(1).says("uncommitted work");
    assert!(home.paths.worktrees().join("t/last").exists());
}
