//! The checkout hold, and `diff`.

use std::fs::{self, File};

use lanes_tests::home::{Home, Signal};
use serde_json::json;

/// A home whose project has `notes.txt` and `src/lib.txt` committed.
pub fn checkout() -> Home {
    let home = Home::new();
    home.sh("mkdir src; echo one > notes.txt; echo lib > src/lib.txt; echo '*.log' > .gitignore");
    home.init_git();
    home
}

/// The files that a task's diff holds.
#[track_caller]
pub fn changed(home: &Home, task: &str) -> Vec<String> {
    let patch = home.ok(&["diff", task]);
    let headers = patch.lines().filter(|line| line.starts_with("diff --git"));
    headers.filter_map(|line| Some(line.rsplit_once(" b/")?.1.to_owned())).collect()
}

/// Every object and Git LFS file in the state folder.
pub fn stored(home: &Home) -> String {
    home.sh("for objects in $(find ../state -name objects -prune); do
            GIT_OBJECT_DIRECTORY=$PWD/$objects git cat-file --batch --batch-all-objects
        done
        find ../state -path '*/lfs/*' -type f -exec cat {} +")
}

#[test]
fn tasks_that_reach_one_checkout_by_any_path_run_one_at_a_time_and_say_why() {
    let home = checkout();
    home.sh("ln -s project ../link");
    home.start("a", "gate go; append a.txt a; say Done.");
    home.ok(&["run", "-d", "-n", "b", "-C", "../link", "gate on; append b.txt b; say Done."]);
    home.ok(&["run", "-d", "-n", "c", "-C", "src", "append c.txt c; say Done."]);
    home.until_state("a", "running");
    for task in ["b", "c"] {
        let task = home.show(task);
        assert_eq!(task["waiting_for"], "checkout");
        assert!(task["waiting_detail"].to_string().contains("a holds the checkout"), "{task}");
    }
    assert_eq!(home.run(&["diff", "b"]).exits(0).stderr.trim(), "b has not started.");

    home.open_gate("go");
    home.until_state("b", "running");
    assert_eq!(home.show("c")["waiting_for"], "checkout");
    home.open_gate("on");
    home.ok(&["wait", "a", "b", "c"]);

    assert_eq!(changed(&home, "c"), ["src/c.txt"]);
    assert_eq!(home.json(&["diff", "c"])["others"], json!([]));
    home.ok(&["rm", "b"]);
    home.run(&["diff", "a"]).exits(0).says("others in the checkout: b, c.");
}

#[test]
fn a_queued_task_that_is_shared_runs_alongside_and_both_diffs_say_so() {
    let home = checkout();
    home.start("a", "gate go; say Done.");
    home.until_state("a", "running");
    home.start("b", "append b.txt b; say Done.");
    home.ok(&["share", "b"]);
    home.ok(&["wait", "b"]);
    assert_eq!(home.json(&["diff", "b"])["others"], json!(["a"]));
    assert_eq!(home.json(&["diff", "a"])["others"], json!(["b"]));
}

#[test]
fn a_diff_holds_commits_and_new_files_but_no_earlier_edit_and_survives_gc() {
    let home = checkout();
    home.sh("echo stashed > notes.txt; git stash -q
        echo mine >> notes.txt; echo staged > staged.txt; git add staged.txt; echo old > old.txt
        cp -a . ../before");
    let work =
        "echo new > 'né w.txt'; printf '\\0\\1' > blob; echo theirs >> notes.txt; echo x > x.log
        echo more >> src/lib.txt; git commit -qm Work src/lib.txt";
    home.ok(&["run", "-a", "shell", "-n", "t", work]);
    home.sh("git rm -qf --cached staged.txt; git reflog expire --expire=now HEAD; git gc -q --prune=now");

    let state =
        || (fs::read(home.project.join(".git/index")).unwrap(), home.sh("git show-ref --head"));
    let before = state();
    let patch = home.run(&["diff", "t"]).exits(0).stdout;
    assert_eq!(state(), before);
    assert!(patch.contains("\n mine\n+theirs\n"), "{patch}");
    assert!(["old.txt", "staged.txt", "x.log"].iter().all(|name| !patch.contains(name)), "{patch}");
    fs::write(home.root().join("patch"), patch).unwrap();
    home.sh("cd ../before; git apply ../patch; diff -r -x .git -x x.log . ../project");

    home.ok(&["rm", "t"]);
    assert_eq!(home.sh("git for-each-ref refs/lanes; git stash list | wc -l"), "1");
}

#[test]
fn a_diff_works_before_the_first_commit_and_is_refused_outside_git() {
    let home = Home::new();
    home.ok(&["run", "-n", "outside", "say Done."]);
    home.run(&["diff", "outside"]).exits(1).says("outside any git checkout");
    home.sh("git init -q");
    home.ok(&["run", "-n", "inside", "append a.txt a; say Done."]);
    assert_eq!(changed(&home, "inside"), ["a.txt"]);
}

#[test]
fn a_diff_holds_new_files_outside_a_sparse_checkout() {
    let home = checkout();
    home.sh("git sparse-checkout set docs");
    home.ok(&["run", "-a", "shell", "-n", "t", "mkdir out; echo new > out/new.txt"]);
    assert_eq!(changed(&home, "t"), ["out/new.txt"]);
}

#[test]
fn large_files_nested_repositories_and_the_state_folder_stay_out_of_a_snapshot() {
    let home = Home::new();
    home.sh_in(home.root(), "git init -q; git init -q project/nested; echo agent > .gitignore");
    File::create(home.project.join("data.bin")).unwrap().set_len(17 << 20).unwrap();
    home.ok(&["run", "-n", "t", "append a.txt a; say Done."]);
    assert_eq!(changed(&home, "t"), ["project/a.txt"]);
    home.run(&["diff", "t"]).says("left out: project/data.bin, project/nested/");
    let kept = stored(&home);
    assert!(
        kept.contains(".gitignore") && !kept.contains("lanes.db") && !kept.contains("data.bin")
    );
}

#[test]
fn a_checkout_that_git_cannot_read_costs_the_diff_but_not_the_turn() {
    let home = checkout();
    home.sh("echo damaged > .git/index");
    home.ok(&["run", "-n", "t", "say Done."]);
    home.run(&["diff", "t"]).exits(1).says("could not be recorded").says("index");
}

#[test]
fn a_slow_git_delays_a_prompt_even_across_a_restart() {
    let home = checkout();
    let git = fs::read_link(home.bin.join("git")).unwrap();
    let slow = "touch $HOME/asked; until test -e $HOME/go; do sleep 0.05; done";
    home.stand_in("git", &format!("{slow}; exec {} \"$@\"", git.display()));

    home.start("t", "append a.txt a; say Done.");
    home.start("dropped", "say Never.");
    home.ok(&["share", "dropped"]);
    home.until("git to be asked", || home.root().join("user/asked").exists());
    home.ok(&["interrupt", "dropped"]);
    let scheduler = home.scheduler_pid();
    home.signal(scheduler, Signal::SIGTERM);
    home.until("the scheduler to exit", || !home.is_alive(scheduler));
    assert_eq!(home.show("t")["state"], "starting");
    home.sh("touch $HOME/go");
    home.ok(&["wait", "t"]);
    assert_eq!(changed(&home, "t"), ["a.txt"]);
}

#[test]
fn the_scratch_folder_of_a_killed_scheduler_is_removed() {
    let home = checkout();
    let git = fs::read_link(home.bin.join("git")).unwrap();
    let stuck = "case $* in *status*) touch $HOME/asked; \
        until test -e $HOME/go; do sleep 0.05; done;; esac";
    home.stand_in("git", &format!("{stuck}; exec {} \"$@\"", git.display()));
    home.start("t", "say Done.");
    home.until("git to be asked", || home.root().join("user/asked").exists());
    home.kill(home.scheduler_pid());
    let left = home.sh("ls -d ../state/snapshots/*/tasks/*/scratch/*");
    home.ok(&["ls"]);
    home.until("the scratch folder to go", || !home.project.join(&left).exists());
    home.sh("touch $HOME/go");
    home.ok(&["wait", "t"]);
}
