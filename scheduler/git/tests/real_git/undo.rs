//! Taking turns back, and what an undo leaves alone.

use lanes_proto::FIRST_JOB;

use crate::scratch::{Scratch, assert_fails};
use crate::working::Working;

#[tokio::test]
async fn undo_goes_back_and_forwards_and_leaves_the_repository_and_other_files_alone() {
    let scratch = Scratch::with("");
    scratch.sh("echo mine >> notes; echo staged > staged; git add staged");
    let mut states = vec![scratch.files()];
    for (seq, script) in [
        (1, "echo 1 >> notes; commit a"),
        (2, "rm staged; mkdir d; ln -s ../a d/link"),
        (3, "rm -r d; echo > d; chmod +x a"),
    ] {
        scratch.step(seq, script).await;
        states.push(scratch.files());
    }
    scratch.step(FIRST_JOB, "echo formatted >> notes").await;
    states.push(scratch.files());
    let repository = scratch.repository();
    for (number, (to, position, state)) in
        (1..).zip([(None, 2, 2), (None, 3, 4), (Some(0), 0, 0), (Some(3), 3, 3), (Some(1), 1, 1)])
    {
        let undone = scratch.undo(number, to).await.unwrap();
        assert_eq!(scratch.undo(number, to).await.unwrap(), undone);
        assert_eq!((undone.to, &scratch.files()), (position, &states[state]), "undo {number}");
        assert_eq!(undone.look, scratch.look().await);
    }
    assert!(scratch.repository() == repository);
    assert_fails(scratch.undo(6, Some(1)).await, "already");
    assert_fails(scratch.undo(6, Some(9)).await, "turn 9");
    scratch.step(4, "echo > b").await;
    scratch.sh("echo > persons");
    assert_eq!(scratch.undo(6, None).await.unwrap().to, 1);
    assert_eq!(scratch.sh("ls | xargs"), "a notes persons staged");
    scratch.step(5, "true").await;
    assert_fails(scratch.undo(7, None).await, "--to");
}

#[tokio::test]
async fn it_touches_nothing_if_somebody_else_has_changed_a_file() {
    for (between, afterwards, named) in [
        ("true", "echo mine >> a", "in a;"),
        ("echo mine >> a", "true", "in a;"),
        ("true", "echo a > .git/info/exclude; echo mine >> a", "in a;"),
        (
            "true",
            "echo notes > .git/info/exclude; mkdir notes; echo > notes/mine",
            "in notes/mine;",
        ),
        ("true", "ln -s ~ d", "in d;"),
    ] {
        let scratch = Scratch::with("mkdir d; echo > d/file");
        scratch.step(1, "echo 1 > a; echo > b; rm -r notes d").await;
        scratch.sh(between);
        scratch.step(2, "echo 2 >> a").await;
        scratch.sh(afterwards);
        let before = scratch.files();
        assert_fails(scratch.undo(1, Some(0)).await, named);
        assert_eq!(scratch.files(), before);
    }
}

#[tokio::test]
async fn no_file_is_deleted_for_having_come_into_sight_or_gone_out_of_it() {
    let scratch = Scratch::with("printf '.env\\nout\\n' > .gitignore");
    scratch.sh("echo KEY=1 > .env; echo mine > loose");
    scratch.step(1, "echo built > out; echo 1 > cache").await;
    scratch.step(2, "printf 'loose\\ncache\\n' > .gitignore").await;
    scratch.step(3, "echo 2 > cache").await;
    assert_eq!(scratch.undo(1, Some(0)).await.unwrap().files, [".gitignore", "cache"]);
    assert_eq!(scratch.sh("cat .env loose out | xargs"), "KEY=1 mine built");
}

#[tokio::test]
async fn filters_and_permissions_come_back_right() {
    let scratch = Scratch::with(
        "git lfs install --local; git lfs track '*.bin'; git-crypt init
        printf '*.key filter=git-crypt\\n*.bat text eol=crlf\\n' >> .gitattributes
        echo large > a.bin; echo secret > a.key; printf 'one\\r\\n' > a.bat",
    );
    scratch.sh("echo loose > b.bin; echo private > token; chmod 600 token a.key");
    let before = scratch.files();
    scratch
        .step(
            1,
            "echo other > a.bin; rm b.bin token; echo leak >> a.key; printf 'two\\r\\n' >> a.bat",
        )
        .await;
    let (after, repository) = (scratch.files(), scratch.repository());
    scratch.undo(1, None).await.unwrap();
    assert_eq!(scratch.files(), before);
    assert_eq!(scratch.sh("ls -l a.key token | cut -c-10 | xargs"), "-rw------- -rw-------");
    scratch.undo(2, None).await.unwrap();
    assert_eq!(scratch.files(), after);
    assert!(scratch.repository() == repository);

    scratch.sh("git config filter.git-crypt.smudge false");
    assert_fails(scratch.undo(3, None).await, "git-crypt");
    assert_eq!(scratch.files(), after);
}

#[tokio::test]
async fn in_its_own_worktree_unpublished_commits_come_off_the_branch_and_back() {
    let task = Working::on("").await;
    let scratch = &task.scratch;
    let state = || scratch.sh("{ git log --format=%s; git status --short; } | xargs");
    task.turn(1, "commit a; echo > loose").await;
    task.turn(2, "git add loose; git commit -qm loose; commit b; echo > c; git add c").await;
    scratch.undo(1, None).await.unwrap();
    assert_eq!(state(), "a Start ?? loose");
    scratch.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    scratch.undo(2, None).await.unwrap();
    assert_eq!(state(), "b loose a Start ?? c");

    scratch.sh("git update-ref refs/remotes/origin/t HEAD~2");
    let undone = scratch.undo(3, Some(0)).await.unwrap();
    assert_eq!(state(), "a Start D a");
    assert!(undone.remarks[0].contains("a remote, and stay"), "{undone:?}");
    assert_eq!(scratch.changed("t").await, [""; 0]);
}
