//! What a snapshot holds, where it is kept, and when it goes.

use std::path::Path;

use lanes_git::lasting;

use crate::scratch::{Scratch, files};

/// Every object in the state folder, as text.
fn stored(scratch: &Scratch) -> String {
    scratch.sh("for objects in $(find ~/state -name objects -prune); do
        GIT_OBJECT_DIRECTORY=$objects git cat-file --batch --batch-all-objects; done")
}

#[tokio::test]
async fn committed_files_are_stored_once_and_the_rest_goes_with_its_task() {
    let scratch = Scratch::with("echo the-committed > shared");
    scratch.sh("echo the-untracked > secret; echo the-staged > staged; git add staged");
    scratch.begin("a").await;
    scratch.sh("git rm -qf staged; rm secret; commit more");
    scratch.begin("b").await;
    scratch.sh("echo the-later > later");
    assert_eq!(scratch.changed("a").await, ["later", "more", "secret", "staged"]);
    let count = |text: &str| stored(&scratch).matches(text).count();
    assert_eq!(
        ["the-committed", "the-untracked", "the-staged", "the-later"].map(count),
        [1, 1, 1, 0]
    );
    assert_eq!(scratch.sh("find ~/state/snapshots -type d -perm -001"), "");

    scratch.snapshots.forget("a").await.unwrap();
    assert_eq!(["the-committed", "the-untracked", "the-staged"].map(count), [1, 0, 0]);
    scratch.sh("rm -rf .git shared; git init -q");
    assert!(scratch.diff("b").await.patch.contains("-the-committed"));
    for _again in 0..2 {
        scratch.snapshots.forget("b").await.unwrap();
        assert_eq!(scratch.sh("ls ~/state/snapshots"), "");
    }
}

#[tokio::test]
async fn many_baselines_share_few_packs() {
    let scratch = Scratch::with("");
    for task in 0..33 {
        scratch.begin(&task.to_string()).await;
        scratch.sh("commit notes");
    }
    let packs = scratch.sh("ls ~/state/snapshots/*/committed/objects/pack/*.pack");
    assert!(packs.lines().count() < 8, "{packs}");
    scratch.sh("rm -rf .git; git init -q");
    assert!(scratch.diff("31").await.patch.ends_with(" notes\n+notes\n+notes\n"));
}

#[tokio::test]
async fn what_was_ignored_at_the_start_is_never_new_and_is_named_if_it_changed() {
    let scratch = Scratch::with("printf '.env\\nout/\\nbig/\\n' > .gitignore");
    scratch.sh("echo KEY=1 > .env; mkdir out big; echo > out/old; cd big; seq 2001 | xargs touch; sleep 0.05");
    scratch.begin("t").await;
    scratch.sh("rm .gitignore; echo > out/new; echo KEY=2 >> .env; git add .env");
    assert_eq!(scratch.changed("t").await, [".gitignore", "out/new"]);
    let remarks = scratch.diff("t").await.remarks;
    assert!(remarks.len() == 1 && remarks[0].ends_with("at the start: .env."), "{remarks:?}");
}

#[tokio::test]
async fn a_file_that_crosses_the_size_limit_is_neither_deleted_nor_new() {
    let scratch = Scratch::with("");
    let large = |name: &str| format!("dd if=/dev/null of={name} bs=1048576 seek=17");
    scratch.sh(&format!("echo > grows; {}; mkdir sub; echo > sub/file", large("shrinks")));
    scratch.begin("t").await;
    scratch.sh(&format!("echo > shrinks; {}; git init -q sub", large("grows")));
    let diff = scratch.diff("t").await;
    assert_eq!(diff.patch, "");
    assert!(
        diff.remarks[0].ends_with(": grows, sub/.") && diff.remarks[1].ends_with(": shrinks."),
        "{diff:?}"
    );
}

#[tokio::test]
async fn no_file_is_read_through_a_link() {
    let scratch = Scratch::with("");
    scratch.sh("mkdir in ~/outside; echo > in/file; echo secret > ~/outside/file");
    scratch.begin("t").await;
    scratch.sh("rm -r in; ln -s ~/outside in; echo in > .git/info/exclude");
    let patch = scratch.diff("t").await.patch;
    assert!(patch.contains("deleted file") && !patch.contains("secret"), "{patch}");
}

#[tokio::test]
async fn only_the_files_that_are_not_utf8_take_the_binary_form() {
    let scratch = Scratch::with("echo '* diff' > .gitattributes; git config core.quotePath false");
    scratch.begin("t").await;
    scratch.sh("printf 'caf\\351\\n' > latin; echo café >> notes");
    let diff = scratch.diff("t").await;
    assert!(diff.patch.contains("+café\n") && diff.patch.contains("GIT binary patch"), "{diff:?}");
    assert!(diff.raw_patch.windows(6).any(|line| line == b"+caf\xe9\n"));
}

#[tokio::test]
async fn a_patch_of_uncommitted_lfs_content_applies_as_it_says_and_otherwise_does_no_harm() {
    let scratch =
        Scratch::with("git lfs install --local; git lfs track '*.bin'; echo first > a.bin");
    scratch.sh("echo mine >> notes; echo private > gone.bin; cp -a . ~/before");
    scratch.begin("t").await;
    scratch.sh("echo second > a.bin; echo new > 'n w.bin'; rm gone.bin; echo theirs >> notes");
    let repository = scratch.repository();
    let diff = scratch.diff("t").await;
    assert!(scratch.repository() == repository);
    assert!(diff.patch.contains("\n+oid sha256:"), "{diff:?}");

    let apply = diff.remarks[0].split('`').nth(1).unwrap();
    let copy = scratch.top.join("before");
    let root = Path::new(&scratch.root);
    let before = files(&copy);
    let after = files(root);
    for (folder, flag, from, to) in [(&*copy, "", &before, &after), (root, "-R", &after, &before)] {
        scratch.sh_in(folder, &format!("! git apply {flag} ~/patch"));
        assert_eq!(&files(folder), from);
        scratch.sh_in(folder, &format!("{apply} {flag} ~/patch"));
        assert_eq!(&files(folder), to);
    }
}

#[tokio::test]
async fn modes_and_line_ends_are_read_as_git_reads_them() {
    let scratch = Scratch::with("printf 'a\\r\\nb\\r\\n' > dos; echo > tool; chmod +x tool");
    scratch.sh("git config core.fileMode false; echo '* text=auto' > .git/info/attributes");
    scratch.begin("t").await;
    scratch.sh("printf 'c\\r\\n' >> dos; chmod -x tool; echo more >> tool");
    let patch = scratch.diff("t").await.patch;
    assert!(patch.contains(" b\r\n+c\r\n") && !patch.contains("mode"), "{patch}");
}

#[tokio::test]
async fn other_kinds_of_repository_have_diffs() {
    for making in [
        "git init -q --object-format=sha256; commit first",
        "git clone -q --shared ~/source .",
        "git clone -q --depth 1 file://$HOME/source .",
        "git clone -q --filter=blob:none --sparse file://$HOME/source .; git sparse-checkout set --sparse-index",
        "git clone -q ~/source .; git update-index --split-index",
        "git clone -q ~/source .; git checkout -qb side HEAD~; echo > last; git add last; git commit -qm Side; git merge -q main || true",
        "git clone -q ~/source .; git -c protocol.file.allow=always submodule -q add ~/source sub",
    ] {
        let scratch = Scratch::with("mkdir far; echo far > far/file");
        scratch.sh("commit last; git config uploadpack.allowFilter true; cd; mv project source; mkdir project");
        scratch.sh(making);
        let repository = scratch.repository();
        scratch.begin("t").await;
        scratch.sh("mkdir new; echo > new/file; echo > last");
        assert_eq!(scratch.changed("t").await, ["last", "new/file"], "{making}");
        assert!(scratch.repository() == repository, "{making}");
    }
}

#[tokio::test]
async fn an_overlooked_edit_is_seen_past_32_mib_of_index() {
    let scratch = Scratch::with("echo > zz");
    scratch.sh(
        "blob=$(git rev-parse :zz); folder=$(printf '%0250d/' 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
        seq 9000 | sed \"s|^|100644 $blob\t$folder|\" | git update-index --index-info
        git ls-files | git update-index --skip-worktree --stdin; git commit -qm Many
        test $(git ls-files | wc -c) -gt 33554432",
    );
    scratch.begin("t").await;
    scratch.sh("echo edit > zz");
    assert_eq!(scratch.changed("t").await, ["zz"]);
}

#[tokio::test]
async fn an_import_deletes_no_object_since_a_shared_clone_may_rely_on_it() {
    let scratch = Scratch::with("");
    scratch.sh("echo secret > secret; export GIT_INDEX_FILE=~/index
        git add -A; git update-ref refs/lanes/t $(git write-tree); unset GIT_INDEX_FILE
        git clone -q --shared . ~/clone; cd ~/clone; commit secret");
    for _again in 0..2 {
        scratch.snapshots.import(&scratch.git(), &scratch.root, "t").await.unwrap();
    }
    assert_eq!(scratch.sh("git -C ~/clone fsck --no-dangling; git for-each-ref refs/lanes"), "");
    scratch.sh("git gc -q --prune=now");
    scratch.sh("rm secret");
    assert!(scratch.diff("t").await.patch.ends_with("-secret\n"));
    scratch.snapshots.import(&scratch.git(), "/no/such/checkout", "v").await.unwrap();
}

#[tokio::test]
async fn a_baseline_that_is_dropped_at_any_point_can_be_taken_again() {
    let scratch = Scratch::with("");
    scratch.sh("echo mine >> notes; echo > untracked");
    for wait in (0..).map(|step| std::time::Duration::from_millis(step * step)) {
        let (snapshots, git, root) =
            (scratch.snapshots.clone(), scratch.git(), scratch.root.clone());
        let taking = tokio::spawn(async move { snapshots.before_step(&git, &root, "t", 1).await });
        tokio::time::sleep(wait).await;
        taking.abort();
        if let Ok(taken) = taking.await {
            taken.unwrap();
            break;
        }
    }
    scratch.sh("echo > new");
    assert_eq!(scratch.changed("t").await, ["new"]);
    assert!(
        !files(&scratch.top.join("state"))
            .keys()
            .any(|path| path.iter().any(|part| part == Path::new("scratch")))
    );
}

#[tokio::test]
async fn the_tree_of_a_snapshot_is_the_one_that_git_would_write() {
    let scratch = Scratch::with(
        "mkdir -p a/b 'x 1'; echo > a/b/c; echo > a.b; echo > a0; echo > 'x 1/y'; echo > f",
    );
    let look = scratch
        .step(1, "echo > a/b.c; echo > a/b/d; rm f; mkdir f 'z 2'; echo > f/g; echo > 'z 2/y'")
        .await;
    assert_eq!(look.tree, scratch.sh("git add -A; git write-tree"));
}

#[test]
fn what_lasts_of_an_environment_holds_no_secret() {
    let variables = [
        ("PATH", "/bin"),
        ("API_KEY", "secret"),
        ("GIT_DIR", "/elsewhere"),
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "http.extraHeader"),
        ("GIT_CONFIG_VALUE_0", "secret"),
        (
            "GIT_CONFIG_PARAMETERS",
            "'url.https://secret@host.insteadOf'='x' 'core.excludesFile'='/my rules'",
        ),
    ];
    let kept =
        lasting(&variables.map(|(name, value)| (name.into(), value.into())).into_iter().collect());
    let kept: Vec<_> = kept.vars.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let expected = [
        "GIT_CONFIG_COUNT=1",
        "GIT_CONFIG_KEY_0=core.excludesFile",
        "GIT_CONFIG_VALUE_0=/my rules",
        "PATH=/bin",
    ];
    assert_eq!(kept, expected);
}
