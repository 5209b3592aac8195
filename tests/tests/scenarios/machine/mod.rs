//! One lane cannot take the machine down.

mod admission;
mod awake;
mod bounds;
mod yielding;

use lanes_tests::home::{Home, Setup};

const M: u64 = 1 << 20;

/// A command that holds this many megabytes, and never more, until it is killed.
fn hog(megabytes: u64) -> String {
    format!("dd if=/dev/zero bs={} count=1 2>/dev/null | sleep 600", megabytes * M)
}

fn configured(config: &str) -> Home {
    Home::with(Setup { config: config.into(), ..Setup::default() })
}
