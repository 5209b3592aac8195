//! What snapshots cost in a large checkout.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::scratch::Scratch;

async fn timed(work: impl Future) -> Duration {
    let start = Instant::now();
    work.await;
    start.elapsed()
}

/// The three take turns, so that any other load falls on them alike.
async fn compare(scratch: &Scratch, place: &str) {
    let mut times = [const { Vec::new() }; 3];
    scratch
        .sh("cp -p $(git rev-parse --git-path index) ~/index; GIT_INDEX_FILE=~/index git status");
    for round in 0..15 {
        times[0].push(timed(async { scratch.sh("GIT_INDEX_FILE=~/index git status") }).await);
        times[1].push(timed(scratch.begin(&format!("{place}{round}"))).await);
        times[2].push(timed(scratch.diff(&format!("{place}0"))).await);
    }
    for (what, mut times) in ["git status", "a further baseline", "a diff"].into_iter().zip(times) {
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
    println!("the state folder, in KiB: {}", scratch.sh("du -sk ~/state"));
    scratch.root = scratch.sh("git worktree add -q ~/new; echo ~/new");
    compare(&scratch, "worktree").await;
    println!("the state folder, in KiB: {}", scratch.sh("du -sk ~/state"));
}
