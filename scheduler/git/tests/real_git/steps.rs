//! What is recorded of each step, and what can be read once the checkout is gone.

use lanes_git::Totals;
use lanes_proto::FIRST_JOB;

use crate::scratch::{Scratch, assert_fails, despite_drops};
use crate::working::Working;

fn files_of(scratch: &Scratch, seq: u32) -> Option<String> {
    scratch.snapshots.files_of("t", seq).unwrap().map(|files| files.join(" "))
}

#[tokio::test]
async fn a_step_has_its_own_changes_and_the_totals_are_of_all() {
    let scratch = Scratch::with("seq 100 > old");
    let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
    let first = scratch.step(1, "echo more >> notes; mv old new; printf '\\0' > binary").await;
    assert_eq!(first.totals, Totals { files: 3, added: 1, removed: 0 });
    let stat = snapshots.stat(&git, root, "t", Some(1)).await.unwrap();
    let stat: Vec<_> =
        stat.iter().map(|file| (&*file.old_path, &*file.path, file.added, file.binary)).collect();
    assert_eq!(stat, [("", "binary", 0, true), ("old", "new", 0, false), ("", "notes", 1, false)]);

    assert_eq!(scratch.step(FIRST_JOB, "git add -A; git commit -qm All").await, first);
    scratch.sh("echo > persons");
    snapshots.before_step(&git, root, "t", 2).await.unwrap();
    scratch.sh("echo > earlier");
    snapshots.before_step(&git, root, "t", 2).await.unwrap();
    scratch.sh("rm binary");
    assert_eq!(snapshots.stat(&git, root, "t", Some(2)).await.unwrap().len(), 1);
    assert_eq!(files_of(&scratch, 2), None);
    let second =
        snapshots.after_step(&git, root, "t", 2, std::time::SystemTime::now()).await.unwrap();
    scratch.sh("echo > later");
    assert_eq!(
        snapshots.after_step(&git, root, "t", 2, std::time::SystemTime::now()).await.unwrap(),
        second
    );
    assert_ne!(scratch.look().await.tree, second.tree);
    let files = [1, FIRST_JOB, 2].map(|seq| files_of(&scratch, seq).unwrap());
    assert_eq!(files, ["binary new notes old", "", "binary"]);
    assert_fails(snapshots.diff(&git, root, "t", Some(3)).await, "turn 3");
}

#[tokio::test]
async fn a_look_differs_just_if_a_file_that_is_not_ignored_does_and_stores_nothing() {
    let scratch = Scratch::with("echo out > .gitignore");
    let mut last =
        scratch.step(1, "echo 1 > new; dd if=/dev/null of=large bs=1048576 seek=17").await;
    let stored = || scratch.sh("find ~/state -type f | sort | xargs cksum");
    let before = stored();
    for (script, differs) in [
        ("echo > out; touch notes new", false),
        ("touch -r new ~/time; echo 2 > new; touch -r ~/time new", true),
        ("chmod +x new", true),
        ("echo >> large", true),
        ("git update-index --assume-unchanged notes", false),
        ("echo >> notes", true),
    ] {
        scratch.sh(script);
        let look = scratch.look().await;
        assert_eq!(look.tree != last.tree, differs, "{script}");
        last = look;
    }
    assert_eq!(stored(), before);
}

#[tokio::test]
async fn a_step_in_a_checkout_at_rest_runs_no_git_and_still_sees_the_next_edit() {
    let mut scratch = Scratch::with("");
    scratch.sh(r#"mkdir ~/bin; printf '#!/bin/sh\necho >> ~/calls; exec %s "$@"\n' "$(command -v git)" > ~/bin/git
        chmod +x ~/bin/git"#);
    let path = scratch.environment.vars.get_mut("PATH").unwrap();
    *path = format!("{}/bin:{path}", scratch.top.display());
    // Times tell of an edit only once the file system's clock has moved on from the last.
    let first = scratch.step(1, "echo 1 > new; echo >> notes; sleep 0.02").await;
    scratch.sh(": > ~/calls");
    assert_eq!(scratch.step(2, "true").await, first);
    assert_eq!(scratch.sh("wc -l < ~/calls") == "0", lanes_git::keeps_times(&scratch.top));
    scratch.step(3, "touch -r new ~/time; echo 2 > new; touch -r ~/time new").await;
    assert_eq!(files_of(&scratch, 3).unwrap(), "new");
}

#[tokio::test]
async fn a_turn_leaves_out_what_a_rebase_brought_in() {
    let task = Working::on("").await;
    task.turn(1, "commit a").await;
    task.turn(2, "person commit x; git rebase -q main; commit b").await;
    assert_eq!(files_of(&task.scratch, 2).unwrap(), "b");
    let undone = task.scratch.undo(1, Some(0)).await.unwrap();
    assert_eq!(undone.files, ["a", "b"]);
    assert_eq!(task.scratch.sh("git diff --stat main; ls | xargs"), "notes x");
}

#[tokio::test]
async fn diffs_outlive_the_worktree_and_the_repository_and_a_new_baseline_starts_afresh() {
    let task = Working::on("").await;
    let Working { scratch, request } = &task;
    let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
    task.turn(1, "commit a; echo gone > b").await;
    task.turn(2, "echo kept > b; change 3 three").await;
    task.person("commit x");
    let patches = async || {
        let mut patches = Vec::new();
        for turn in [None, Some(1), Some(2)] {
            patches.push(snapshots.diff(&git, root, "t", turn).await.unwrap().patch);
        }
        patches
    };
    let before = patches().await;
    task.land().await;
    task.person("mv .git/objects ~/objects; mkdir .git/objects");
    assert_eq!(patches().await, before);
    assert_eq!(scratch.look().await.totals.files, 3);
    assert_fails(scratch.undo(1, None).await, "landed");

    task.person("rmdir .git/objects; mv ~/objects .git/objects");
    let base = lanes_git::worktrees::Base::Revision("main".into());
    lanes_git::worktrees::prepare(&git, &request.tree, &base, &[]).await.unwrap();
    task.turn(3, "echo > c").await;
    assert_eq!(scratch.changed("t").await, ["c"]);
    assert_eq!(patches().await[1..], before[1..]);
    assert_fails(scratch.undo(1, Some(1)).await, "--to 2");
    assert_eq!(scratch.undo(1, None).await.unwrap().to, 2);
}

#[tokio::test]
async fn calls_that_are_dropped_at_any_point_happen_once() {
    let task = Working::on("").await;
    let scratch = &task.scratch;
    let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
    let before = scratch.files();
    despite_drops(|| snapshots.before_step(&git, root, "t", 1)).await;
    scratch.sh("commit a; rm notes; mkdir notes; echo > notes/inner");
    despite_drops(|| snapshots.after_step(&git, root, "t", 1, std::time::SystemTime::now())).await;
    let undone = despite_drops(|| scratch.undo(1, None)).await;
    assert_eq!((undone.to, undone.files.join(" ")), (0, "a notes notes/inner".into()));
    assert_eq!(scratch.files(), before);
    assert_eq!(scratch.sh("git status --short; git log --format=%s"), "Start");
}

#[tokio::test]
async fn an_edit_that_git_cannot_tell_by_its_times_is_in_the_diff_and_stops_an_undo() {
    let scratch = Scratch::with("git config core.trustctime false");
    scratch.step(1, "echo 1 > new; touch -t 200101010000 new").await;
    scratch.sh("echo 2 > new; touch -t 200101010000 new");
    assert!(scratch.diff("t").await.patch.ends_with("+2\n"));
    assert_fails(scratch.undo(1, None).await, "would overwrite changes in new");
}
