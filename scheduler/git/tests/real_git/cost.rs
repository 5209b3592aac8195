//! What snapshots cost in a large checkout.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::scratch::Scratch;

async fn timed(work: impl Future) -> Duration {
    // The scheduler's work behind the last call is over long before a real turn is.
    tokio::time::sleep(Duration::from_millis(300)).await;
    let start = Instant::now();
    work.await;
    start.elapsed()
}

/// They take turns, so that any other load falls on them alike.
async fn compare(scratch: &Scratch, place: &str) {
    const WHAT: [&str; 7] = [
        "git status",
        "a further baseline",
        "before_step, nothing changed",
        "after_step, nothing changed",
        "before_step, 3 files changed",
        "after_step, 3 files changed",
        "a diff",
    ];
    let mut times = [const { Vec::new() }; WHAT.len()];
    let (snapshots, git, root) = (&scratch.snapshots, scratch.git(), &scratch.root);
    let before = async |seq| snapshots.before_step(&git, root, place, seq).await.unwrap();
    let after = async |seq| {
        snapshots.after_step(&git, root, place, seq, std::time::SystemTime::now()).await.unwrap()
    };
    // An agent does not end its turn in the very tick of its last edit.
    let edit = |round| {
        scratch.sh(&format!(
            "echo >> 1/40/1000; echo >> 9/360/9000; echo >> 2/80/new{round}; sleep 0.02"
        ))
    };
    scratch
        .sh("cp -p $(git rev-parse --git-path index) ~/index; GIT_INDEX_FILE=~/index git status");
    before(1).await;
    for round in 1..=7 {
        times[0].push(timed(async { scratch.sh("GIT_INDEX_FILE=~/index git status") }).await);
        times[1].push(timed(scratch.begin(&format!("{place}{round}"))).await);
        times[2].push(timed(before(2 * round)).await);
        times[3].push(timed(after(2 * round)).await);
        edit(round);
        times[4].push(timed(before(2 * round + 1)).await);
        edit(round);
        times[5].push(timed(after(2 * round + 1)).await);
        times[6].push(timed(scratch.diff(place)).await);
    }
    for (what, mut times) in WHAT.into_iter().zip(times) {
        times.sort();
        println!("{place}, {what}: median {:?}, least {:?}", times[times.len() / 2], times[0]);
    }
}

#[tokio::test]
#[ignore = "a measurement, for a quiet machine"]
async fn the_cost_of_snapshots_of_50_000_files() {
    let mut scratch = Scratch::empty();
    for number in 0..50_000 {
        let folder = Path::new(&scratch.root).join(format!("{}/{}", number / 1000, number / 25));
        fs::create_dir_all(&folder).unwrap();
        let lines: String = (0..100).map(|_| format!("line {}\n", fastrand::u32(..))).collect();
        fs::write(folder.join(number.to_string()), lines).unwrap();
    }
    scratch.sh("sleep 1; git -c core.bigFileThreshold=1 add -A; git commit -qm Start; git gc -q
        for file in 0/0/*; do echo >> $file; echo > $file.new; done");
    println!("the first baseline: {:?}", timed(scratch.begin("first")).await);
    compare(&scratch, "checkout").await;
    println!("the snapshots, in KiB: {}", scratch.sh("du -sk ~/state/snapshots"));
    scratch.root = crate::working::worktree(&scratch, "t").await.path;
    compare(&scratch, "worktree").await;
    println!("the snapshots, in KiB: {}", scratch.sh("du -sk ~/state/snapshots"));
}
