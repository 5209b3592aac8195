//! A diff holds the task's own work, wherever its `HEAD` has been.

use crate::scratch::Scratch;

/// The task works on the branch `task`, and `others FILE` commits to `main` in another worktree.
async fn changed_by(script: &str) -> Vec<String> {
    let scratch = Scratch::with("");
    scratch
        .sh("git checkout -qb task; commit earlier; git worktree add -q ~/main main; echo > mine");
    scratch.begin("t").await;
    scratch.sh(&format!("others() {{ (cd ~/main; commit $1); }}\n{script}"));
    scratch.changed("t").await
}

#[tokio::test]
async fn commits_from_elsewhere_are_left_out() {
    for script in [
        "commit a; others x; git rebase -q main; echo > b",
        "commit a; others x; git merge -q main; commit b",
        "others x; git pull -q --rebase . main; commit a; others y; git rebase -q main; commit b",
        "commit a; others x; git rebase -q main; others y; git merge -q main; commit b",
        "commit a; commit b; others x; git merge -q --no-commit main",
        "commit a; commit b; others x; git checkout -q --detach main; git checkout -q task",
        "commit a; git branch z main; others x; git worktree add -q ~/z z; (cd ~/z; commit z)
            git merge -q main z; commit b; git branch -f done; git worktree remove ~/z; git branch -D z",
        "commit a; others x; git rebase -q main; commit b
            git reflog expire --expire=now --all; git branch old ORIG_HEAD; git gc -q --prune=now",
    ] {
        assert_eq!(changed_by(script).await, ["a", "b"], "{script}");
    }
}

#[tokio::test]
async fn own_commits_stay_in_when_they_are_merged_or_rewritten() {
    for script in [
        "commit a; commit b; git -C ~/main merge -q task",
        "commit a; others x; git -C ~/main merge -q task; others y; git merge -q main; commit b",
        "others x; git rebase -q main; commit a; git -C ~/main merge -q task; others y
            git rebase -q main; commit b",
        "commit a; git checkout -qb side; commit b; git checkout -q task; git merge -q --no-ff side",
        "commit a; commit b; git reset -q --soft HEAD~3; git commit -qm Squashed",
        "commit a; commit b; git rebase -q --force-rebase --root",
    ] {
        assert_eq!(changed_by(script).await, ["a", "b"], "{script}");
    }
}

#[tokio::test]
async fn in_one_file_the_tasks_lines_are_told_from_earlier_and_merged_ones() {
    let scratch = Scratch::with("");
    let change =
        |line: &str| format!("sed 's/^{line}$/{line} changed/' notes > ~/new; cp ~/new notes");
    scratch.sh(&format!(
        "git checkout -qb other; {}; git commit -qam Other; git checkout -q main",
        change("2")
    ));
    scratch.sh(&change("15"));
    scratch.begin("t").await;
    scratch.sh(&format!("{}; git commit -qam Own; git rebase -q other", change("28")));
    let diff = scratch.diff("t").await;
    let changes: Vec<_> =
        diff.patch.lines().skip(4).filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changes, ["-28", "+28 changed"]);
    assert!(diff.remarks[0].contains(&scratch.sh("git rev-parse --short=7 other")), "{diff:?}");
    scratch.sh("git apply --reverse ~/patch");
}
