//! Just a task's own work lands, and all of it, whatever it started from and the target has taken.

use lanes_git::landing::Prepared;
use lanes_git::worktrees::Base;

use crate::working::Working;

const FILES: &str = "{ ls; grep '[a-z]' notes || true; } | xargs";

#[tokio::test]
async fn a_reversal_of_the_work_that_a_task_started_from_lands() {
    for (script, files) in [("echo > y", "notes other x y"), ("", "notes other x")] {
        let first = Working::on("").await;
        first.turn(1, "echo > x; echo > debug; change 3 debug").await;
        let second = first.beside("u", &first.work()).await;
        second.turn(1, &format!("rm debug; change debug 3; {script}")).await;
        first.person("commit other");
        first.land().await;
        second.land().await;
        assert_eq!(first.person(FILES), files);
    }
}

#[tokio::test]
async fn a_reversal_of_what_was_squashed_by_hand_lands() {
    let twice =
        "change 3 tri; git commit -qam 1; change tri three; git commit -qam 2; commit debug";
    for (work, later, files) in [
        ("commit debug", "", "notes"),
        ("commit x; commit debug", "", "notes x"),
        (twice, "change three drei; git commit -qam Later", "notes drei"),
        ("commit x; person commit y; git merge -q main; commit debug", "", "notes x y"),
    ] {
        let task = Working::on("").await;
        task.turn(1, work).await;
        task.person(&format!("git merge -q --squash lanes/t; git commit -qm Squashed; {later}"));
        task.turn(2, "rm debug").await;
        task.land().await;
        assert_eq!(task.person(FILES), files, "{work}");
    }
}

#[tokio::test]
async fn another_target_gets_none_of_the_commits_of_the_branch_that_the_task_started_on() {
    for script in ["commit a", "commit a; person commit newer; git merge -q main"] {
        let first = Working::on("").await;
        first.person("git branch release; commit unreleased");
        let mut task = first.beside("u", &Base::AsItIs).await;
        task.turn(1, script).await;
        task.request.into = "release".into();
        task.land().await;
        assert_eq!(task.person("git log --format=%s release | xargs"), "a Start", "{script}");
        assert_eq!(task.scratch.changed("t").await, ["a"], "{script}");
    }
}

#[tokio::test]
async fn borrowed_work_lands_with_the_borrower_while_its_lender_has_not() {
    let first = Working::on("").await;
    first.person("git branch release; commit unreleased");
    let lender = first.beside("u", &Base::AsItIs).await;
    lender.turn(1, "commit a; echo > b").await;
    let mut task = lender.beside("v", &lender.work()).await;
    task.turn(1, "echo > c").await;
    task.request.into = "release".into();
    task.land().await;
    assert_eq!(task.person("git log --format=%s release | xargs"), "Landed Lent a Start");
}

#[tokio::test]
async fn what_the_lender_undid_before_it_landed_lands_with_no_borrower() {
    let first = Working::on("").await;
    first.turn(1, "echo > good").await;
    first.turn(2, "echo > evil").await;
    let second = first.beside("u", &first.work()).await;
    second.turn(1, "echo > second").await;
    let third = second.beside("v", &second.work()).await;
    third.turn(1, "echo > third").await;
    first.scratch.undo(1, None).await.unwrap();
    first.land().await;
    third.land().await;
    assert_eq!(first.person(FILES), "good notes second third");
    assert_eq!(third.scratch.changed("t").await, ["third"]);
}

#[tokio::test]
async fn a_lender_that_lands_second_does_not_bring_back_what_its_borrower_took_out() {
    for (later, files) in [("true", "notes x y"), ("echo > z", "notes x y z")] {
        let first = Working::on("").await;
        first.turn(1, "commit x; echo > debug").await;
        let second = first.beside("u", &first.work()).await;
        second.turn(1, "rm debug; echo > y").await;
        first.turn(2, later).await;
        second.land().await;
        match first.prepare().await.unwrap() {
            Prepared::Merged { .. } => {}
            _ => first.land().await,
        }
        assert_eq!(first.person(FILES), files);
    }
}
