//! Git behaves as it does in the submitter's shell, whichever shell started the scheduler.

use std::os::unix::fs::symlink;

use lanes_tests::home::Home;

use crate::checkouts::{changed, checkout, stored};

/// A checkout whose scheduler runs already, and a line that puts `program` on a shell's `PATH`.
fn with_program(program: &str) -> (Home, &'static str) {
    let home = checkout();
    home.ok(&["ls"]);
    home.sh("mkdir ~/tools");
    let installed = which::which(program).unwrap_or_else(|_| panic!("this test needs {program}"));
    symlink(installed, home.root().join("user/tools").join(program)).unwrap();
    (home, "export PATH=$HOME/tools:$PATH")
}

#[test]
fn a_task_submitted_through_an_alias_in_a_linked_worktree_commits_to_its_own_branch() {
    let home = checkout();
    home.sh("git worktree add -q -b mine ../linked; git config alias.lanes '!lanes'; cd ../linked
        git lanes run -a shell --worktree -n t 'echo x > x; git add x; git commit -qm Work'");
    assert_eq!(
        home.sh("git log -1 --format=%s mine; git log -1 --format=%s lanes/t"),
        "Start\nWork"
    );
    assert_eq!(home.sh("cd ../linked; git status --porcelain"), "");
    assert!(home.sh("cd ../linked; git lanes diff t").ends_with("+x"));
}

#[test]
fn the_submitters_settings_hold_for_a_diff_and_for_rm_from_any_shell() {
    let home = checkout();
    home.ok(&["ls"]);
    home.sh("export GIT_CONFIG_GLOBAL=~/work.gitconfig; echo '*.key' > ~/ignored
        git config --global core.excludesFile ~/ignored
        lanes run -a shell --worktree -n t 'echo secret > my.key; echo x > x'");
    assert_eq!(changed(&home, "t"), ["x"]);
    home.ok(&["send", "t", "rm x"]);
    home.ok(&["rm", "t"]);
}

#[test]
fn a_worktree_is_checked_out_with_the_submitters_ssh_agent_and_umask() {
    let home = checkout();
    home.ok(&["ls"]);
    let seen = home.sh(r#"echo 'notes.txt filter=remote' > .git/info/attributes
        git config filter.remote.smudge 'echo ${SSH_AUTH_SOCK##*/}'; umask 027
        SSH_AUTH_SOCK=~/my-agent lanes run -q -a shell --worktree 'cat notes.txt; ls -l notes.txt | cut -c-10'"#);
    assert_eq!(seen, "my-agent\n-rw-r-----");
}

#[test]
fn git_lfs_fills_a_worktree_and_keeps_nothing_uncommitted_in_the_repository() {
    let (home, shell) = with_program("git-lfs");
    let sh = |script: &str| home.sh(&format!("{shell}\n{script}"));
    sh("git lfs install --local; git lfs track '*.bin'; echo first > a.bin; git add -A; git commit -qm Large
        echo private > mine.bin");
    let kept = || home.sh("find .git/lfs .git/objects -type f | sort");
    let before = kept();
    sh("lanes run -a shell -n here 'echo changed > mine.bin'");
    let task = "lanes run -q -a shell --worktree -n t 'cat a.bin; echo other > a.bin'";
    assert_eq!(sh(task), "first");
    assert!(home.ok(&["diff", "t"]).contains("\n+oid sha256:"));
    home.run(&["rm", "t"]).exits(1).says("uncommitted work");
    assert_eq!(changed(&home, "here"), ["mine.bin"]);
    assert_eq!(kept(), before);

    // Each diff says how git finds the content that its pointers stand for.
    for (task, flag, file, content) in
        [("t", "", "a.bin", "other"), ("here", "-R", "mine.bin", "private")]
    {
        let advice = home.run(&["diff", task]).exits(0).stderr;
        let apply = advice.split('`').find(|part| part.ends_with("git apply")).expect(&advice);
        assert_eq!(sh(&format!("lanes diff {task} | {apply} {flag}; cat {file}")), content);
    }
    home.ok(&["rm", "here"]);
    home.until("the content to go", || !stored(&home).contains("private"));
}

#[test]
fn a_git_crypt_repository_gets_a_worktree_and_its_secrets_stay_encrypted() {
    let (home, shell) = with_program("git-crypt");
    let sh = |script: &str| home.sh(&format!("{shell}\n{script}"));
    sh("git-crypt init; echo 'secret filter=git-crypt diff=git-crypt' > .gitattributes
        echo hunter2 > secret; git add -A; git commit -qm Secret");
    let task = "lanes run -q -a shell --worktree -n t 'cat secret; echo hunter3 > secret'";
    assert_eq!(sh(task), "hunter2");
    assert_eq!(changed(&home, "t"), ["secret"]);
    assert!(!stored(&home).contains("hunter"));
    assert_eq!(sh("lanes diff t | git apply; cat secret"), "hunter3");

    sh("lanes send t 'git commit -qam Rotated'; git checkout -q secret; git merge -q lanes/t");
    home.ok(&["rm", "t"]);
    assert_eq!(sh("git status --porcelain; cat secret"), "hunter3");
}
