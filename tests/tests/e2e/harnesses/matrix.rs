//! The part of the matrix that CI runs. `cargo xtask harnesses` runs it for every harness.

use std::thread;

use lanes_tests::real::{Harness, matrix};

/// Together, since most of the time goes in waiting between retries.
#[test]
fn no_failure_of_the_model_passes_for_a_success_on_pi_or_claude() {
    thread::scope(|scope| {
        for harness in [Harness::Pi, Harness::Claude] {
            scope.spawn(move || {
                let cells = matrix::run(harness, &[]);
                let table = matrix::table(harness, &cells);
                assert!(cells.iter().all(|cell| cell.problem.is_none()), "{table}");
            });
        }
    });
}
