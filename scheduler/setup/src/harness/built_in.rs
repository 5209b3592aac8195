//! The harnesses that Lanes knows without being told.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Asking, Harness, Probed, SHELL};
use crate::programs;

/// A table of `built_in.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Agent {
    command: Vec<String>,
    install: String,
    #[serde(default)]
    asking: Asking,
}

pub fn built_in() -> BTreeMap<String, Harness> {
    let shell = Harness {
        command: vec![programs::worker().to_string_lossy().into_owned(), SHELL.to_owned()],
        dialect: SHELL.to_owned(),
        asking: Asking::Never,
        trust_load: true,
        ..Harness::named(SHELL)
    };
    let agents: BTreeMap<String, Agent> =
        toml::from_str(include_str!("built_in.toml")).expect("a valid built_in.toml");
    // `cargo xtask harnesses` writes this file.
    let mut verdicts: BTreeMap<String, Probed> =
        serde_json::from_str(include_str!("verdicts.json")).expect("a valid verdicts.json");
    let agents = agents.into_iter().map(|(name, Agent { command, install, asking })| Harness {
        command,
        install,
        asking,
        dialect: name.clone(),
        probed: verdicts.remove(&name),
        ..Harness::named(&name)
    });
    agents.chain([shell]).map(|harness| (harness.name.clone(), harness)).collect()
}
