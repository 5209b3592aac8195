//! What did not land does not vanish unseen with a released worktree.

use lanes_proto::FIRST_JOB;

use crate::scratch::despite_drops;
use crate::working::Working;

#[tokio::test]
async fn files_that_did_not_land_stay_with_the_task_whatever_their_size_and_fetched_ones_do_not() {
    let task = Working::on("printf 'lib\\nlarge\\nnode_modules\\n' >> .gitignore").await;
    let scratch = &task.scratch;
    let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
    snapshots.before_step(&git, root, "t", FIRST_JOB).await.unwrap();
    scratch.sh("mkdir out; echo > out/dep; echo > made");
    snapshots.after_setup(&git, root, "t", FIRST_JOB).await.unwrap();
    let work = "sleep 0.02; mkdir lib node_modules; echo work | tee -a a node_modules/x lib/u.sh .env out/patch";
    task.turn(1, &format!("{work}; dd if=/dev/null of=large bs=1048576 seek=2")).await;
    task.turn(FIRST_JOB + 1, "mkdir __pycache__; echo | tee report __pycache__/a").await;
    let commits = task.ready().await;
    task.advance(&commits).await.unwrap();

    let remarks = despite_drops(|| task.release(&commits[1])).await;
    assert!(remarks.concat().ends_with(": .env, large, lib, out, report."), "{remarks:?}");
    assert_eq!(task.release(&commits[1]).await.unwrap(), remarks);
    let folder = remarks[0].split(' ').find(|word| word.starts_with('/')).unwrap();
    assert_eq!(
        scratch.sh_in(folder, "{ find . -type f | LC_ALL=C sort; cat .env; } | xargs"),
        "./.env ./large ./lib/u.sh ./out/patch ./report KEY=1 work"
    );
    snapshots.forget("t").await.unwrap();
    assert!(!std::path::Path::new(folder).exists());
}

#[tokio::test]
async fn an_unchanged_copy_is_not_worth_a_word() {
    let task = Working::on("").await;
    task.turn(1, "echo > a; touch .env").await;
    let commits = task.ready().await;
    task.advance(&commits).await.unwrap();
    assert_eq!(task.release(&commits[1]).await.unwrap(), [""; 0]);
}
