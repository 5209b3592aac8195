//! What lands, and how, whatever the agent has done with git.

use std::time::Duration;

use lanes_git::landing::{self, Prepared};
use lanes_git::worktrees;
use lanes_proto::FIRST_JOB;

use crate::scratch::{assert_fails, despite_drops};
use crate::working::{Working, worktree};

#[tokio::test]
async fn the_work_lands_in_a_line_wherever_the_agent_left_it() {
    for (script, subjects) in [
        ("commit a; echo > b", "x a Landed"),
        ("git checkout -q --detach; commit a; git checkout -qb side; commit b", "x a b"),
        ("commit a; git merge -q main; commit b", "x a b"),
        ("commit a; git merge -q --no-commit main; echo > b", "x a"),
        ("commit a; commit b; git rebase -q --exec 'test -e b' main || true", "x a b"),
        (
            "echo > a; git add -N a; git update-index --skip-worktree .gitignore; echo > b",
            "x Landed",
        ),
    ] {
        let task =
            Working::on("git config rebase.updateRefs true; git config rebase.autoStash true")
                .await;
        task.person("commit x");
        task.turn(1, script).await;
        task.ready().await;
        assert_eq!(
            task.scratch.sh("git status --short; git branch --show-current"),
            "lanes/t",
            "{script}"
        );
        task.land().await;
        assert_eq!(task.subjects(), subjects, "{script}");
        assert_eq!(task.scratch.changed("t").await, ["a", "b"], "{script}");
        let left = "{ ls; git status --short; git for-each-ref refs/lanes refs/heads/lanes; ls ~/state/worktrees; } | xargs";
        assert_eq!(task.person(left), "a b notes x", "{script}");
    }
}

#[tokio::test]
async fn copies_and_what_set_up_left_are_in_no_commit_and_stay_for_the_check() {
    for script in [
        "echo > a",
        "git add -Af .; git commit -qm All; echo > a",
        "git add -f out; echo > a",
        "rm .gitignore; echo > a",
    ] {
        let task = Working::on("echo 1 > lock; echo 1 > other").await;
        let scratch = &task.scratch;
        let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
        scratch.sh("echo mine >> notes");
        snapshots.before_step(&git, root, "t", FIRST_JOB).await.unwrap();
        scratch.sh(
            "echo set-up | tee -a lock other notes made edited; mkdir out; echo set-up > out/dep",
        );
        let look = despite_drops(|| snapshots.after_setup(&git, root, "t", FIRST_JOB)).await;
        assert_eq!(look.totals.files, 0);
        task.turn(1, &format!("echo agents >> edited; {script}")).await;
        task.person("commit other");
        let commits = task.ready().await;
        assert_eq!(
            scratch.sh("cat .env made out/dep lock other | xargs"),
            "KEY=1 set-up set-up 1 set-up 1 other"
        );
        task.advance(&commits).await.unwrap();
        task.release(&commits[1]).await.unwrap();
        let landed = task.person(&format!(
            "git log --format= --name-only {}.. | grep -v ignore | sort -u | xargs",
            commits[0]
        ));
        assert_eq!(landed, "a edited notes", "{script}");
    }
}

#[tokio::test]
async fn work_that_was_merged_by_hand_is_recognised_and_no_work_is_empty() {
    for by_hand in [
        "git merge -q lanes/t",
        "commit x; git cherry-pick main..lanes/t",
        "git merge -q --squash lanes/t; git commit -qm Squashed; change three drei; git commit -qam Later",
    ] {
        let task = Working::on("").await;
        task.turn(1, "commit a; change 3 three; git commit -qam Three").await;
        task.person(by_hand);
        let Prepared::Merged { head, commit } = task.prepare().await.unwrap() else {
            panic!("{by_hand}")
        };
        task.person(&format!(
            "git merge-base --is-ancestor {commit} main; git grep three {commit}"
        ));
        task.release(&head).await.unwrap();
        assert_eq!(task.person("git branch --list 'lanes/*'"), "");
    }
    let task = Working::on("").await;
    task.turn(1, "true").await;
    assert_eq!(task.prepare().await.unwrap(), Prepared::Empty);
    task.turn(2, "commit a; rm a").await;
    assert_eq!(task.prepare().await.unwrap(), Prepared::Empty);
    task.turn(3, "echo same > b").await;
    task.person("echo same > b; git add b; git commit -qm Applied");
    assert!(matches!(task.prepare().await.unwrap(), Prepared::Merged { .. }));
}

#[tokio::test]
async fn a_commit_that_the_person_took_off_the_target_does_not_come_back() {
    let task = Working::on("git commit -q --allow-empty -m First; echo > regretted").await;
    task.turn(1, "commit a").await;
    task.person("git rm -q regretted; git commit -q --amend -m Amended");
    task.land().await;
    assert_eq!(
        (task.subjects(), task.person("ls | xargs")),
        ("Amended a".into(), "a notes".into())
    );
}

#[tokio::test]
async fn the_persons_hooks_identity_and_signing_are_used() {
    let task = Working::on("").await;
    task.turn(1, "export GIT_AUTHOR_NAME=Agent; commit a; echo bad > b").await;
    task.person(r#"commit x; cd .git/hooks
        printf '#!/bin/sh\nif grep bad b; then exit 1; fi\ngrep -q tidy b || { echo tidy >> b; exit 1; }' > pre-commit
        printf '#!/bin/sh\necho Trailer >> "$1"' > commit-msg
        printf '#!/bin/sh\n! ls ~/frozen' > pre-rebase
        printf '#!/bin/sh\ncat > /dev/null; test -e ~/key || exit 1; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signed' > ~/sign
        chmod +x pre-commit commit-msg pre-rebase ~/sign; touch ~/frozen
        git config commit.gpgSign true; git config gpg.program ~/sign"#);
    assert_eq!(task.prepare().await.unwrap(), Prepared::Rejected { output: "bad".into() });
    task.turn(2, "echo good > b").await;
    assert_fails(task.prepare().await, "cannot write or sign");
    task.person("touch ~/key");
    assert!(
        matches!(task.prepare().await.unwrap(), Prepared::Rejected { output } if output.contains("frozen"))
    );
    task.person("rm ~/frozen");
    task.land().await;
    assert_eq!(
        task.person("{ cat b; git log -2 --format='%an %cn %B'; } | xargs"),
        "good tidy Test Test Landed Trailer Agent Test a"
    );
    assert_eq!(task.person("git log --format=raw | grep -c '^gpgsig signed'"), "2");
}

#[tokio::test]
async fn a_missing_identity_is_an_error_and_not_for_the_agent_to_repair() {
    let task = Working::on("").await;
    task.turn(1, "echo > a").await;
    task.person("git config --global --unset user.email; git config user.useConfigOnly true");
    assert_fails(task.prepare().await, "no email was given");
}

#[tokio::test]
async fn hooks_in_an_ignored_folder_of_the_persons_checkout_run_in_the_worktree() {
    let task = Working::on("").await;
    task.turn(1, "echo bad > b").await;
    task.person(
        r#"mkdir -p out/_; printf '#!/bin/sh\n! grep bad b' > out/_/pre-commit
        chmod +x out/_/pre-commit; git config core.hooksPath out/_"#,
    );
    assert_eq!(task.prepare().await.unwrap(), Prepared::Rejected { output: "bad".into() });
}

#[tokio::test]
async fn what_no_commit_can_hold_is_refused() {
    for script in [
        "git init -q in; cd in; commit a",
        "git init -q in; (cd in; commit a); git add in; git commit -qm In",
        "mkdir in; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),in; echo > in/new",
    ] {
        let task = Working::on("").await;
        task.turn(1, script).await;
        let prepared = task.prepare().await.unwrap();
        assert!(
            matches!(&prepared, Prepared::Rejected { output } if output.contains("cannot land")),
            "{script}: {prepared:?}"
        );
    }
}

#[tokio::test]
async fn commits_that_the_agent_turned_away_from_keep_a_branch() {
    let task = Working::on("").await;
    task.turn(1, "commit left; git checkout -q --detach main; echo > a").await;
    task.land().await;
    assert_eq!(
        task.person("git log --branches='lanes/t-left-*' --format=%s --not main; ls | xargs"),
        "left\na notes"
    );
}

#[tokio::test]
async fn an_interrupt_in_a_hook_leaves_no_lock_and_loses_no_edit() {
    let task = Working::on("").await;
    task.turn(1, "echo work > a").await;
    task.person(r#"printf '#!/bin/sh\ntouch "$GIT_DIR/index.lock" ~/hooked; exec sleep 600' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"#);
    let hooked = async {
        while !task.scratch.top.join("hooked").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        prepared = task.prepare() => panic!("{prepared:?}"),
        () = hooked => {}
    }
    landing::abort(&task.scratch.git(), &task.request.tree).await.unwrap();
    assert_eq!(task.person("rm .git/hooks/pre-commit; find .git -name '*.lock'"), "");
    task.land().await;
    assert_eq!(task.person("cat a"), "work");
}

#[tokio::test]
async fn a_landing_that_is_dropped_at_any_point_happens_once() {
    let task = Working::on("").await;
    task.turn(1, "git add -f .env; git commit -qm Secret; commit a; change 3 three").await;
    task.person("change 20 twenty; git commit -qam x; echo > mine");
    let prepared = despite_drops(|| task.prepare()).await;
    let Prepared::Ready { commit, onto, .. } = prepared else { panic!("{prepared:?}") };
    let commits = [onto, commit];
    despite_drops(|| task.advance(&commits)).await;
    despite_drops(|| task.release(&commits[1])).await;
    assert_eq!(task.subjects(), "x a Landed");
    assert_eq!(task.person("git status --short; git branch --list 'lanes/*'; ls ~/state/worktrees; grep -c '^t' notes"), "?? mine\n2");
}

#[tokio::test]
async fn a_rebase_whose_files_were_half_written_is_finished() {
    let task = Working::on("echo '*.f filter=f' > .gitattributes; echo > b.f").await;
    task.turn(1, "commit work").await;
    task.person(
        "commit a; commit b.f; commit c; git config filter.f.clean cat
        git config filter.f.smudge false; git config filter.f.required true",
    );
    assert_fails(task.prepare().await, "cannot update the files");
    task.person("git config filter.f.smudge cat");
    task.land().await;
    assert_eq!(
        (task.subjects(), task.scratch.changed("t").await),
        ("a b.f c work".into(), vec!["work".into()])
    );
}

#[tokio::test]
async fn a_file_that_a_full_disk_cut_short_is_written_again_and_an_edit_is_kept() {
    let task = Working::on("echo '*.f filter=f' > .gitattributes; echo > b.f").await;
    task.turn(1, "commit work").await;
    task.person(
        "seq 99 > a; git add a; git commit -qm a; commit b.f; git config filter.f.clean cat
        git config filter.f.smudge false; git config filter.f.required true",
    );
    assert_fails(task.prepare().await, "cannot update the files");
    task.person("git config filter.f.smudge cat");
    task.scratch.sh("echo mine > a");
    assert_fails(task.prepare().await, "'a' would be overwritten");
    task.scratch.sh("seq 9 > a");
    task.land().await;
    assert_eq!(task.person("wc -l < a"), "99");
}

#[tokio::test]
async fn a_worktree_is_released_only_with_nothing_unsaved_and_its_names_then_harm_nobody() {
    let task = Working::on("").await;
    let (git, tree) = (task.scratch.git(), &task.request.tree);
    task.turn(1, "echo > a").await;
    let commits = task.ready().await;
    task.advance(&commits).await.unwrap();
    task.scratch.sh("echo > late");
    assert_fails(task.release(&commits[1]).await, "uncommitted work");
    task.scratch.sh("commit late");
    assert_fails(task.release(&commits[1]).await, "moved on");
    assert_eq!(task.scratch.changed("t").await, ["a", "late"]);
    task.land().await;

    assert_eq!(worktree(&task.scratch, "t").await.branch, "lanes/t-2");
    task.person(&format!("git branch lanes/t {}", tree.base.rsplit(' ').next().unwrap()));
    task.release(&commits[1]).await.unwrap();
    assert_eq!(worktrees::unsaved(&git, tree, &[]).await.unwrap(), None);
    worktrees::remove(&git, tree, worktrees::Care::Discard).await.unwrap();
    assert_eq!(task.person("git rev-parse -q lanes/t > /dev/null; ls -A ~/state/worktrees"), "t-2");
}
