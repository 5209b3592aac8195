//! Getting a worktree ready: its base, and its copies of ignored files.

use lanes_git::worktrees::{self, Base};

use crate::scratch::{Scratch, assert_fails, despite_drops};
use crate::working::{Working, worktree};

#[tokio::test]
async fn ignored_files_are_copied_with_their_modes_and_links_and_nothing_from_outside() {
    let scratch =
        Scratch::with("printf '.env*\\ndeps\\nfar\\n' > .gitignore; mkdir app; echo > app/code");
    scratch.sh("echo KEY > .env; chmod 600 .env; echo > app/.env.local; mkdir -p deps/in ~/outside
        echo > deps/in/.env.test; ln -s in deps/link; chmod 555 deps/in; echo > ~/outside/file; ln -s ~/outside far");
    let tree = worktree(&scratch, "t").await;
    let names = [
        "./.env",
        "**/.env.*",
        "deps/",
        "notes",
        "none",
        "../outside",
        "/etc",
        "far/file",
        "far/*",
        ".git",
        "[",
    ];
    let (git, names) = (scratch.git(), names.map(String::from));
    let prepared = despite_drops(|| worktrees::prepare(&git, &tree, &Base::AsItIs, &names)).await;
    assert_eq!(prepared.copied, [".env", "app/.env.local", "deps"]);
    assert_eq!(prepared.remarks.len(), 8, "{prepared:?}");
    let modes = scratch
        .sh_in(&tree.path, "ls -ld .env deps/in deps/link | cut -c-10 | xargs; echo mine > .env");
    assert!(modes.starts_with("-rw------- dr-xr-xr-x l"), "{modes}");
    assert_eq!(worktrees::prepare(&git, &tree, &Base::AsItIs, &names).await.unwrap(), prepared);
    assert_eq!(scratch.sh_in(&tree.path, "cat .env; ls .. | xargs; chmod -R u+w ~"), "mine\nt");
}

#[tokio::test]
async fn a_worktree_starts_from_anothers_work_as_it_is_then_and_both_land() {
    let parent = Working::on("").await;
    let scratch = &parent.scratch;
    let (git, tree) = (scratch.git(), worktree(scratch, "child").await);
    parent.turn(1, "commit a; change 3 three; git add notes; echo > new; git add -f .env").await;
    let state = || {
        scratch
            .sh("git status --short; git rev-parse HEAD; cksum $(git rev-parse --git-path index)")
    };
    state();
    let before = state();
    let base = Base::Work {
        root: scratch.root.clone(),
        tree: Some(parent.request.tree.clone()),
        message: "Parent".into(),
        copied: vec![".env".into()],
    };
    let prepared = despite_drops(|| worktrees::prepare(&git, &tree, &base, &[])).await;
    assert_eq!(state(), before);
    let child = |script| scratch.sh_in(&tree.path, script);
    assert_eq!(prepared.base, Some(child("echo lanes/t at $(git rev-parse --short HEAD)")));
    let contents =
        "{ git status --short; git log --format=%s; git ls-files; grep three notes; } | xargs";
    assert_eq!(child(contents), "Parent a Start .gitignore a new notes three");
    parent.turn(2, "echo > later").await;
    assert_eq!(worktrees::prepare(&git, &tree, &base, &[]).await.unwrap(), prepared);

    parent.land().await;
    child("sed s/three/drei/ notes > ~/notes; cp ~/notes notes");
    let mut child = parent;
    child.scratch.root = tree.path.clone();
    child.request.tree = worktrees::Tree { base: prepared.base.unwrap(), ..tree };
    child.scratch.snapshots.forget("t").await.unwrap();
    child.land().await;
    assert_eq!(
        child.person("grep -c drei notes; git ls-files | xargs"),
        "1\n.gitignore a later new notes"
    );
}

#[tokio::test]
async fn only_an_untouched_worktree_moves_to_its_base() {
    let scratch = Scratch::with("");
    let git = scratch.git();
    let trees = [worktree(&scratch, "t").await, worktree(&scratch, "u").await];
    scratch.sh("git checkout -qb side; commit a; git checkout -q main; git tag side; echo > ~/state/worktrees/u/mine");
    let base = Base::Revision("side".into());
    assert_fails(
        worktrees::prepare(&git, &trees[0], &Base::Revision("none".into()), &[]).await,
        "none names no commit",
    );
    let moved = worktrees::prepare(&git, &trees[0], &base, &[]).await.unwrap();
    let stayed = worktrees::prepare(&git, &trees[1], &base, &[]).await.unwrap();
    assert!(
        moved.base.unwrap().starts_with("side at ")
            && stayed.base.is_none()
            && stayed.remarks.len() == 1
    );
    assert_eq!(
        trees.map(|tree| scratch.sh_in(&tree.path, "ls | xargs")),
        ["a notes", "mine notes"]
    );

    let folder = scratch.top.join("state/worktrees");
    for (revision, expected) in [
        ("side", Some(Some("side"))),
        ("HEAD~0", Some(None)),
        ("none", None),
        ("--all", None),
        ("HEAD:notes", None),
    ] {
        let plan =
            worktrees::plan(&git, &scratch.root, &folder, "v", Some(revision)).await.unwrap();
        assert_eq!(plan.as_ref().map(|plan| plan.start_branch.as_deref()), expected, "{revision}");
    }
}

#[tokio::test]
async fn a_shared_core_worktree_sends_no_git_to_the_persons_files() {
    let task = Working::on(r#"git config core.worktree "$PWD"; git config extensions.worktreeConfig true; echo > kept"#).await;
    task.person("echo mine > kept; commit x");
    let other = worktree(&task.scratch, "u").await;
    assert_eq!(task.scratch.sh_in(&other.path, "git rev-parse --show-toplevel"), other.path);
    // Lanes does not rely on the setting that it made for the agent's sake.
    task.turn(1, "git config --worktree --unset core.worktree; echo > a").await;
    task.turn(2, "echo agents > kept").await;
    task.scratch.undo(1, None).await.unwrap();
    task.land().await;
    assert_eq!(
        task.person("git status --short; cat kept; ls | xargs"),
        "M kept\nmine\na kept notes x"
    );
}
