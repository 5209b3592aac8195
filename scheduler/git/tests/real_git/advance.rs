//! Moving the target, with the person's checkout on it.

use std::process::Command;
use std::time::Duration;

use lanes_git::Git;
use lanes_git::landing::{self, Advanced, Prepared};
use lanes_git::worktrees::Tree;

use crate::scratch::{assert_fails, files};
use crate::working::Working;

#[tokio::test]
async fn the_persons_files_are_kept_and_named_if_they_are_in_the_way() {
    let task = Working::on("echo > kept; git config merge.autoStash true; git config branch.main.mergeOptions --squash").await;
    task.turn(1, "change 3 three; echo > new; mkdir d; echo > d/in; echo > out; git add -f out")
        .await;
    let commits = task.ready().await;
    let project = task.scratch.top.join("project");
    for (script, named) in [
        ("change 20 twenty", "notes"),
        ("rm notes", "notes"),
        ("echo mine > new; git add new", "new"),
        ("echo mine > out", "out"),
        ("echo mine > d", "d"),
        ("touch .git/refs/heads/main.lock", "main.lock"),
        ("echo 'out filter=f' > .git/info/attributes; git config filter.f.smudge false; git config filter.f.clean cat
            git config filter.f.required true", "smudge filter"),
    ] {
        task.person(script);
        let before = (files(&project), task.person("git status --short"));
        let words = if named.contains(['.', ' ']) {
            named.to_owned()
        } else {
            format!("in the way: {named};")
        };
        assert_fails(task.advance(&commits).await, &words);
        assert_eq!((files(&project), task.person("git status --short")), before, "{script}");
        task.person("rm -f out d .git/info/attributes .git/refs/heads/main.lock; git reset -q --hard");
    }
    task.person("echo staged > kept; git add kept; echo more >> kept; echo > loose");
    for _again in 0..2 {
        assert_eq!(task.advance(&commits).await.unwrap(), Advanced::Moved);
    }
    assert_eq!(
        task.person("{ git status --short; git stash list; cat kept; grep three notes; } | xargs"),
        "MM kept ?? loose staged more three"
    );
}

#[tokio::test]
async fn a_target_that_has_moved_is_busy_or_is_no_branch_is_left_alone() {
    let task = Working::on("").await;
    task.turn(1, "echo > a").await;
    let commits = task.ready().await;
    task.person("commit x; git tag tag; git symbolic-ref refs/heads/alias refs/heads/main");
    assert_eq!(task.advance(&commits).await.unwrap(), Advanced::Outdated);
    for into in ["lanes/t", "lanes", "tag", "alias", "HEAD", "main~1", "ma*"] {
        assert_fails(
            landing::check_target(&task.scratch.git(), &task.request.tree, into).await,
            "--into",
        );
    }
    let project = task.person("pwd");
    assert!(
        matches!(task.prepare().await.unwrap(), Prepared::Ready { checkout, .. } if checkout == Some(project))
    );
    let commits = task.ready().await;
    task.person("git rebase -q --exec false HEAD~ || true");
    assert_fails(task.advance(&commits).await, "being rebased");
    task.person("git rebase --abort; git bisect start");
    assert_fails(task.advance(&commits).await, "being bisected");
    task.person("git bisect reset; git checkout -qb side");
    assert_eq!(task.advance(&commits).await.unwrap(), Advanced::Moved);
    assert_eq!(
        (task.subjects(), task.person("git status --short; ls | xargs")),
        ("x Landed".into(), "notes x".into())
    );
}

/// The scheduler of the next test.
#[tokio::test]
#[ignore = "another test runs it"]
async fn advance_until_killed() {
    let Ok(order) = std::env::var("ADVANCE") else { return };
    let [path, onto, commit] = order.lines().collect::<Vec<_>>()[..] else { panic!("{order}") };
    let tree = Tree { path: path.into(), ..Tree::default() };
    landing::advance(&Git::new(&std::env::vars_os().collect()), &tree, "main", onto, commit)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_fast_forward_outlives_a_scheduler_that_is_killed_between_two_files() {
    let task = Working::on("echo 'b filter=slow' > .gitattributes").await;
    task.turn(1, "echo a > a; echo b > b; echo c > c").await;
    let commits = task.ready().await;
    task.person("mkfifo ~/go; git config filter.slow.smudge 'touch ~/midway; cat ~/go; echo progress >&2; cat'");
    let mut scheduler = Command::new(std::env::current_exe().unwrap());
    scheduler
        .args(["--ignored", "--exact", "advance::advance_until_killed"])
        .stdout(std::process::Stdio::null());
    scheduler.env_clear().envs(task.scratch.environment.pairs());
    let order = format!("{}\n{}", task.request.tree.path, commits.join("\n"));
    let mut scheduler = scheduler.env("ADVANCE", order).spawn().unwrap();
    while !task.scratch.top.join("midway").exists() {
        assert_eq!(scheduler.try_wait().unwrap(), None);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    scheduler.kill().unwrap();
    scheduler.wait().unwrap();
    let (advanced, _) = tokio::join!(task.advance(&commits), async { task.person(": > ~/go") });
    assert_eq!(advanced.unwrap(), Advanced::Moved);
    assert_eq!(task.person("git status --short; cat a b c | xargs"), "a b c");
}
