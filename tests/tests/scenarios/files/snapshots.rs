//! Where the record of a checkout is kept, and for how long.

use super::run;
use crate::checkouts::{changed, checkout, stored};

#[test]
fn nothing_uncommitted_is_written_into_the_repository_and_it_goes_with_rm() {
    let home = checkout();
    home.sh("echo hunter2 > key; chmod 600 key; echo mine >> notes.txt; cp -a .git ../untouched");
    run(&home, "t", "echo hunter3 >> key");
    run(&home, "other", "rm key");
    home.ok(&["rm", "other"]);
    assert!(home.ok(&["diff", "t"]).ends_with("-hunter2"));
    home.sh("diff -r .git ../untouched");
    assert!(stored(&home).contains("hunter2"));

    run(&home, "later", "true");
    home.ok(&["rm", "t"]);
    home.until("the secret to go", || !stored(&home).contains("hunter"));
    home.ok(&["rm", "later"]);
    home.until("every snapshot to go", || home.sh("ls ../state/snapshots").is_empty());
}

#[test]
fn a_baseline_survives_a_history_that_is_rewritten_and_collected() {
    let home = checkout();
    run(&home, "t", "echo two > notes.txt; git commit -qa --amend -m Rewritten");
    home.sh("git for-each-ref --format='delete %(refname)' | grep -v heads/main | git update-ref --stdin
        git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(changed(&home, "t"), ["notes.txt"]);
    assert!(home.ok(&["diff", "t"]).ends_with("-one\n+two"));
}

#[test]
fn a_turn_that_changes_nothing_comes_to_need_no_git() {
    let home = checkout();
    let real = std::fs::canonicalize(home.bin.join("git")).unwrap();
    home.stand_in("git", &format!(r#"touch ~/gits; exec {} "$@""#, real.display()));
    home.ok(&["run", "-n", "t", "append new work; say Done."]);
    let gits = home.root().join("user/gits");
    assert!(gits.exists());
    home.until("a turn without git", || {
        let _ = std::fs::remove_file(&gits);
        home.ok(&["send", "t", "say Again."]);
        !gits.exists() || !lanes_git::keeps_times(&home.project)
    });
    home.ok(&["send", "t", "append notes.txt more; say Done."]);
    assert!(home.ok(&["diff", "t"]).contains("+more"));
}
