//! How long a command can be kept waiting while the scheduler has slow work to do.

use anyhow::{Result, ensure};
use lanes_tests::home::Home;

use super::Plan;
use super::contender::{self, NO_OP};
use super::driver::Driver;
use super::gauge::{median, time};

const CHILDREN: usize = 32;

pub async fn run(plan: &Plan) -> Result<()> {
    println!("| During | Worst `show` | Median | Samples |\n| --- | --- | --- | --- |");
    digest(plan)?;
    removal(plan).await?;
    worktree(plan)?;
    println!();
    Ok(())
}

/// With a task to show, which has no part in the slow work.
fn home(plan: &Plan) -> Home {
    let home = contender::home(&plan.binaries, 4);
    home.ok(&["run", "-n", "bystander", NO_OP]);
    home
}

fn digest(plan: &Plan) -> Result<()> {
    let home = home(plan);
    let chunks = plan.size(100_000);
    let children: Vec<_> = (0..CHILDREN).map(|child| format!("child-{child}")).collect();
    let start = |child| format!("sh \"lanes run -n {child} 'flood {chunks} size=200'\";");
    let script: String = children.iter().map(start).collect();
    // The digest waits for the parent's own turn.
    home.ok(&["run", "-d", "--delegate", "-n", "parent", &format!("{script} note all; gate go")]);
    home.until_noted("all");
    for child in &children {
        home.ok(&["wait", child]);
    }
    let label = format!("a digest of {CHILDREN} children, of {} kB each", chunks / 5);
    show_during(&home, &label, || {
        home.open_gate("go");
        home.ok(&["wait", "parent"]);
    })?;
    ensure!(home.turn("parent", 2)["digest"] == true, "the parent got no digest");
    Ok(())
}

async fn removal(plan: &Plan) -> Result<()> {
    let home = home(plan);
    let turns = plan.size(10_000);
    home.ok(&["run", "-n", "long", NO_OP]);
    let mut driver = Driver::new(&home).await;
    for _ in 1..turns {
        driver.turn("long").await?;
    }
    let folder = home.paths.task(home.show("long")["id"].as_str().unwrap_or_default()).0;
    show_during(&home, &format!("`rm` of a task of {turns} turns"), || {
        home.ok(&["rm", "long"]);
        home.until("its files to be deleted", || !folder.exists());
    })
}

fn worktree(plan: &Plan) -> Result<()> {
    let home = home(plan);
    home.sh("echo 'large filter=slow' > .gitattributes; echo text > large");
    home.init_git();
    home.sh("git config filter.slow.smudge 'sleep 3; cat'");
    show_during(&home, "a worktree that takes 3 s to check out", || {
        home.ok(&["run", "--worktree", NO_OP]);
    })
}

/// Times one `show` after another, for as long as the work takes.
fn show_during(home: &Home, label: &str, work: impl FnOnce() + Send) -> Result<()> {
    let times = std::thread::scope(|scope| {
        let work = scope.spawn(work);
        let mut times = Vec::new();
        while times.is_empty() || !work.is_finished() {
            times.push(time(home.command(&["show", "bystander"]))?);
        }
        anyhow::Ok(times)
    })?;
    let worst = times.iter().copied().fold(0.0, f64::max);
    let samples = times.len();
    println!("| {label} | {worst:.1} ms | {:.1} ms | {samples} |", median(times));
    Ok(())
}
