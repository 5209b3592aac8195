//! The scheduler is killed in each stage, while a person follows.

use super::*;

/// Kills the scheduler while something waits at the gate, and then lets that go on.
#[track_caller]
fn crash_at(home: &Home, gate: &str) {
    until_reached(home, gate);
    home.kill(home.scheduler_pid());
    open(home, gate);
}

#[test]
fn set_up_check_and_repair_each_happen_once() {
    let settings = format!("setup = '{}'\ncheck = '{}; {CHECK}'", gate("setup"), gate("check"));
    let home = project(&settings);
    home.agent_flags(&["--on-prose", &does(&format!("{}; echo mended > a.txt", gate("repair")))]);
    let run = home.spawn(&["run", "-n", "t", &does("echo bug > a.txt")]);
    for stage in ["setup", "check", "repair"] {
        crash_at(&home, stage);
    }
    let run = run.finish().exits(0).says("passed after 1 repair");
    assert_eq!(run.stdout.matches("Everything works.").count(), 2);
    let runs = ["setup.reached", "repair.reached", "checks"].map(|file| lines_in(&home, file));
    assert_eq!(runs, [1, 1, 2]);
}

#[test]
fn a_landing_happens_once() {
    let home = project(&format!("check = 'test ! -e ~/landing || {{ {}; }}'", gate("check")));
    work(&home, "t", "echo new > c.txt").exits(0);
    home.sh("echo moved > a.txt; git commit -qam Moved; touch ~/landing; echo mine > b.txt");
    let moved =
        format!("if grep -q ' refs/heads/main' && test $1 = committed; then {}; fi", gate("moved"));
    let hooks = [
        ("pre-commit", gate("commit")),
        ("pre-rebase", gate("rebase")),
        ("reference-transaction", moved),
    ];
    for (name, script) in hooks {
        hook(&home, name, &script);
    }
    let land = home.spawn(&["land", "t", "-m", "New"]);
    for stage in ["commit", "rebase", "check", "moved"] {
        crash_at(&home, stage);
    }
    assert!(land.finish().exits(0).stdout.starts_with("t: landed"));
    assert_eq!(subjects(&home, "main"), "Start, Moved, New");
    assert_eq!(home.sh("git status --short; cat *.txt"), "M b.txt\nmoved\nmine\nnew");
}

#[test]
fn an_undo_is_finished_by_the_next_scheduler() {
    let home = project("");
    let smudge = format!("test ! -e ~/undoing || {{ {}; }}; cat", gate("restore"));
    home.stand_in("smudge", &smudge);
    home.sh("git config filter.slow.smudge smudge; echo 'b.txt filter=slow' > .gitattributes");
    home.sh("git add .; git commit -qm Filter");
    work(&home, "t", "echo edited > a.txt; echo edited > b.txt; echo new > c.txt").exits(0);
    home.sh("touch ~/undoing");
    let undo = home.spawn(&["undo", "t"]);
    crash_at(&home, "restore");
    undo.finish().exits(1).says("whether the command took effect");
    home.ok(&["wait", "t"]);
    assert_eq!(inside(&home, "t", "git status --short; cat *.txt"), "a\nb");
}

#[test]
fn undo_leaves_what_a_person_edited_after_the_turn_while_no_scheduler_ran() {
    let home = project("");
    home.start("t", &does(&format!("echo edited >a.txt; {}", gate("turn"))));
    until_reached(&home, "turn");
    let task = home.show("t");
    let journal = home.paths.lanes().join(format!("{}/journal", task["lane"]));
    crash_at(&home, "turn");
    home.until("its end to be 3 seconds old", || {
        let records = lane_shared::journal::read(&journal, 0).unwrap().records;
        let age = fs::metadata(&journal).unwrap().modified().unwrap().elapsed().unwrap_or_default();
        format!("{records:?}").contains("Ended") && age.as_secs() >= 3
    });
    home.sh_in(task["directory"].as_str().unwrap(), "echo mine >b.txt");
    home.ok(&["wait", "t"]);
    let undone = home.run(&["undo", "t"]).exits(0);
    assert!(format!("{undone:?}").contains("left so: b.txt"), "{undone:?}");
    assert_eq!(inside(&home, "t", "cat a.txt b.txt"), "a\nmine");
}

#[test]
fn the_lock_of_a_killed_git_stops_no_undo_or_landing_and_a_live_gits_stays() {
    let home = project("");
    let leave_lock = "for name in index HEAD refs/heads/lanes/t; do \
        touch $(git rev-parse --git-path $name).lock; done";
    work(&home, "t", "echo one >a.txt").exits(0);
    more(&home, "t", &format!("echo two >a.txt; {leave_lock}")).exits(0);
    home.ok(&["undo", "t"]);

    let mut commit = home.program(home.bin.join("git"));
    commit
        .current_dir(home.ok(&["path", "t"]))
        .env("GIT_EDITOR", format!("{}; false", gate("editor")));
    let commit = lanes_tests::home::Running::start(commit.args(["commit", "-a"]));
    until_reached(&home, "editor");
    home.run(&["land", "t"]).exits(1);
    inside(&home, "t", "test -e $(git rev-parse --git-path index.lock)");
    open(&home, "editor");
    commit.finish();

    inside(&home, "t", leave_lock);
    home.ok(&["land", "t"]);
    assert_eq!(home.sh("cat a.txt"), "one");
}
