//! The probe's part of `cargo xtask harnesses`: the verdicts that ship, and what each design costs.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use lanes_probe::Cost;
use lanes_setup::harness::Probed;
use lanes_tests::real::{Harness, Rig};
use serde_json::from_value;

use crate::one_adapter;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../lane-worker/harnesses/verdicts.json");

pub fn run(harness: Harness) -> Result<()> {
    let (name, rig) = (harness.name(), Rig::obedient(harness));
    eprintln!("Probing {name}");
    let report = rig.probe()?;
    ensure!(report["conclusive"] == true, "the probe of {name} settled nothing: {report:#}");
    let probed: Probed = from_value(report.clone())?;
    println!("{name} {}: {}, {} at once", probed.version, report["verdict"], probed.limit);
    let findings = ["side_by_side", "one_at_a_time"].map(|trial| report[trial].as_array());
    for finding in findings.into_iter().flatten().flatten() {
        if finding["outcome"] != "passed" {
            println!("  {finding}");
        }
    }
    ship(name, probed)?;
    print("an adapter each", &from_value::<Vec<Cost>>(report["costs"].clone())?);

    let shared = one_adapter::measure(&Rig::obedient(harness))?;
    print("one adapter", &shared.costs);
    println!("  one adapter: {} of {} turns finished", shared.finished, one_adapter::SESSIONS);
    println!("  load average: {}", fs::read_to_string("/proc/loadavg")?.trim_end());
    Ok(())
}

fn ship(name: &str, probed: Probed) -> Result<()> {
    let mut verdicts: BTreeMap<String, Probed> = serde_json::from_slice(&fs::read(FILE)?)?;
    verdicts.insert(name.to_owned(), probed);
    Ok(fs::write(FILE, serde_json::to_string_pretty(&verdicts)? + "\n")?)
}

fn print(design: &str, costs: &[Cost]) {
    for Cost { tasks, processes, memory_bytes, cpu_seconds, cpu_percent } in costs {
        println!(
            "  {design}, {tasks} tasks: {} MB, {processes} processes, {cpu_seconds:.1} s of CPU, \
             {cpu_percent:.1}% while waiting",
            memory_bytes / 1_000_000
        );
    }
}
