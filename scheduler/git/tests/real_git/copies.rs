//! Copied files are in no diff and no landing, whether or not the worktree's git ignores them.

use lanes_git::worktrees::{self, Base};

use crate::working::Working;

#[tokio::test]
async fn a_copy_that_only_its_origin_ignores_is_in_no_patch() {
    let task = Working::on("").await;
    let Working { scratch, request } = &task;
    task.person("echo .env2 >> .gitignore; echo SECRET > .env2");
    worktrees::prepare(&scratch.git(), &request.tree, &Base::AsItIs, &[".env2".into()])
        .await
        .unwrap();
    task.turn(1, "echo more >> .env2; echo > a").await;
    task.turn(2, "git add -A; git commit -qm All").await;
    task.turn(3, "echo more >> .env2").await;
    for turn in [None, Some(1), Some(2), Some(3)] {
        let diff = scratch.snapshots.diff(&scratch.git(), &scratch.root, "t", turn).await.unwrap();
        assert!(!diff.patch.contains("SECRET"), "{turn:?}: {}", diff.patch);
    }
    assert_eq!(scratch.changed("t").await, ["a"]);
}

#[tokio::test]
async fn a_copy_that_the_base_has_committed_does_not_land() {
    let first = Working::on("").await;
    first.turn(1, "git add -f .env; git commit -qm Secret").await;
    let task = first.beside("u", &Base::Revision("lanes/t".into())).await;
    task.turn(1, "echo more >> .env; echo > a").await;
    assert_eq!(task.scratch.changed("t").await, ["a"]);
    task.land().await;
    assert_eq!(task.person("git ls-files | xargs"), ".gitignore a notes");
}
