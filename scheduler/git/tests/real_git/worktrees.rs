//! Making and removing worktrees, in every layout.

use std::path::Path;
use std::time::Duration;

use lanes_git::worktrees::{self, Care, Plan, Tree};

use crate::scratch::Scratch;

async fn plan(scratch: &Scratch) -> Plan {
    let folder = scratch.top.join("state/worktrees");
    worktrees::plan(&scratch.git(), &scratch.root, &folder, "t", None).await.unwrap().unwrap()
}

async fn made(scratch: &Scratch) -> Tree {
    let Plan { tree, start, .. } = plan(scratch).await;
    worktrees::create(&scratch.git(), &tree, &start).await.unwrap();
    tree
}

/// The branches but `main`, and what is left of worktrees.
fn traces(scratch: &Scratch) -> String {
    scratch.sh("{ git for-each-ref --format='%(refname:short)' refs/heads | grep -vx main || true
        ls -A ~/state/worktrees; ls .git/worktrees || true; find .git -name '*.lock'; } | xargs")
}

#[tokio::test]
async fn work_in_any_layout_keeps_a_worktree_until_it_is_forced() {
    for (script, expected) in [
        ("commit a; git -C ~/project checkout -q --detach lanes/t", "unmerged commits"),
        ("commit a; git worktree add -q --detach ~/other", "unmerged commits"),
        ("commit a; git symbolic-ref refs/remotes/alias refs/heads/lanes/t", "unmerged commits"),
        (
            "commit a; git update-ref refs/worktree/x HEAD; git reset -q --hard main",
            "unmerged commits",
        ),
        ("git checkout -q --detach; commit a; rm -r $PWD", "unmerged commits"),
        ("git worktree add -q --detach out/in; echo edit >> out/in/notes", "uncommitted work in"),
        ("git worktree add -q --detach out/in; cd out/in; commit a", "unmerged commits"),
        ("git worktree add -q --detach --lock out/in", "git's lock on"),
        ("git init -q out/deep/in; echo > out/deep/in/new", "uncommitted work in"),
        ("git clone -q . out/in; cd out/in; commit a", "commits that are only in"),
        (
            "git clone -q . out/in; cd out/in; echo > notes; git stash -q",
            "commits that are only in",
        ),
        ("git init -q --bare out/in; git push -q out/in HEAD", "commits that are only in"),
        (
            "git clone -q . ~/far; git -C ~/far worktree add -q --detach $PWD/out/in; cd out/in; commit a",
            "commits that are only in",
        ),
        (
            "git init -q in; (cd in; commit a); git add in; git commit -qm In; git tag kept",
            "commits that are only in",
        ),
        (
            "mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib
            git commit -qm Lib; git tag kept; echo > lib/new.c",
            "a submodule that is not checked out",
        ),
        (
            "git clone -q . out/in; git -C out/in worktree add -q --detach ~/far",
            "the repository of the worktree",
        ),
        (
            "echo > notes; git rebase -q --autostash --exec false --root || true",
            "an unfinished rebase",
        ),
    ] {
        let scratch = Scratch::with("echo out > .gitignore");
        let git = scratch.git();
        let tree = made(&scratch).await;
        scratch.sh_in(&tree.path, script);
        let work = worktrees::unsaved(&git, &tree, &[]).await.unwrap();
        assert!(work.as_ref().is_some_and(|work| work.contains(expected)), "{script}: {work:?}");
        let before = traces(&scratch);
        worktrees::remove(&git, &tree, Care::Examine).await.unwrap_err();
        assert_eq!(traces(&scratch), before);
        worktrees::remove(&git, &tree, Care::Discard).await.unwrap();
        assert_eq!(traces(&scratch).replace("other", ""), "", "{script}");
    }
}

#[tokio::test]
async fn what_is_safe_elsewhere_does_not_keep_a_worktree() {
    for (script, left, check) in [
        (
            "git clone -q . out/in; mkdir out/cache; touch out/cache/.git; chmod 500 out/cache",
            "",
            "true",
        ),
        ("git worktree add -q -b side out/in; cd out/in; commit a", "side", "git show side:a"),
        ("commit a; echo > notes; git stash -q; git tag kept", "", "git stash pop"),
        (
            "commit a; git -C ~/project checkout -q --ignore-other-worktrees lanes/t",
            "lanes/t",
            "git show HEAD:a",
        ),
        (
            "git init -q --bare data; git push -q data HEAD; git add data; git commit -qm Data; git tag kept",
            "",
            "true",
        ),
    ] {
        let scratch = Scratch::with("echo out > .gitignore");
        let tree = made(&scratch).await;
        scratch.sh_in(&tree.path, script);
        for _again in 0..2 {
            worktrees::remove(&scratch.git(), &tree, Care::Examine).await.expect(script);
            assert_eq!(traces(&scratch), left, "{script}");
        }
        scratch.sh(check);
    }
}

#[tokio::test]
async fn a_branch_that_another_checkout_stands_on_outlives_even_force() {
    for other in ["checkout -q --ignore-other-worktrees", "worktree add -qf ~/other"] {
        let scratch = Scratch::with("");
        let tree = made(&scratch).await;
        scratch.sh(&format!("git {other} lanes/t"));
        worktrees::remove(&scratch.git(), &tree, Care::Discard).await.unwrap();
        assert_eq!(traces(&scratch).replace(" other", ""), "lanes/t", "{other}");
    }
}

#[tokio::test]
async fn a_name_is_found_whatever_branches_there_are() {
    for (script, expected) in [
        ("git branch lanes", "lanes-t"),
        ("git branch lanes; git branch lanes-t", "lanes-t-2"),
        ("git branch lanes/t/below", "lanes/t-2"),
        (
            "git worktree add -q --detach ~/state/worktrees/t; rm -r ~/state/worktrees/t",
            "lanes/t-2",
        ),
    ] {
        let scratch = Scratch::with("");
        scratch.sh(script);
        let tree = made(&scratch).await;
        assert_eq!(scratch.sh_in(&tree.path, "git branch --show-current"), expected);
    }
}

#[tokio::test]
async fn a_failure_leaves_only_the_name_and_takes_nothing_from_others() {
    let scratch = Scratch::with("");
    let git = scratch.git();
    let Plan { tree, start, .. } = plan(&scratch).await;
    scratch.sh("git branch lanes/t");
    worktrees::create(&git, &tree, &start).await.unwrap_err();
    worktrees::remove(&git, &tree, Care::Discard).await.unwrap();
    assert_eq!(traces(&scratch), "lanes/t");

    scratch.sh("git branch -d lanes/t");
    let Plan { tree, start, .. } = plan(&scratch).await;
    scratch.sh("echo '* filter=broken' > .git/info/attributes
        git config filter.broken.smudge false; git config filter.broken.required true");
    let error = worktrees::create(&git, &tree, &start).await.unwrap_err();
    assert!(error.to_string().contains("broken"), "{error}");
    std::fs::remove_dir(&tree.path).expect("an empty folder");
    assert_eq!(traces(&scratch), "");
}

#[tokio::test]
async fn one_that_is_dropped_at_any_point_is_finished_and_a_whole_one_is_left_alone() {
    let mut scratch = Scratch::with("");
    scratch.environment.umask = Some(0o027);
    let Plan { tree, start, .. } = plan(&scratch).await;
    let create = || {
        let (git, tree, start) = (scratch.git(), tree.clone(), start.clone());
        tokio::spawn(async move { worktrees::create(&git, &tree, &start).await })
    };
    for wait in (0..).map(|step| Duration::from_millis(step * step / 2)) {
        let making = create();
        tokio::time::sleep(wait).await;
        making.abort();
        if let Ok(made) = making.await {
            made.unwrap();
            break;
        }
    }
    assert_eq!(
        scratch.sh_in(&tree.path, "ls -ld . notes | cut -c-10 | xargs"),
        "drwxr-x--- -rw-r-----"
    );
    assert_eq!(worktrees::unsaved(&scratch.git(), &tree, &[]).await.unwrap(), None);
    scratch.sh_in(&tree.path, "echo > work");
    create().await.unwrap().unwrap();
    assert!(Path::new(&tree.path).join("work").exists());
    assert_eq!(traces(&scratch), "lanes/t t t");
}
