//! A conflict with the target, and an agent that settles it only by editing files.

use lanes_git::landing::Prepared;

use crate::scratch::despite_drops;
use crate::working::Working;

fn conflict(files: &[&str]) -> Prepared {
    Prepared::Conflict { files: files.iter().map(|&file| file.to_owned()).collect() }
}

#[tokio::test]
async fn markers_are_left_for_the_agent_and_the_diff_stays_its_own() {
    let mut task = Working::on("").await;
    task.turn(1, "commit a; change 3 three").await;
    task.person("change 3 drei; change 20 zwanzig; git commit -qam German; commit x");
    let before = task.scratch.files();
    task.request.may_repair = false;
    assert_eq!(task.prepare().await.unwrap(), conflict(&["notes"]));
    assert_eq!((task.scratch.files(), task.scratch.sh("git status --short")), (before, "".into()));

    task.request.may_repair = true;
    assert_eq!(despite_drops(|| task.prepare()).await, conflict(&["notes"]));
    assert_eq!(task.scratch.changed("t").await, ["a", "notes"]);
    assert_eq!(task.scratch.sh("git log --all --format=%s | grep -cx Landed"), "1");
    task.turn(2, "mv notes moved").await;
    assert_eq!(task.prepare().await.unwrap(), conflict(&["moved"]));
    task.turn(3, "grep -v '^[<=>]' moved > notes; rm moved").await;
    task.person("commit y");
    task.land().await;
    assert_eq!(task.person("git log -1 --format=%B | xargs"), "a Landed");
    let patch = task.scratch.diff("t").await.patch;
    let lines: Vec<_> =
        patch.lines().filter(|line| line.starts_with(['+', '-']) && !line.contains('/')).collect();
    assert_eq!(lines, ["+a", "+three"]);
}

#[tokio::test]
async fn a_conflict_that_markers_cannot_show_stays_until_a_file_is_moved_or_deleted() {
    let task = Working::on("printf '\\0' > image; seq 50 99 > old").await;
    task.turn(1, "echo task >> image; echo task >> notes; rm old; echo > place").await;
    task.person("echo target >> image; echo target >> old; git rm -q notes; mkdir place; echo > place/in; git add -A; git commit -qm Target");
    assert!(matches!(task.prepare().await.unwrap(), Prepared::Conflict { .. }));
    let Prepared::Conflict { files } = task.prepare().await.unwrap() else { panic!() };
    assert_eq!(files[..3], ["image~task", "notes~task", "old~target"]);
    assert!(files.len() == 4 && files[3].starts_with("place~"), "{files:?}");
    task.turn(2, "mv image~task image; mv notes~task notes; rm old~target place~*").await;
    task.land().await;
    assert_eq!(
        task.person("{ ls; tail -n 1 notes; tr -d '\\0' < image; } | xargs"),
        "image notes place task task"
    );
}

#[tokio::test]
async fn a_rebase_or_merge_that_the_agent_left_in_conflict_is_finished_once_it_is_settled() {
    for verb in ["rebase", "merge"] {
        let task = Working::on("").await;
        task.person("change 3 drei; git commit -qam German");
        task.turn(
            1,
            &format!("change 3 three; git commit -qam English; commit a; git {verb} main || true"),
        )
        .await;
        assert_eq!(task.prepare().await.unwrap(), conflict(&["notes"]), "{verb}");
        task.turn(2, "grep -v '^[<=>]' notes > ~/notes; cp ~/notes notes").await;
        task.land().await;
        assert_eq!(
            task.person("{ cat a; grep e notes | sort; } | xargs"),
            "a drei three",
            "{verb}"
        );
    }
}
