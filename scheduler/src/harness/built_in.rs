//! The harnesses that Lanes knows without being told.

use std::collections::BTreeMap;

use super::{Asking, Harness, SHELL};
use crate::lanes::worker_program;

pub fn built_in() -> BTreeMap<String, Harness> {
    let shell = Harness {
        command: vec![worker_program().to_string_lossy().into_owned(), SHELL.to_owned()],
        dialect: SHELL.to_owned(),
        asking: Asking::Never,
        trust_load: true,
        ..Harness::named(SHELL)
    };
    let pi = Harness {
        command: vec!["pi-acp".to_owned()],
        install: "npm install -g pi-acp @earendil-works/pi-coding-agent".to_owned(),
        dialect: "pi".to_owned(),
        asking: Asking::Never,
        ..Harness::named("pi")
    };
    [shell, pi].into_iter().map(|harness| (harness.name.clone(), harness)).collect()
}
