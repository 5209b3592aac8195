//! What each turn changed, and taking it back.

use serde_json::json;

use super::*;

/// A task whose three turns each add a line to `a.txt`. The last also does damage.
fn three_turns() -> Home {
    let home = checked("true");
    work(&home, "t", "echo one >> a.txt").exits(0);
    more(&home, "t", "echo two >> a.txt; printf '\\0' > 'blob é'").exits(0);
    more(&home, "t", "echo three >> a.txt; rm b.txt; echo junk > c.txt").exits(0);
    home
}

#[test]
fn each_turn_has_its_own_changes_even_through_a_shell() {
    let home = three_turns();
    let directory = home.show("t")["directory"].as_str().unwrap().to_owned();
    let expected = ["a.txt", "b.txt", "c.txt"].map(|file| format!("{directory}/{file}"));
    assert_eq!(home.json(&["result", "t"])["files_changed"], json!(expected));

    let patch = home.ok(&["diff", "t", "--turn", "2"]);
    assert!(patch.contains("+two") && !patch.contains("+one") && !patch.contains("three"));
    let stat = home.ok(&["diff", "t", "--stat"]);
    assert_in_order(&stat, &["+3  -0  a.txt", "+0  -1  b.txt", "binary  blob é", "4 files, +4 -1"]);
    assert_eq!(home.json(&["diff", "t", "--stat", "--turn", "1"])["files"][0]["added"], 1);
    home.run(&["diff", "t", "--turn", "9"]).exits(4);
}

#[test]
fn an_undo_restores_the_files_can_be_undone_and_is_told_to_the_agent() {
    let home = three_turns();
    let files = || inside(&home, "t", "cat *.txt").replace('\n', " ");
    let undo =
        home.run(&["undo", "t"]).exits(0).says("second `lanes undo t`").says("lanes check t");
    assert_in_order(&undo.stdout, &["as turn 2 left them", "a.txt", "b.txt", "c.txt"]);
    assert_eq!(files(), "a one two b");
    home.ok(&["undo", "t"]);
    assert_eq!(files(), "a one two three junk");
    assert_eq!(home.json(&["undo", "t", "--to", "0"])["to"], 0);
    assert_eq!(inside(&home, "t", "git status --short; cat .env"), "KEY=1");
    home.ok(&["undo", "t", "--to", "1"]);
    assert_eq!(files(), "a one b");
    home.run(&["undo", "t", "--to", "9"]).exits(4);

    let blocks = || home.ok(&["send", "-q", "t", "print blocks"]);
    assert_in_order(&blocks(), &["undid", "after prompt 1", "a.txt"]);
    assert!(!blocks().contains("undid"), "it was told twice");
}

#[test]
fn an_undo_overwrites_no_edit_of_someone_elses() {
    let home = untrusted("");
    home.sh("echo earlier >> a.txt");
    work(&home, "t", "echo agent >> a.txt; echo new > c.txt").exits(0);
    home.sh("echo mine >> c.txt; echo mine >> b.txt");
    home.run(&["undo", "t"]).exits(1).says("c.txt");
    assert_eq!(home.sh("cat a.txt c.txt"), "a\nearlier\nagent\nnew\nmine");

    home.sh("echo new > c.txt");
    home.ok(&["undo", "t"]);
    assert_eq!(home.sh("cat *.txt"), "a\nearlier\nb\nmine");

    home.start_hanging("busy", "");
    home.run(&["undo", "busy"]).exits(1);
}

#[test]
fn an_undo_rewrites_no_published_commit() {
    let home = project("");
    home.sh("git init -q --bare ../remote; git remote add origin \"$PWD/../remote\"");
    work(&home, "t", "echo pushed > a.txt; git commit -qam Pushed; git push -q origin HEAD")
        .exits(0);
    let pushed = home.sh("git rev-parse origin/lanes/t");
    home.ok(&["undo", "t"]);
    assert_eq!(inside(&home, "t", "cat a.txt"), "a");
    inside(&home, "t", &format!("git merge-base --is-ancestor {pushed} HEAD"));
}
