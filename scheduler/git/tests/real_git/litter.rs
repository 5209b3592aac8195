//! The untracked files that a check makes are nobody's work, until a turn edits them.

use lanes_proto::FIRST_JOB;

use crate::scratch::Scratch;
use crate::working::Working;

const CHECK: &str = "mkdir -p cache; echo run | tee -a report cache/entry";

#[tokio::test]
async fn what_checks_make_and_rewrite_is_in_no_look_and_does_not_land() {
    for (script, landed) in [
        ("true", "a notes"),
        ("git add -A; git commit -qm All", "a notes"),
        ("echo mine >> report", "a notes report"),
    ] {
        let task = Working::on("").await;
        let first = task.scratch.step(1, "echo > a").await;
        assert_eq!(task.scratch.step(FIRST_JOB, CHECK).await, first);
        assert_eq!(task.scratch.step(FIRST_JOB + 1, CHECK).await, first);
        let second = task.scratch.step(2, script).await;
        let is_edited = landed.contains("report");
        assert_eq!(second != first, is_edited, "{script}");
        assert_eq!(task.scratch.step(FIRST_JOB + 2, CHECK).await != second, is_edited, "{script}");
        task.land().await;
        assert_eq!(task.person("ls | xargs"), landed, "{script}");
        assert_eq!(task.scratch.changed("t").await.join(" "), landed.replace(" notes", ""));
    }
}

#[tokio::test]
async fn in_the_persons_checkout_too_only_a_checks_edits_to_existing_files_count() {
    let scratch = Scratch::with("");
    let first = scratch.step(1, "echo > a").await;
    assert_eq!(scratch.step(FIRST_JOB, CHECK).await, first);
    assert_ne!(scratch.step(FIRST_JOB + 1, &format!("{CHECK}; echo >> a")).await, first);
    scratch.step(FIRST_JOB + 2, "echo >> notes").await;
    assert_eq!(scratch.changed("t").await, ["a", "notes"]);
}
