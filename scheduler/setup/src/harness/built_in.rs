//! The harnesses that Lanes knows without being told.

use std::collections::BTreeMap;

use lane_harnesses::{BUILT_IN, Facts, VERDICTS};

use super::{Harness, Probed};
use crate::programs;

pub fn built_in() -> BTreeMap<String, Harness> {
    let mut verdicts: BTreeMap<String, Probed> =
        serde_json::from_str(VERDICTS).expect("a valid verdicts.json");
    let harnesses = BUILT_IN.iter().map(|facts| Harness {
        command: command(facts),
        open: owned(facts.open),
        install: facts.install.to_owned(),
        dialect: facts.name.to_owned(),
        trust_load: facts.trust_load,
        reads_at_start: facts.reads_at_start.map(owned),
        runs_commands: facts.runs_commands,
        probed: verdicts.remove(facts.name),
        ..Harness::named(facts.name)
    });
    harnesses.map(|harness| (harness.name.clone(), harness)).collect()
}

fn command(facts: &Facts) -> Vec<String> {
    let worker = facts.runs_commands.then(|| programs::worker().to_string_lossy().into_owned());
    worker.into_iter().chain(owned(facts.command)).collect()
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
