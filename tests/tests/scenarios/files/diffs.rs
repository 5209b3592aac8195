//! A diff holds what the task changed, and no more.

use super::run;
use crate::checkouts::{changed, checkout};
use crate::worktrees::work;

#[test]
fn a_file_that_the_task_comes_to_ignore_is_neither_printed_nor_deleted() {
    let home = checkout();
    home.sh("echo KEY=secret > .env; echo draft > todo; cp -a . ../before");
    run(&home, "t", "echo .env >> .gitignore; echo todo >> .gitignore; echo more >> todo");
    assert_eq!(changed(&home, "t"), [".gitignore", "todo"]);
    home.sh(
        "lanes diff t > ../patch; cd ../before; git apply ../patch; diff -r -x .git . ../project",
    );
}

#[test]
fn a_file_that_the_task_ceases_to_ignore_is_neither_printed_nor_deleted_in_reverse() {
    let home = checkout();
    home.sh("echo secret > old.log; cp -a . ../before");
    run(&home, "t", "rm .gitignore; echo new > new.log");
    assert_eq!(changed(&home, "t"), [".gitignore", "new.log"]);
    home.sh("lanes diff t | git apply --reverse; diff -r -x .git . ../before");
}

#[test]
fn a_patch_is_byte_for_byte_as_text_and_as_json() {
    let home = checkout();
    home.sh("cp -a . ../before");
    run(&home, "t", r"printf 'caf\351\n' > f; printf 'a\r\n\033[1m' >> notes.txt");
    let patch = home.json(&["diff", "t"])["patch"].as_str().unwrap().to_owned();
    std::fs::write(home.root().join("patch"), patch).unwrap();
    for source in ["lanes diff t", "cat ../patch"] {
        home.sh(&format!(
            "cd ../before; {source} | git apply; diff -r -x .git . ../project
            {source} | git apply --reverse; git diff --exit-code; test ! -e f"
        ));
    }
}

#[test]
fn after_a_rebase_or_a_merge_a_diff_holds_the_tasks_own_work() {
    let home = checkout();
    let commit = |file: &str| format!("echo x > {file}; git add {file}; git commit -qm {file}");
    work(&home, "t", &commit("own"));
    for (other, taking) in [("a", "git rebase -q main"), ("b", "git merge -q --no-edit main")] {
        work(&home, other, &commit(other));
        home.sh(&format!("git merge -q lanes/{other}"));
        home.ok(&["rm", other]);
        home.ok(&["send", "t", taking]);
        assert_eq!(changed(&home, "t"), ["own"]);
    }
    home.run(&["diff", "t"]).says("Commits from elsewhere");
    home.sh("git merge -q lanes/t");
    assert_eq!(changed(&home, "t"), ["own"]);
}
