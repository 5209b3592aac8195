//! What a turn costs the scheduler, with a short queue and with the longest.

use anyhow::{Result, ensure};
use lanes_tests::home::Home;

use super::Plan;
use super::contender::{self, NO_OP};
use super::driver::Driver;
use super::gauge::{exact_cpu, median};

const SHORT: usize = 100;
/// A figure is the median of this many rounds.
const ROUNDS: usize = 7;
/// The turns in a round.
const ROUND: usize = 50;

pub async fn run(plan: &Plan) -> Result<()> {
    let long = plan.size(10_000);
    println!("| The scheduler's CPU for | {SHORT} queued | {long} queued | Ratio |");
    println!("| --- | --- | --- | --- |");
    let row = |label: &str, short: f64, long: f64| {
        println!("| {label} | {short:.2} ms | {long:.2} ms | {:.2}× |", long / short);
    };
    row(
        "a turn from the queue, in a new lane",
        from_the_queue(plan, SHORT).await?,
        from_the_queue(plan, long).await?,
    );
    for obstacle in ["after", "checkout"] {
        row(
            &format!("a warm turn, while the others wait for `{obstacle}`"),
            past_the_queue(plan, SHORT, obstacle).await?,
            past_the_queue(plan, long, obstacle).await?,
        );
    }
    println!();
    Ok(())
}

/// Tasks go through one lane in rounds. The last of each waits at a gate, while the queue is
/// filled up again.
async fn from_the_queue(plan: &Plan, queued: usize) -> Result<f64> {
    let home = contender::home(&plan.binaries, 1);
    let mut driver = Driver::new(&home).await;
    let gate = |round: usize| format!("note round-{round}; gate round-{round}");
    driver.submit("first", &gate(0)).await?;
    home.until_noted("round-0");
    let scheduler = home.scheduler_pid();
    let mut submitted = 0;
    let mut costs = Vec::new();
    for round in 0..ROUNDS {
        while submitted < round * ROUND + queued {
            submitted += 1;
            let script =
                if submitted % ROUND == 0 { gate(submitted / ROUND) } else { NO_OP.into() };
            driver.submit(&format!("t{submitted}"), &script).await?;
        }
        expect_queued(&home, queued)?;
        let before = exact_cpu(scheduler)?;
        home.open_gate(&format!("round-{round}"));
        home.until_noted(&format!("round-{}", round + 1));
        costs.push((exact_cpu(scheduler)? - before) / ROUND as f64);
    }
    Ok(median(costs))
}

/// One task takes turn after turn, and all the others wait for a task that hangs.
async fn past_the_queue(plan: &Plan, queued: usize, obstacle: &str) -> Result<f64> {
    let home = contender::home(&plan.binaries, 2);
    let mut driver = Driver::new(&home).await;
    match obstacle {
        "checkout" => home.init_git(),
        _ => driver.after.push("obstacle".into()),
    }
    home.start_hanging("obstacle", "");
    home.ok(&["run", "-n", "warm", "-C", "../user", NO_OP]);
    // The measured turn takes the last place.
    for task in 1..queued {
        driver.submit(&format!("t{task}"), NO_OP).await?;
    }
    expect_queued(&home, queued - 1)?;
    ensure!(home.show("t1")["waiting_for"] == obstacle, "the queue does not wait for {obstacle}");
    let scheduler = home.scheduler_pid();
    let mut costs = Vec::new();
    for _ in 0..ROUNDS {
        let before = exact_cpu(scheduler)?;
        for _ in 0..ROUND {
            driver.turn("warm").await?;
        }
        costs.push((exact_cpu(scheduler)? - before) / ROUND as f64);
    }
    Ok(median(costs))
}

fn expect_queued(home: &Home, expected: usize) -> Result<()> {
    // Indexing the prompts that filled the queue is the cost of their submits, not of a turn.
    home.ok(&["ls", "--grep", "nothing"]);
    let queued = &home.json(&["status"])["queued_turns"];
    ensure!(*queued == expected, "{queued} turns are queued, not {expected}");
    Ok(())
}
