//! What adapters take from the machine, and how many of them that allows.

use std::time::{Duration, Instant};

use lane_shared::tree::{cpu_time, memory};
use serde::{Deserialize, Serialize};

/// What one harness's adapters may take together, leaving the rest to the builds that they run.
const MEMORY_BUDGET: u64 = 1 << 30;
const WINDOW: Duration = Duration::from_secs(2);

/// Adapters and their tools, without Lanes' own processes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// Sessions that wait in a command; 0 for one adapter between turns.
    pub tasks: usize,
    pub processes: usize,
    /// Proportional set size; resident size on macOS.
    pub memory_bytes: u64,
    /// Since the live processes started.
    pub cpu_seconds: f64,
    /// Of one core, while they wait.
    pub cpu_percent: f64,
}

impl Cost {
    /// Watches the processes for a moment.
    pub async fn measure(tasks: usize, processes: impl Fn() -> Vec<u32>) -> Self {
        let before: Vec<_> = processes().into_iter().map(|pid| (pid, cpu_time(pid))).collect();
        let start = Instant::now();
        tokio::time::sleep(WINDOW).await;
        let spent: Duration =
            before.iter().map(|&(pid, before)| cpu_time(pid).saturating_sub(before)).sum();
        let (cpu_percent, pids) = (100.0 * spent.div_duration_f64(start.elapsed()), processes());
        Self {
            tasks,
            processes: pids.len(),
            memory_bytes: pids.iter().copied().map(memory).sum(),
            cpu_seconds: pids.into_iter().map(cpu_time).sum::<Duration>().as_secs_f64(),
            cpu_percent,
        }
    }
}

/// The most tasks that ran at once within the budget, and never fewer than the two it was verified with.
pub fn limit(costs: &[Cost]) -> usize {
    let fitting = costs.iter().filter(|cost| cost.memory_bytes <= MEMORY_BUDGET);
    fitting.map(|cost| cost.tasks).fold(2, usize::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heavy_harness_gets_a_lower_limit() {
        for (megabytes, expected) in [(100, 4), (400, 2), (2000, 2)] {
            let cost = |tasks| Cost {
                tasks,
                memory_bytes: (tasks as u64 * megabytes) << 20,
                ..Cost::default()
            };
            assert_eq!(limit(&[1, 2, 4].map(cost)), expected);
        }
    }
}
