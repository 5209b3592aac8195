//! What a power cut leaves, laid out by hand. `cargo xtask systemd` cuts the power itself.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use lanes_git::landing::Advanced;
use lanes_git::{Boot, worktrees};

use crate::scratch::Scratch;
use crate::working::{Working, worktree};

fn reboot() -> Boot {
    Boot::at(SystemTime::now() + Duration::from_secs(1))
}

#[tokio::test]
async fn only_the_locks_of_an_earlier_boot_are_cleared() {
    let task = Working::on("").await;
    let locks =
        "index.lock objects/maintenance.lock refs/heads/lanes/t.lock worktrees/t/index.lock";
    task.person(&format!("cd .git; touch {locks}"));
    let count = || task.person("find .git -name '*.lock' | wc -l");
    Boot::latest().mend_worktree(&task.scratch.git(), &task.request.tree).await.unwrap();
    assert_eq!(count(), "4");
    reboot().mend_worktree(&task.scratch.git(), &task.request.tree).await.unwrap();
    assert_eq!(count(), "0");
    task.turn(1, "commit a").await;
    task.land().await;
}

#[tokio::test]
async fn a_file_that_lost_its_content_is_written_again_and_one_that_was_emptied_is_not() {
    let scratch = Scratch::with("seq 30 > 'lost\nfile'");
    // No program can empty a file and keep its `ctime`, so the index is given the new one.
    scratch.sh(": > notes; : > 'lost\nfile'");
    let lost = fs::metadata(format!("{}/lost\nfile", scratch.root)).unwrap();
    let path = format!("{}/.git/index", scratch.root);
    let mut index = fs::read(&path).unwrap();
    let changed = [lost.ctime(), lost.ctime_nsec()].map(|part| (part as u32).to_be_bytes());
    index[12..20].copy_from_slice(changed.as_flattened());
    fs::write(&path, index).unwrap();
    reboot().mend_checkout(&scratch.git(), &scratch.root).await.unwrap();
    assert_eq!(scratch.sh("git status --short; cat lost*file | wc -l"), "M notes\n30");
}

#[tokio::test]
async fn a_worktree_whose_record_was_lost_is_made_again() {
    let scratch = Scratch::with("");
    let tree = worktree(&scratch, "t").await;
    scratch.sh("rm ~/state/worktrees/t/notes; : > ~/state/worktrees/t/.git; cd .git; : > logs/refs/heads/lanes/t
        rm -r worktrees/t/*; for file in locked gitdir commondir HEAD; do : > worktrees/t/$file; done");
    reboot().mend_worktree(&scratch.git(), &tree).await.unwrap();
    worktrees::create(&scratch.git(), &tree, &scratch.sh("git rev-parse HEAD")).await.unwrap();
    assert_eq!(scratch.sh_in(&tree.path, "git status --short; ls"), "notes");
    assert_eq!(scratch.sh("ls .git/worktrees"), "t");
}

#[tokio::test]
async fn a_fast_forward_that_was_cut_short_is_finished() {
    let task = Working::on("echo > kept").await;
    task.turn(1, "change 3 three; echo new > new").await;
    let commits = task.ready().await;
    task.person(&format!(
        "echo mine >> kept; : > notes; : > new; printf {} > .git/lanes-forwarding",
        commits[1]
    ));
    assert_eq!(task.advance(&commits).await.unwrap(), Advanced::Moved);
    let seen = "git status --short; cat new; grep three notes; find .git -name lanes-forwarding";
    assert_eq!(task.person(seen), "M kept\nnew\nthree");
}
