//! What snapshots cost in a large checkout.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::scratch::Scratch;

async fn median(mut work: impl AsyncFnMut(usize)) -> Duration {
    let mut times = Vec::new();
    for round in 0..9 {
        let start = Instant::now();
        work(round).await;
        times.push(start.elapsed());
    }
    times.sort();
    times[times.len() / 2]
}

#[tokio::test]
#[ignore = "a measurement, for a quiet machine"]
async fn the_cost_of_snapshots_of_50_000_files() {
    let scratch = Scratch::empty();
    for number in 0..50_000 {
        let folder = Path::new(&scratch.root).join(format!("{}/{}", number / 1000, number / 25));
        fs::create_dir_all(&folder).unwrap();
        let lines: String = (0..100).map(|_| format!("line {}\n", fastrand::u32(..))).collect();
        fs::write(folder.join(number.to_string()), lines).unwrap();
    }
    scratch.sh("sleep 1; git -c core.bigFileThreshold=1 add -A; git commit -qm Start; git gc -q
        for file in 0/0/*; do echo >> $file; echo > $file.new; done");
    let start = Instant::now();
    scratch.begin("first").await;
    println!("the first baseline: {:?}", start.elapsed());
    let size = || scratch.sh("du -sk ~/state | cut -f1");
    scratch.begin("first").await;
    println!("its size: {} KiB", size());
    println!("git status: {:?}", median(async |_| _ = scratch.sh("git status")).await);
    let further = median(async |round| scratch.begin(&round.to_string()).await).await;
    println!("a further baseline: {further:?}, and with nine of them {} KiB", size());
    println!("a diff: {:?}", median(async |_| _ = scratch.diff("first").await).await);
}
